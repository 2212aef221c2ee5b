"""Sharded searches work with `array.query-planning` on, which Dask reads once, at import."""

import os
import subprocess
import sys
from pathlib import Path


def test_the_searches_pass_with_query_planning():
    here = Path(__file__).parent
    program = (
        "import sys, dask.array, pytest;"
        "assert dask.array.array_expr_enabled();"
        "sys.exit(pytest.main(sys.argv[1:]))"
    )
    # Dask's own `Series.to_dask_array` fails with query planning. The other cases left out vary
    # only what happens inside the tasks.
    chosen = "not (dask_series or ties_across or underflow or options_reach)"
    tests = [here / "test_dask.py", here / "test_dask_spatial.py", "-k", chosen]
    finished = subprocess.run(
        [sys.executable, "-c", program, "-q", "--tb=short", "-p", "no:cacheprovider", *tests],
        env={**os.environ, "DASK_ARRAY__QUERY_PLANNING": "True"},
        capture_output=True,
        text=True,
    )
    assert finished.returncode == 0, finished.stdout + finished.stderr
