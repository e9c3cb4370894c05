"""The parts of `python -m benchmarks.run`. They read /proc, so they need Linux."""


class Invalid(Exception):
    """A run did not do the work that its figures stand for."""
