"""Every interface gives the clean array's answer for any dtype, byte order, stride and alignment.

Each search below takes a function through which it passes all of its arrays. It runs once with
clean float64 arrays and then with layouts that a seed draws.
"""

import pickle
from functools import partial

import dask
import dask.array as da
import numpy as np
import pytest
from scipy import sparse

import nearmost.dask
from layouts import relaid
from nearmost import Index, knn, neighbors, spatial

BOOL, INTEGERS = ["?"], ["i4", "i8"]
METRICS = ["euclidean", "manhattan", "cosine", "hamming", "jaccard"]


class Problem:
    """Small whole numbers, which every dtype holds. Some axes have length one, or repeat."""

    def __init__(self, random):
        rows, queries = random.choice([1, 2, 7, 40]), random.choice([1, 1, 2, 9])
        columns, top = random.choice([1, 2, 3, 17, 70]), random.choice([2, 50])

        def draw(*shape, low=0, high=top):
            drawn = [1 if random.random() < 0.15 else length for length in shape]
            return np.broadcast_to(random.integers(low, high, drawn), shape).astype(float)

        self.data, self.queries = draw(rows, columns), draw(queries, columns)
        self.radii, self.allowed = draw(queries), draw(rows, high=2)
        self.labels, self.weights = draw(rows, high=2), draw(rows, low=1, high=4)
        self.per_column = draw(columns, low=60, high=63)
        self.k = min(rows, 3)
        self.metric = str(random.choice(METRICS))
        self.algorithm = str(random.choice(["brute", "kd_tree", "ball_tree"]))
        self.copy = bool(random.integers(2))


def index_searches(p, form):
    options = {"metric": p.metric, "algorithm": p.algorithm, "copy": p.copy}
    index = Index(form(p.data), **options)
    return [
        *index.query(form(p.queries), p.k),
        *index.query(form(p.queries[0]), p.k),
        *index.query(form(p.queries), p.k, allowed=form(p.allowed, BOOL), max_distance=form(9)),
        *index.query_radius(form(p.queries), radius=form(p.radii), allowed=form(p.allowed, BOOL)),
        index.count_radius(form(p.queries), radius=form(p.radii)),
        *index.query_pairs(radius=form(1), allowed=form(p.allowed, BOOL)),
        *knn(form(p.data), form(p.queries), p.k, **options),
        *pickle.loads(pickle.dumps(index)).query(p.queries, p.k),
    ]


def options_and_tables(p, form):
    weighted = {"metric": "minkowski", "p": form(3), "metric_params": {"w": form(p.per_column)}}
    table, rows = np.minimum(p.data @ p.data.T, 99), np.minimum(p.queries @ p.data.T, 99)
    return [
        *knn(p.data, p.queries, p.k, **weighted),
        *knn(p.data, p.queries, p.k, box_size=form(p.per_column)),
        *knn(form(table), form(rows), p.k, metric="precomputed"),
        *knn(form(p.data), form(p.queries), p.k, metric=lambda a, b: abs(a - b).sum()),
    ]


def sparse_searches(p, form):
    def matrix(kind, values):
        result = kind(values)
        result.data = form(result.data) if result.nnz else result.data
        if result.nnz and kind is not sparse.coo_array:
            result.indices, result.indptr = (
                form(a, INTEGERS) for a in (result.indices, result.indptr)
            )
        return result

    found = []
    for kind in sparse.csr_array, sparse.csc_array, sparse.coo_array:
        found += knn(
            matrix(kind, p.data), matrix(kind, p.queries), p.k, metric=p.metric, copy=p.copy
        )
    return found


def scipy_searches(p, form):
    tree = spatial.KDTree(form(p.data), boxsize=form(p.per_column))
    other = through_unaligned_buffers(spatial.KDTree(form(p.queries), boxsize=p.per_column))
    return [
        *tree.query(form(p.queries), form([1, 2], INTEGERS), distance_upper_bound=form(30)),
        *tree.query_ball_point(form(p.queries), form(p.radii)),
        *tree.query_ball_tree(other, form(9)),
        tree.count_neighbors(other, form(p.radii), weights=(form(p.weights), form(p.radii))),
    ]


def sklearn_searches(p, form):
    tree = neighbors.BallTree(form(p.data), sample_weight=form(p.weights))
    tree = through_unaligned_buffers(tree)
    found = [
        *tree.query(form(p.queries), p.k),
        *tree.query_radius(form(p.queries), form(p.radii)),
        tree.kernel_density(form(p.queries), form(9), atol=form(0)),
        tree.two_point_correlation(form(p.queries), form(p.radii)),
    ]
    options = {"n_neighbors": p.k, "weights": lambda distances: form(distances < 99)}
    classifier = neighbors.KNeighborsClassifier(p.k).fit(form(p.data), form(p.labels))
    regressor = neighbors.KNeighborsRegressor(**options).fit(form(p.data), form(p.labels))
    density = neighbors.KernelDensity().fit(form(p.data), sample_weight=form(p.weights))
    return [
        *found,
        through_unaligned_buffers(classifier).predict(form(p.queries)),
        classifier.predict_proba(form(p.queries)),
        regressor.predict(form(p.queries)),
        through_unaligned_buffers(regressor.set_params(weights="distance")).predict(p.queries),
        density.score_samples(form(p.queries)),
    ]


def dask_searches(p, form):
    data, allowed = da.from_array(form(p.data), (16, -1)), form(p.allowed, BOOL)
    lazy = nearmost.dask.knn(data, form(p.queries), p.k, metric=p.metric, allowed=allowed)
    return dask.compute(*lazy, scheduler="sync")


def through_unaligned_buffers(value):
    """Pickles a value with its arrays out of band, and receives each at an odd address."""
    buffers = []
    message = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
    received = [memoryview(b"\0" + bytes(buffer.raw()))[1:] for buffer in buffers]
    return pickle.loads(message, buffers=received)


def clean(values, types=("f8",)):
    return np.array(values, types[0], order="C")


@pytest.mark.parametrize(
    ("searches", "draws"),
    [
        (index_searches, 400),
        (options_and_tables, 100),
        (sparse_searches, 100),
        (scipy_searches, 100),
        (sklearn_searches, 100),
        (dask_searches, 40),
    ],
)
def test_a_layout_changes_no_answer(searches, draws):
    for seed in range(draws):
        random = np.random.default_rng(seed)
        problem = Problem(random)
        found = searches(problem, partial(relaid, random))
        for number, pair in enumerate(zip(found, searches(problem, clean), strict=True)):
            np.testing.assert_array_equal(*pair, f"seed {seed}, answer {number}")


def test_a_true_byte_counts_as_one():
    flags = np.array([[255, 0], [0, 0]], "u1").view(bool)
    assert knn(flags, flags, 2).distances.tolist() == [[0, 1], [0, 1]]


def test_one_row_of_packed_records():
    cloud = np.zeros(3, [("xyz", "f4", 3), ("rgb", "u1", 3)])
    cloud["xyz"][:, 0] = 0, 2, 5
    assert Index(cloud["xyz"]).query(cloud["xyz"][:1], 2).distances.tolist() == [[0, 2]]
    assert knn(cloud["xyz"][:1], cloud["xyz"]).distances.tolist() == [[0], [2], [5]]


@pytest.mark.parametrize("algorithm", ["brute", "kd_tree", "ball_tree"])
@pytest.mark.parametrize("columns", [3, 64])
def test_a_large_mask_with_any_true_bytes(algorithm, columns, rng):
    data = rng.random((5000, columns))
    mask_bytes = rng.integers(256, size=5000, dtype=np.uint8) * (rng.random(5000) < 0.3)
    index = Index(data, algorithm=algorithm)
    found, expected = (
        index.query(data[:100], 5, allowed=mask)
        for mask in (mask_bytes.view(bool), mask_bytes != 0)
    )
    np.testing.assert_array_equal(found, expected)
