"""Settings of the Python process that make a worker faster, for as long as it runs."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager

# A page makes thousands of short-lived objects. At Python's default of 700, most would be
# examined, and promoted to the older generations, just before they die.
_YOUNG_OBJECTS = 30_000


@contextmanager
def calm_collector() -> Iterator[None]:
    """Collect garbage less often, and never look again at what start-up left."""
    thresholds = gc.get_threshold()
    gc.freeze()
    gc.set_threshold(max(thresholds[0], _YOUNG_OBJECTS) if thresholds[0] else 0, *thresholds[1:])
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
        gc.unfreeze()
