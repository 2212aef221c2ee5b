"""Inputs that take a shortcut of their own: each is exact, and does little work."""

import numpy as np
import pytest

import nearmost
from oracle import Oracle, assert_same

ROWS = 20_000
ALGORITHMS = ["kd_tree", "ball_tree", "brute"]


def checked_work(data, queries, k, algorithm, metric="euclidean", allowed=None):
    """The counters for each query of a search that equals the plain loop."""
    stats = nearmost.Stats()
    index = nearmost.Index(data, algorithm=algorithm, metric=metric)
    found = index.query(queries, k, allowed=allowed, stats=stats)
    assert_same(found, Oracle(data, queries, metric=metric).query(k, allowed=allowed))
    counts = {name: n / len(queries) for name, n in vars(stats).items() if name != "plans"}
    return nearmost.Stats(**counts)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("metric", ["cosine", "correlation", "inner_product"])
def test_a_query_equally_far_from_every_row(algorithm, metric, rng):
    allowed = rng.random(ROWS) < 0.9
    work = checked_work(rng.random((ROWS, 4)), np.zeros((5, 4)), 3, algorithm, metric, allowed)
    assert work.distances < ROWS / 20


def test_a_sentinel_value_does_not_set_the_scale(rng):
    data = rng.random((ROWS, 3))
    data[rng.random(ROWS) < 0.3, 0] = np.finfo(float).max
    assert checked_work(data, rng.random((10, 3)), 5, "kd_tree").distances < ROWS / 20


@pytest.mark.parametrize("kind", ["spread", "equal"])
def test_a_tree_skips_a_forbidden_half(kind, rng):
    data = np.sort(rng.random((ROWS, 2)), axis=0) if kind == "spread" else np.ones((ROWS, 2))
    allowed = np.arange(ROWS) >= ROWS // 2
    work = checked_work(data, rng.random((10, 2)) / 2, 5, "kd_tree", allowed=allowed)
    assert work.distances < ROWS / 20


@pytest.mark.parametrize("share", [1, 0.5])
def test_a_scan_measures_few_copies_of_a_common_row(share, rng):
    data = rng.standard_normal((5000, 24)) * (rng.random((5000, 1)) < 0.5)
    allowed = rng.random(len(data)) < share
    work = checked_work(data, rng.standard_normal((40, 24)), 7, "brute", allowed=allowed)
    assert work.measured < 100


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("stray", [7, 0.5, -1, 256])
def test_whole_numbers_are_held_as_bytes_only_if_all_fit(dtype, stray, rng):
    data = rng.integers(256, size=(3000, 64)).astype(dtype)
    data[1234, 5] = stray
    checked_work(data, data[1230:1240], 3, "brute")
    assert (nearmost.Index(data, algorithm="brute").nbytes < data.nbytes) == (stray == 7)


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "canberra"])
@pytest.mark.parametrize("queries", [1, 50, None])
def test_a_one_shot_search_still_checks_every_row(value, metric, queries, rng):
    data = rng.random((1000, 40), np.float32)
    data[777, 39] = value
    with pytest.raises(ValueError, match="data at row 777, column 39"):
        nearmost.knn(data, queries and data[:queries], 1, metric=metric)


@pytest.mark.parametrize("k", [1, 7, 20, 45])
@pytest.mark.parametrize("max_distance", [0, 0.1, np.inf])
@pytest.mark.parametrize("itself", [False, True])
def test_equal_queries_share_an_answer(itself, max_distance, k, rng):
    data = rng.random((100, 2))[rng.integers(100, size=2000)]
    queries, stats = None if itself else data[::2], nearmost.Stats()
    found = nearmost.Index(data).query(queries, k, max_distance=max_distance, stats=stats)
    assert_same(found, Oracle(data, queries).query(k, max_distance=max_distance))
    assert max_distance < np.inf or stats.measured < found.indices.size / 2 + 10_000


@pytest.mark.parametrize("algorithm", ["kd_tree", "ball_tree"])
@pytest.mark.parametrize("k", [17, 700, ROWS // 3, ROWS])
def test_a_large_k_takes_many_groups_of_equal_rows(algorithm, k, rng):
    data = rng.random((40, 3))[rng.integers(40, size=ROWS)]
    assert checked_work(data, rng.random((5, 3)), k, algorithm).measured < ROWS / 2


def test_a_radius_that_holds_most_rows_of_a_scan(rng):
    data, queries = rng.normal(size=(5000, 20)), rng.normal(size=(130, 20))
    found = nearmost.Index(data, algorithm="brute").query_radius(queries, radius=7)
    assert_same(found, Oracle(data, queries).query_radius(7))


@pytest.mark.parametrize("algorithm", ["kd_tree", "ball_tree"])
@pytest.mark.parametrize("radius", [0, 0.5])
def test_a_radius_takes_equal_rows_whole(algorithm, radius, rng):
    data = rng.random((ROWS, 3))
    data[ROWS // 10 :] = 0.5
    index, stats, queries = (
        nearmost.Index(data, algorithm=algorithm),
        nearmost.Stats(),
        data[::2000],
    )
    oracle = Oracle(data, queries)
    counts = index.count_radius(queries, radius=radius, stats=stats)
    assert counts.tolist() == oracle.count_radius(radius).tolist()
    assert stats.distances < len(queries) * ROWS / 5
    assert_same(index.query_radius(queries, radius=radius), oracle.query_radius(radius))


def test_the_counters_do_not_depend_on_which_thread_takes_a_query(rng):
    index = nearmost.Index(rng.random((200, 3))[rng.integers(200, size=ROWS)])
    counted = [nearmost.Stats() for _ in range(4)]
    for stats in counted:
        index.query(k=5, stats=stats, threads=3)
    assert all(stats == counted[0] for stats in counted)
