"""nearmost.spatial beside SciPy, in what SciPy's own suite (tests/upstream) leaves open."""

import gc
import inspect
import pickle

import numpy as np
import pytest
import scipy.spatial

from nearmost.spatial import KDTree, cKDTree

METHODS = [
    "__init__",
    "query",
    "query_ball_point",
    "query_ball_tree",
    "query_pairs",
    "count_neighbors",
    "sparse_distance_matrix",
]


def points(rows, columns=3):
    return np.random.default_rng(rows).random((rows, columns))


@pytest.mark.parametrize("name", METHODS)
def test_signatures_are_scipys(name):
    ours, theirs = (
        [(p.name, p.default) for p in inspect.signature(getattr(kind, name)).parameters.values()]
        for kind in (KDTree, scipy.spatial.KDTree)
    )
    assert ours == theirs


@pytest.mark.parametrize("k", [1, 2.0, 12, [1], [12, 2]])
@pytest.mark.parametrize("shape", [(3,), (0, 3), (4, 3), (2, 1, 3)])
@pytest.mark.parametrize("rows", [0, 9])
def test_shapes_and_missing_neighbours_are_scipys(rows, shape, k):
    x = np.random.default_rng(0).random(shape)
    for ours, theirs in (KDTree, scipy.spatial.KDTree), (cKDTree, scipy.spatial.cKDTree):
        found, expected = (
            kind(points(rows)).query(x, k, distance_upper_bound=0.6) for kind in (ours, theirs)
        )
        assert [type(part) for part in found] == [type(part) for part in expected]
        assert np.shape(found[0]) == np.shape(expected[0])
        np.testing.assert_allclose(found[0], expected[0], rtol=1e-15)
        np.testing.assert_array_equal(found[1], expected[1], strict=True)


@pytest.mark.parametrize("p", [1, 2, 2.5, np.inf])
@pytest.mark.parametrize("boxsize", [None, [1, 0, 1.5]])
@pytest.mark.parametrize("sizes", [(200, 30), (30, 200), (100, 101), (0, 5), (5, 0)])
def test_two_trees_agree_with_scipy(sizes, boxsize, p):
    def answers(kind):
        a, b = (kind(points(rows), boxsize=boxsize) for rows in sizes)
        return (
            a.query_ball_tree(b, 0.3, p),
            a.query_ball_point(b.data, 0.3, p).tolist(),
            a.query_pairs(0.3, p),
            a.count_neighbors(b, [0.3, 0, 0.1], p).tolist(),
            a.count_neighbors(a, [0, 0.1, 0.3], p, cumulative=False).tolist(),
        ), a.sparse_distance_matrix(b, 0.3, p, "dict")

    (found, matrix), (expected, their_matrix) = answers(KDTree), answers(scipy.spatial.KDTree)
    assert found == expected
    assert matrix == pytest.approx(their_matrix, rel=1e-14)


@pytest.mark.parametrize("cumulative", [True, False])
def test_weights_agree_with_scipy(cumulative):
    few, many, other = (points(rows, 1).ravel() - 0.2 for rows in (40, 300, 301))

    def totals(kind):
        small, large = kind(points(40)), kind(points(300))
        cases = [
            (small, large, (few, many)),
            (large, small, (many, None)),
            (large, small, (None, few)),
            (large, large, many),
            (large, large, (many, other[1:])),
        ]
        return [a.count_neighbors(b, [0, 0.2, 0.5], 2, w, cumulative) for a, b, w in cases]

    np.testing.assert_allclose(totals(KDTree), totals(scipy.spatial.KDTree), rtol=1e-12)


def test_pairs_are_counted_where_a_scan_serves_the_searches():
    data = points(600, 40)
    tree, theirs = KDTree(data), scipy.spatial.KDTree(data)
    assert tree.count_neighbors(tree, 2.3) == theirs.count_neighbors(theirs, 2.3)


def test_the_upper_bound_is_strict_and_a_radius_is_not():
    tree = KDTree([[0], [3], [4]])
    assert tree.query([0], 3, distance_upper_bound=3)[1].tolist() == [0, 3, 3]
    assert tree.query([0], 3, distance_upper_bound=np.nextafter(3, 4))[1].tolist() == [0, 1, 3]
    assert tree.query([0], distance_upper_bound=0) == (np.inf, 3)
    assert tree.query_ball_point([0], 3) == [0, 1]


def test_matrices_keep_zero_distances():
    tree = KDTree([[0], [0], [5]])
    for output_type in "dok_matrix", "coo_matrix", "dok_array", "coo_array":
        matrix = tree.sparse_distance_matrix(tree, 1, output_type=output_type)
        assert (type(matrix).__name__, matrix.nnz) == (output_type, 5)


def test_listed_ranks_are_right_across_batches():
    data, ranks = points(3000), [1000, 2, 3001, 10**15, 2]
    tree = KDTree(data)
    distances, rows = tree.query(data[:400], ranks, distance_upper_bound=0.5)
    expected = tree.query(data[:400], 1000, distance_upper_bound=0.5)
    np.testing.assert_array_equal(distances[:, [0, 1, 4]], expected[0][:, [999, 1, 1]])
    np.testing.assert_array_equal(rows[:, [0, 1, 4]], expected[1][:, [999, 1, 1]])
    assert (distances[:, 2:4] == np.inf).all()
    assert (rows[:, 2:4] == 3000).all()
    data = data.copy()
    data[2047, 1] = np.nan
    with pytest.raises(ValueError, match="row 2047, column 1"):
        tree.query(data, [100])


def test_the_advice_for_data_outside_the_box_works():
    column = np.array([[-1e-20]])
    with pytest.raises(ValueError, match="column % size % size"):
        KDTree(column, boxsize=1)
    assert KDTree(column % 1 % 1, boxsize=1).data.tolist() == [[0]]


def test_the_other_tree_may_be_scipys_or_in_no_box():
    tree = KDTree([[0.05]], boxsize=1)
    for other in scipy.spatial.KDTree([[0.5], [0.95]]), KDTree([[0.5], [0.95]]):
        assert tree.query_ball_tree(other, 0.2) == [[1]]


def test_a_pickle_holds_the_data_once():
    tree = KDTree(points(2000), boxsize=1)
    saved = pickle.dumps(tree)
    assert len(saved) < 1.1 * tree.data.nbytes
    assert pickle.loads(saved).query_pairs(0.05, p=1) == tree.query_pairs(0.05, p=1)


@pytest.mark.parametrize("enabled", [False, True])
def test_the_garbage_collector_is_left_as_it_was(enabled):
    (gc.enable if enabled else gc.disable)()
    KDTree(points(50)).query_pairs(0.5)
    assert gc.isenabled() == enabled


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda tree: KDTree([1, 2]), r"shape \(n, m\)"),
        (lambda tree: KDTree([[0, 1]], boxsize=1), "row 0, column 1 is 1.0, outside"),
        (lambda tree: KDTree([[0, 0]], boxsize=[1, 1, 1]), "each of the 2 columns"),
        (lambda tree: tree.query([0, 0]), "last axis must be 3"),
        (lambda tree: tree.query(tree.data, k=[0, 1]), "k must be"),
        (lambda tree: tree.query(tree.data, k=1.5), "k must be"),
        (lambda tree: tree.query(tree.data, p=0.5), "p must be"),
        (lambda tree: tree.query(tree.data, workers=0), "workers"),
        (lambda tree: tree.query_ball_point(tree.data, [1, 2]), r"r has shape \(2,\)"),
        (lambda tree: tree.query_pairs(-1), "negative"),
        (lambda tree: tree.query_pairs(1, output_type="list"), "set, ndarray"),
        (lambda tree: tree.count_neighbors(KDTree([[0]]), 1), "the other has 1"),
        (lambda tree: tree.count_neighbors(tree, 1, weights=[1]), "has 4 points"),
        (lambda tree: tree.count_neighbors(KDTree(tree.data), 1, weights=[1] * 4), "a tuple"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call(KDTree(points(4)))
