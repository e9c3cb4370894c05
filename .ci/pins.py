"""Turns pip's installation report into a constraints file of names and versions."""

import json
import re
import sys
from pathlib import Path

# The project itself, and the tools that come with the interpreter.
UNPINNED = {"crawler-project", "pip", "setuptools"}

report, constraints = map(Path, sys.argv[1:])
versions = {
    re.sub(r"[-_.]+", "-", package["metadata"]["name"]).lower(): package["metadata"]["version"]
    for package in json.loads(report.read_bytes())["install"]
}
constraints.write_text(
    "".join(f"{name}=={versions[name]}\n" for name in sorted(versions.keys() - UNPINNED))
)
