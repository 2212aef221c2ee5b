"""Searches rule most rows out, as the work counters show without a clock."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import nearmost
from oracle import Oracle, assert_same

ROWS = 20_000
TREES = ["kd_tree", "ball_tree"]


def uniform(rows, columns):
    return np.random.default_rng(rows).random((rows, columns))


def work(search, queries, **options):
    """The counters for each query."""
    stats = nearmost.Stats()
    search(queries, stats=stats, **options)
    counts = {name: n / len(queries) for name, n in vars(stats).items() if name != "plans"}
    return nearmost.Stats(**counts)


@pytest.mark.parametrize("traversal", ["depth_first", "best_first", "dual_tree"])
@pytest.mark.parametrize("algorithm", TREES)
@pytest.mark.parametrize(
    "options",
    [
        *({"metric": name} for name in ("euclidean", "manhattan", "chebyshev", "cosine")),
        *({"metric": name} for name in ("seuclidean", "mahalanobis", "haversine")),
        {"metric": "minkowski", "p": 3},
        {"box_size": 1},
    ],
    ids=str,
)
def test_a_tree_compares_few_rows(options, algorithm, traversal):
    index = nearmost.Index(uniform(ROWS, 2), algorithm=algorithm, **options)
    done = work(index.query, uniform(500, 2), k=5, traversal=traversal)
    assert 5 <= done.distances < ROWS / 50
    assert done.measured < 20
    assert min(done.pruned, done.leaves, done.splits) > 0


@pytest.mark.parametrize(("scale", "offset"), [(1e-200, 0), (1e200, 0), (1, 1.7e9)])
@pytest.mark.parametrize(
    ("algorithm", "columns"), [("kd_tree", 3), ("ball_tree", 3), ("brute", 32)]
)
def test_units_cost_no_pruning(algorithm, columns, scale, offset):
    data, queries = (uniform(rows, columns) * scale + offset for rows in (ROWS, 200))
    done = work(nearmost.Index(data, algorithm=algorithm).query, queries, k=5)
    assert (done.measured if algorithm == "brute" else done.distances) < ROWS / 20


@pytest.mark.parametrize("algorithm", TREES)
@pytest.mark.parametrize("kind", ["equal", "sorted", "levels"])
def test_degenerate_rows(kind, algorithm):
    data = {
        "equal": lambda: np.ones((1_000_000, 2)),
        "sorted": lambda: np.arange(600_000.0).reshape(-1, 2),
        "levels": lambda: np.floor(uniform(300_000, 1) * 3000),
    }[kind]()
    index, queries = nearmost.Index(data, algorithm=algorithm), data[[7, -1]] + 0.25
    assert_same(index.query(queries, 3), Oracle(data, queries).query(3))
    assert work(index.query, queries, k=3).distances < 500


@pytest.mark.parametrize("algorithm", TREES)
def test_a_count_takes_whole_subtrees(algorithm):
    index, queries = nearmost.Index(uniform(ROWS, 2), algorithm=algorithm), uniform(50, 2)
    assert_array_equal(index.count_radius(queries, radius=3), ROWS)
    assert work(index.count_radius, queries, radius=3).distances < ROWS / 20
    assert work(index.count_radius, queries, radius=0.5).distances < ROWS / 5


@pytest.mark.parametrize("algorithm", TREES)
def test_max_distance_prunes(algorithm):
    index, queries = nearmost.Index(uniform(ROWS, 6), algorithm=algorithm), uniform(50, 6)
    limited = work(index.query, queries, k=50, max_distance=0.01)
    assert limited.distances < work(index.query, queries, k=50).distances / 2


@pytest.mark.parametrize("share", [0.01, 0.5, 0.99])
@pytest.mark.parametrize("algorithm", TREES)
def test_a_filter_prunes_however_few_rows_remain(algorithm, share):
    data = uniform(ROWS, 3)
    index, allowed = nearmost.Index(data, algorithm=algorithm), uniform(ROWS, 1)[:, 0] < share
    assert work(index.query, uniform(2000, 3), k=5, allowed=allowed).distances < ROWS / 20


def test_auto_looks_at_the_data_and_not_at_its_column_count():
    sheet = uniform(ROWS, 2) @ uniform(2, 30)
    assert nearmost.Index(sheet).algorithm == "kd_tree"
    assert nearmost.Index(uniform(ROWS, 14)).algorithm == "brute"
