"""Scans call SciPy's BLAS without changing its settings, and avoid it where it could hang."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import nearmost
from children import linux_only
from oracle import Oracle, assert_same


def test_a_scan_makes_small_calls_changes_no_setting_and_avoids_blas_after_a_fork():
    subprocess.run([sys.executable, Path(__file__).with_name("blas_calls.py")], check=True)


@pytest.mark.parametrize("imports", ["nearmost", "nearmost, scipy.linalg"])
@pytest.mark.parametrize(("limit", "field"), [("RLIMIT_AS", 0), ("RLIMIT_DATA", 5)])
@linux_only
def test_a_scan_ends_under_a_memory_limit(limit, field, imports):
    """Clusters this tight defeat the quantized filters, and so reach the matrix product."""
    code = f"""
import resource, numpy as np, {imports}
random = np.random.default_rng(0)
data = random.normal(size=(4, 128))[np.arange(20_000) % 4] * 1e6 + random.normal(size=(20_000, 128))
pages = int(open("/proc/self/statm").read().split()[{field}])
resource.setrlimit(resource.{limit}, 2 * (pages * resource.getpagesize() + 60 * 2**20,))
found = nearmost.knn(data, data[:4000], 1, algorithm="brute", threads=2)
assert (found.indices.ravel() == np.arange(4000)).all()
"""
    subprocess.run([sys.executable, "-c", code], check=True, timeout=120)


@pytest.mark.parametrize(
    ("metric", "queries"), [("euclidean", 40), ("cosine", 40), ("euclidean", 1), ("manhattan", 3)]
)
def test_float32_filters_still_discard_very_long_rows(metric, queries):
    rows = np.random.default_rng(0).random((140, 140_001), np.float32)
    data, stats = rows[:100], nearmost.Stats()
    index = nearmost.Index(data, metric=metric, algorithm="brute")
    found = index.query(rows[-queries:], 2, stats=stats, threads=1)
    assert 0 < stats.measured < 20 * queries
    assert_same([part[-1:] for part in found], Oracle(data, rows[-1:], metric=metric).query(2))
