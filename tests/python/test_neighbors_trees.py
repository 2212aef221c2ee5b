"""KDTree and BallTree of nearmost.neighbors."""

import pickle

import numpy as np
import pytest
import sklearn.neighbors as theirs
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, cityblock

import nearmost.neighbors as ours

RNG = np.random.default_rng(0)
X, QUERIES = RNG.random((300, 3)), RNG.random((12, 3))
EIGHT = [[0, 0], [0, 1], [1, 0], [1, 1], [10, 10], [10, 11], [11, 10], [11, 11]]
TREES = pytest.mark.parametrize(
    ("tree", "table"),
    [
        (ours.KDTree(X, 5), cdist(QUERIES, X)),
        (ours.BallTree(X, 5, p=3), cdist(QUERIES, X, "minkowski", p=3)),
        (ours.BallTree(X, metric="braycurtis"), cdist(QUERIES, X, "braycurtis")),
        (ours.BallTree(X, metric="pyfunc", func=cityblock), cdist(QUERIES, X, "cityblock")),
    ],
    ids=["boxes", "balls", "unbounded", "callable"],
)


@TREES
@pytest.mark.parametrize("traversal", [{}, {"dualtree": True}, {"breadth_first": True}])
def test_query_keeps_the_leading_axes(tree, table, traversal):
    distances, indices = tree.query(QUERIES.reshape(4, 3, 3), 5, **traversal)
    assert_array_equal(indices, table.argsort()[:, :5].reshape(4, 3, 5))
    assert_allclose(distances, np.sort(table)[:, :5].reshape(4, 3, 5))


@TREES
def test_query_radius(tree, table):
    radii = np.linspace(0, 0.4, len(QUERIES))
    within = table <= radii[:, None]
    assert_array_equal(tree.query_radius(QUERIES, radii, count_only=True), within.sum(axis=1))
    unsorted = tree.query_radius(QUERIES, radii)
    indices, distances = tree.query_radius(QUERIES, radii, return_distance=True, sort_results=True)
    for query, chosen in enumerate(within):
        assert_array_equal(unsorted[query], np.flatnonzero(chosen))
        assert_array_equal(indices[query], table[query].argsort()[: chosen.sum()])
        assert_allclose(distances[query], table[query, indices[query]])


@TREES
def test_two_point_correlation(tree, table):
    radii = [0.5, -1, 0.1, 0.3]
    assert tree.two_point_correlation(QUERIES, radii).tolist() == [
        (table <= r).sum() for r in radii
    ]


@TREES
def test_pickling(tree, table):
    copy = pickle.loads(pickle.dumps(tree))
    assert_array_equal(copy.query(QUERIES, return_distance=False)[:, 0], table.argmin(axis=1))
    assert_array_equal(copy.get_arrays()[0], X)
    assert sorted(copy.idx_array) == list(range(len(X)))


@pytest.mark.parametrize(("rows", "leaf_size"), [(1, 1), (8, 4), (9, 4), (300, 1), (300, 7)])
@pytest.mark.parametrize(
    ("name", "params"),
    [("KDTree", {}), ("KDTree", {"p": 3}), ("BallTree", {}), ("BallTree", {"metric": "canberra"})],
)
def test_arrays_match(name, params, rows, leaf_size):
    own, model = (getattr(m, name)(X[:rows], leaf_size, **params) for m in (ours, theirs))
    _, order, nodes, bounds = own.get_arrays()
    _, their_order, their_nodes, their_bounds = model.get_arrays()
    assert nodes.dtype == their_nodes.dtype
    for field in nodes.dtype.names:
        assert_allclose(nodes[field], their_nodes[field], atol=1e-15)
    assert_allclose(bounds, their_bounds)
    for begin, end, _, _ in nodes:
        assert set(order[begin:end]) == set(their_order[begin:end])


def test_counters_on_eight_rows():
    tree = ours.KDTree(EIGHT, leaf_size=1)
    for calls in (4, 8):
        assert tree.query([[0.2, 0.1]], k=3)[1].tolist() == [[0, 2, 1]]
        assert (tree.get_n_calls(), tree.get_tree_stats()) == (calls, (1, 2, 2))
    tree.reset_n_calls()
    assert tree.get_n_calls() == 0


@pytest.mark.parametrize(("columns", "k"), [(2, 3), (2, 128), (20, 3), (20, 128)])
def test_at_most_a_tenth_more_distances_than_scikit_learn(columns, k):
    rng = np.random.default_rng(42)
    data, queries = rng.random((2048, columns)), rng.random((64, columns))
    own, model = ours.KDTree(data, 16), theirs.KDTree(data, 16)
    assert_array_equal(own.query(queries, k)[1], model.query(queries, k)[1])
    assert 64 * k <= own.get_n_calls() <= 1.1 * model.get_n_calls()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: ours.KDTree(X, metric="haversine"), "not valid for KDTree"),
        (lambda _: ours.BallTree(X, metric="cosine"), "not valid for BallTree"),
        (lambda _: ours.KDTree(X, p=0.5), "p must be at least 1"),
        (lambda _: ours.KDTree(X, leaf_size=0), "leaf_size"),
        (lambda _: ours.KDTree(X, sample_weight=[1]), "one value for each"),
        (lambda tree: tree.query(X[0]), "Expected 2D array"),
        (lambda tree: tree.query([[0, 0]]), "query data dimension must match"),
        (lambda tree: tree.query([[0, np.nan, 0]]), "contains NaN"),
        (lambda tree: tree.query(X, 301), "k must be less than or equal"),
        (lambda tree: tree.query_radius(X, [1, 2]), "r must be broadcastable"),
        (lambda tree: tree.query_radius(X, 1, True, True), "cannot both be true"),
        (lambda tree: tree.query_radius(X, 1, sort_results=True), "return_distance must be True"),
        (lambda tree: tree.two_point_correlation(X, [[1]]), "1-dimensional"),
        (lambda tree: tree.kernel_density(X, 1, "box"), "not recognized"),
        (lambda tree: tree.kernel_density(X, 0), "bandwidth must be positive"),
        (lambda tree: tree.kernel_density(X, 1, rtol=-1), "must be 0 or more"),
        (lambda _: ours.KDTree(X, sample_weight=-X[:, 0]).kernel_density(X, 1), "row 0 weighs"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call(ours.KDTree(X))
