"""Every example in the documentation runs."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import nearmost

EXAMPLES = sorted((Path(__file__).parents[2] / "docs" / "examples").glob("*.py"))
PRINTS = {"places.py": "Zermatt, CH"}


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_example_runs(example, tmp_path):
    run = subprocess.run(
        [sys.executable, example],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(Path(nearmost.__file__).parents[1])},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    assert PRINTS.get(example.name, "") in run.stdout
