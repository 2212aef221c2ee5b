"""Trees that store float32, and the rule for a small k."""

import pickle

import numpy as np
import pytest

import nearmost
from oracle import Oracle, assert_same


@pytest.mark.parametrize("rows", [24 * 1024 + 1, 40_000, 48 * 1024])
def test_a_float32_row_takes_at_most_21_bytes(rng, rows):
    assert nearmost.Index(rng.random((rows, 3), np.float32)).nbytes <= 21 * rows


@pytest.mark.parametrize("algorithm", ["kd_tree", "ball_tree"])
@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "manhattan", "chebyshev"])
@pytest.mark.parametrize("scale", [1, 1e-42, 1e38])
def test_float64_queries_stay_exact(rng, algorithm, metric, scale):
    data = (np.round(rng.random((1500, 3)) * 9) / 9 * scale).astype(np.float32)
    queries = data[:40] + rng.normal(size=(40, 3)) * scale * 1e-9
    queries[:3] = [[1e300], [1e-300], [0]]
    index = nearmost.Index(data, algorithm=algorithm, metric=metric, leaf_size=5)
    assert index.nbytes < nearmost.Index(np.float64(data), algorithm=algorithm, leaf_size=5).nbytes
    index, oracle = pickle.loads(pickle.dumps(index)), Oracle(data, queries, metric=metric)
    for k in 1, 2, 6, 7, 16, 17:
        expected = oracle.query(k)
        assert_same(index.query(queries, k), expected)
        assert_same(
            map(np.array, zip(*(index.query(q, k) for q in queries), strict=True)), expected
        )


@pytest.mark.parametrize("leaf_size", [1, 30, 64, 200])
def test_a_small_k_refines_few_rows_beyond_its_answer(rng, leaf_size):
    data, stats = rng.random((3000, 2)), nearmost.Stats()
    allowed = rng.random(3000) < 0.8
    index = nearmost.Index(data, leaf_size=leaf_size)
    found = index.query(k=3, allowed=allowed, max_distance=0.02, stats=stats)
    assert_same(found, Oracle(data).query(3, allowed=allowed, max_distance=0.02))
    assert 0 < stats.measured < 10 * 3000
