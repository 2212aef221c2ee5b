"""The filters for metrics that no norm bounds discard nearly every row, but no neighbour."""

import numpy as np
import pytest
from scipy import sparse

import nearmost
from oracle import Oracle, assert_same
from oracle_metrics import BOOLEAN

COUNTING = [*BOOLEAN, "hamming"]
UNEMBEDDED = [
    *({"metric": name} for name in ("canberra", "braycurtis", "nan_euclidean", "hamming")),
    *({"metric": "minkowski", "p": p} for p in (0.02, 0.7)),
]
FLOORED = [
    *UNEMBEDDED,
    *({"metric": "minkowski", "p": p} for p in (1.5, 3, 40.5)),
    {"metric": "minkowski", "p": 0.5, "metric_params": {"w": [0, 1, 1e3, 1, 2]}},
]


def check(data, queries, stored=None, **metric):
    index = nearmost.Index(data if stored is None else stored, algorithm="brute", **metric)
    oracle = Oracle(data, queries, **metric)
    for k in (1, 7, 200):
        assert_same(index.query(queries, k), oracle.query(k))
    # A radius that is some row's very distance leaves no room for a bound to err.
    for rank in (3, 150):
        radii = np.nan_to_num(oracle.query(rank)[0][:, -1])
        assert_same(index.query_radius(queries, radius=radii), oracle.query_radius(radii))
        assert_same([index.count_radius(queries, radius=radii)], [oracle.count_radius(radii)])


def truths(rng, rows, columns):
    """From all false to all true."""
    return rng.random((rows, columns)) < rng.choice([0, 0.02, 0.3, 0.5, 0.98, 1], (rows, 1))


@pytest.mark.parametrize("metric", COUNTING)
@pytest.mark.parametrize("columns", [1, 6, 32, 33, 1100])
def test_packed_bits_equal_the_plain_loop(metric, columns):
    rng = np.random.default_rng(columns)
    check(truths(rng, 700, columns), truths(rng, 12, columns), metric=metric)


@pytest.mark.parametrize("metric", ["jaccard", "hamming"])
@pytest.mark.parametrize("store", [np.asfortranarray, np.float32, np.float64, sparse.csr_array])
@pytest.mark.parametrize("odd_row", [None, -1, 0], ids=["binary", "odd_data", "odd_query"])
def test_any_storage_and_values_other_than_one(metric, store, odd_row):
    rows = truths(np.random.default_rng(0), 500, 70).astype(np.uint8)
    if odd_row is not None:
        rows[odd_row] = rows[300] * np.resize([1, 2], 70) + np.resize([0, 0, 3], 70)
    check(rows[9:], rows[:9], store(rows[9:]), metric=metric)


def test_self_search_of_bits_with_heavy_ties():
    check(truths(np.random.default_rng(1), 400, 5), None, metric="russellrao")


VALUES = {
    "signed": lambda rows: rows,
    "whole": np.round,
    "tiny": lambda rows: rows * 1e-160,
    "subnormal": lambda rows: rows * 1e-320,
    "huge": lambda rows: np.clip(rows, -3, 3) * 5e307,
    "every_size": lambda rows: np.sign(rows) * 10 ** np.clip(rows * 150, -320, 308),
    "offset": lambda rows: rows + 1.7e9,
}


@pytest.mark.parametrize("values", VALUES)
@pytest.mark.parametrize("metric", FLOORED, ids=lambda m: f"{m['metric']}{m.get('p', '')}")
def test_lower_bounds_equal_the_plain_loop(metric, values):
    rng = np.random.default_rng(2)
    rows = VALUES[values](rng.normal(size=(613, 5)) * (rng.random((613, 5)) < 0.8))
    if metric["metric"] == "nan_euclidean":
        rows[rng.random(rows.shape) < 0.4] = np.nan
    check(rows[10:], rows[5:15], **metric)


@pytest.mark.parametrize("metric", UNEMBEDDED, ids=lambda m: f"{m['metric']}{m.get('p', '')}")
def test_lower_bounds_leave_few_rows_to_refine(metric):
    rows = np.random.default_rng(3).normal(size=(5016, 40))
    rows = np.round(rows) if metric["metric"] == "hamming" else rows
    stats = nearmost.Stats()
    nearmost.Index(rows[16:], algorithm="brute", **metric).query(rows[:16], 5, stats=stats)
    assert 16 * 5 <= stats.measured < 16 * 500
