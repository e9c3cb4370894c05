import json
import subprocess
import sys
from pathlib import Path


def test_a_row_is_measured_and_joins_the_earlier_results(tmp_path):
    results = tmp_path / "results.json"
    results.write_text('{"http": "earlier"}')

    options = ["--small", "--only", "seeds", "--results", results]
    printed = subprocess.check_output(
        [sys.executable, "-m", "benchmarks.run", *options], cwd=Path(__file__).parents[2], text=True
    )

    saved = json.loads(results.read_text())
    assert saved["http"] == "earlier"
    assert saved["seeds"]["medians"]["seeds"] == 20_000
    assert "at most 60" in printed
