"""Precomputed distances and callable metrics."""

import gc
import math
import pickle
import threading
import weakref

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from nearmost import Index, Stats, knn
from oracle import assert_same

rng = np.random.default_rng(2)
DATA, QUERIES = rng.integers(0, 6, (150, 2)), rng.integers(0, 6, (12, 2))
ALLOWED = rng.random(150) < 0.3
NATIVE = Index(DATA, metric="manhattan")


def blocks(a, b, scale=1):
    return scale * (abs(a[0] - b[0]) + abs(a[1] - b[1]))


def bounded_blocks(a, b):
    return blocks(a, b)


bounded_blocks.triangle_inequality = True


def table(points):
    return cdist(points, DATA, "cityblock")


def full_graph(points):
    distances = table(points)
    return sparse.coo_array((distances.ravel(), np.indices(distances.shape).reshape(2, -1)))


KINDS = {
    "dense": (table, table, "precomputed"),
    "float32 and sparse": (lambda points: np.float32(table(points)), full_graph, "precomputed"),
    "sparse and dense": (full_graph, table, "precomputed"),
    "callable": (np.array, np.array, blocks),
    "callable on sparse rows": (sparse.csr_array, sparse.csr_array, bounded_blocks),
    "callable in a tree": (np.array, np.array, bounded_blocks),
}


@pytest.mark.parametrize("allowed", [None, ALLOWED], ids=["all", "some"])
@pytest.mark.parametrize("kind", KINDS)
def test_every_search_agrees_with_the_native_metric(kind, allowed):
    as_data, as_queries, metric = KINDS[kind]
    index = pickle.loads(pickle.dumps(Index(as_data(DATA), metric=metric)))
    assert index.metric == metric
    assert index.algorithm == ("ball_tree" if "tree" in kind else "brute")
    for search, options in [
        (Index.query, {"k": 3}),
        (Index.query, {"k": 100, "max_distance": 3}),
        (Index.query_radius, {"radius": 1}),
    ]:
        for ours, theirs in [(as_queries(QUERIES), QUERIES), (None, None)]:
            expected = search(NATIVE, theirs, allowed=allowed, **options)
            assert_same(search(index, ours, allowed=allowed, **options), expected)
    options = {"radius": np.arange(12) / 2, "allowed": allowed}
    np.testing.assert_array_equal(
        index.count_radius(as_queries(QUERIES), **options), NATIVE.count_radius(QUERIES, **options)
    )
    options["radius"] = 1
    assert_same(index.query_pairs(**options), NATIVE.query_pairs(**options))


def test_threads_share_a_large_table():
    points = rng.random((900, 2))
    found = knn(cdist(points, points, "chebyshev"), k=5, metric="precomputed", threads=2)
    assert_same(found, knn(points, k=5, metric="chebyshev"))


def test_only_the_stored_entries_of_a_graph_are_neighbours():
    graph = NATIVE.query(k=4).to_csr(include_self=True)
    found = knn(graph, k=5, metric="precomputed")
    assert_same([part[:, :4] for part in found], NATIVE.query(k=4))
    assert not found.found[:, 4].any()


def test_bad_tables_are_refused():
    with pytest.raises(ValueError, match=r"must be square.* 12 rows and 150 columns"):
        Index(table(QUERIES), metric="precomputed")
    spoiled = table(DATA)
    index = Index(spoiled, metric="precomputed")
    spoiled[7, 2] = np.nan
    for form in (np.array, sparse.csr_array):
        with pytest.raises(ValueError, match="NaN in the data at row 7, column 2"):
            Index(form(spoiled), metric="precomputed")
        with pytest.raises(ValueError, match="NaN in the queries at row 7, column 2"):
            index.query(form(spoiled))
    with pytest.raises(ValueError, match="has no parameters, but got p"):
        Index(table(DATA), metric="precomputed", p=2)
    with pytest.raises(ValueError, match="box_size needs a built-in metric"):
        Index(DATA, metric=blocks, box_size=6)


def test_a_callable_gets_its_parameters():
    found = knn(DATA, QUERIES, 9, metric=blocks, metric_params={"scale": 2})
    np.testing.assert_array_equal(found.distances, 2 * NATIVE.query(QUERIES, 9).distances)


def test_a_callable_sees_each_wanted_pair_once_query_first_on_the_calling_thread():
    calls = []

    def spoiling(query, row):
        calls.append((query[0], row[0], threading.get_ident()))
        query[:] = row[:] = 9
        return 1

    knn([[0], [1], [2]], metric=spoiling, allowed=[True, True, False], algorithm="ball_tree")
    assert calls == [(*pair, threading.get_ident()) for pair in [(0, 1), (1, 0), (2, 0), (2, 1)]]


def test_a_declared_triangle_inequality_saves_calls():
    points, stats = rng.random((2000, 2)), Stats()
    found = knn(points, points[:20], 3, metric=bounded_blocks, stats=stats)
    assert_same(found, knn(points, points[:20], 3, metric="manhattan"))
    assert stats.distances < 20 * 2000 / 10
    assert Index(DATA, metric=bounded_blocks, algorithm="brute").algorithm == "brute"


def test_a_callable_may_return_infinity_or_negative_distances():
    found = knn([[0], [1], [2]], [0], 3, metric=lambda _, row: [math.inf, 0, -1][int(row[0])])
    assert (found.distances.tolist(), found.indices.tolist()) == ([-1, 0, math.inf], [2, 1, 0])


@pytest.mark.parametrize("prunes", [False, True])
@pytest.mark.parametrize(
    ("answer", "error", "message"),
    [
        (lambda: 1 / 0, ZeroDivisionError, "division by zero"),
        (lambda: math.nan, ValueError, r"returned NaN for \[.*\] and \[.*\]"),
        (lambda: -math.inf, ValueError, "returned minus infinity"),
        (lambda: None, TypeError, "must return one real number"),
        (lambda: np.ones(2), TypeError, "must return one real number"),
    ],
)
def test_a_failing_callable_reaches_the_caller(answer, error, message, prunes):
    def metric(a, b):
        return answer()

    metric.triangle_inequality = prunes
    with pytest.raises(error, match=message):
        knn(DATA, np.zeros(2), metric=metric)


def test_a_cycle_through_a_callable_is_collected():
    class Model:
        def distance(self, a, b):
            return 0

    model = Model()
    model.index = Index(DATA, metric=model.distance)
    alive = weakref.ref(model)
    del model
    gc.collect()
    assert alive() is None


def test_a_metric_may_search_another_index(rng):
    inner = Index(rng.integers(3, size=(200, 30)), metric="hamming", algorithm="ball_tree")

    def metric(a, b):
        inner.query(np.zeros(30))
        return np.abs(a - b).sum()

    metric.triangle_inequality = True
    data, queries = rng.random((60, 3)), rng.random((10, 3))
    expected = Index(data, metric="manhattan").query(queries, 3)
    assert (
        Index(data, metric=metric).query(queries, 3).indices.tolist() == expected.indices.tolist()
    )
