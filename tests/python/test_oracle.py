"""Every index, metric, search, type and thread count gives the oracle's bits."""

from functools import cache

import numpy as np
import pytest

import nearmost
from oracle import Oracle, assert_same
from oracle_metrics import BOOLEAN, OF_GAPS, OF_ROWS

ALGORITHMS = ["brute", "kd_tree", "ball_tree", "auto"]
TRAVERSALS = ["depth_first", "best_first", "dual_tree"]
VARIANTS = {
    "minkowski": {"metric": "minkowski", "p": 3},
    "minkowski-fractional": {"metric": "minkowski", "p": 1.5},
    "minkowski-below-1": {"metric": "minkowski", "p": 0.5},
    "minkowski-weighted": {"metric": "minkowski", "p": 2},
    "euclidean-periodic": {"box_size": 5.5},
    "manhattan-periodic": {"metric": "manhattan"},
}
METRICS = sorted({*OF_GAPS, *OF_ROWS, *VARIANTS})


def options_for(name, columns):
    ramp = np.arange(columns)
    # Small whole numbers, so that every Cholesky factorization finds this factor exactly.
    factor = np.diag(2.0 ** (ramp % 3)) + np.eye(columns, k=-1)
    by_column = {
        "minkowski-weighted": {"metric_params": {"w": ramp % 4 / 3}},
        "seuclidean": {"metric_params": {"V": 0.3 + ramp}},
        "mahalanobis": {"metric_params": {"VI": factor @ factor.T}},
        "manhattan-periodic": {"box_size": ramp % 3 * 2.25},
    }
    return VARIANTS.get(name, {"metric": name}) | by_column.get(name, {})


def points_for(name, dtype, rows, columns):
    """Data and queries with zero rows, constant rows, duplicates and, as bytes, many ties."""
    rng = np.random.default_rng(columns)
    if name in ("haversine", "great_circle"):
        points = rng.random((rows + 20, 2)) * (1.5, 6) * (1 if name == "haversine" else 40)
    else:
        points = rng.random((rows + 20, columns)) * 7
    if dtype != "uint8":
        points *= rng.choice([-1, 1], points.shape)
    if name in BOOLEAN or name == "hamming":
        points[rng.random(points.shape) < 0.6] = 0
    if name == "nan_euclidean" and dtype != "uint8":
        points[rng.random(points.shape) < 0.4] = np.nan
    points[::19], points[1::37] = 0, 1
    points[2::11] = points[2]
    return np.split(points.astype(dtype), [rows])


@cache
def case(name, dtype, columns):
    data, queries = points_for(name, dtype, 90, columns)
    options = options_for(name, data.shape[1])
    return data, queries, options, Oracle(data, queries, **options), Oracle(data, **options)


def check_searches(index, queries, oracle, **search):
    limits = {name: search[name] for name in search.keys() & {"allowed"}}
    radii = np.nan_to_num(oracle.query(6)[0][:, -1])
    radius = np.sort(radii)[len(radii) // 2]
    for traversal, k in zip(TRAVERSALS, (10, 1, min(len(index) - 1, 300)), strict=True):
        found = index.query(queries, k, traversal=traversal, **search)
        assert_same(found, oracle.query(k, **limits))
    found = index.query(queries, 8, max_distance=radius, **search)
    assert_same(found, oracle.query(8, max_distance=radius, **limits))
    for r in (radius, radii):
        assert_same(
            index.query_radius(queries, radius=r, **search), oracle.query_radius(r, **limits)
        )
        assert_same(
            [index.count_radius(queries, radius=r, **search)], [oracle.count_radius(r, **limits)]
        )
    if queries is None:
        assert_same(
            index.query_pairs(radius=radius, **search), oracle.query_pairs(radius, **limits)
        )


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize(("dtype", "columns"), [("float64", 21), ("float32", 3), ("uint8", 5)])
@pytest.mark.parametrize("metric", METRICS)
def test_every_search(metric, dtype, columns, algorithm):
    data, queries, options, oracle, self_oracle = case(metric, dtype, columns)
    index = nearmost.Index(data, algorithm=algorithm, leaf_size=3, **options)
    allowed = np.arange(len(data)) % 3 != 1
    check_searches(index, queries, oracle, threads=1)
    check_searches(index, None, self_oracle, threads=2, allowed=allowed)


@pytest.mark.parametrize(("dtype", "columns"), [("float64", 3), ("float32", 40), ("uint8", 24)])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine", "inner_product", "jaccard"])
def test_enough_rows_for_filters_and_threads(metric, dtype, columns):
    data, queries = points_for(metric, dtype, 8000, columns)
    oracle = Oracle(data, queries, metric=metric)
    for threads, algorithm in [(1, "brute"), (3, "brute"), (2, "kd_tree"), (3, "ball_tree")]:
        index = nearmost.Index(data, metric=metric, algorithm=algorithm, threads=threads)
        check_searches(index, queries, oracle, threads=threads)
    assert_same(nearmost.knn(data, queries, 7, metric=metric), oracle.query(7))


@pytest.mark.parametrize("scale", [1e-320, 1e-200, 1e-155, 1e155, 1e200])
@pytest.mark.parametrize("metric", [*OF_GAPS, "mahalanobis", "cosine", "nan_euclidean", "canberra"])
def test_extreme_scales(metric, scale):
    data, queries = (points * scale for points in points_for(metric, "float64", 90, 18))
    options = options_for(metric, 18)
    expected = Oracle(data, queries, **options).query(10)
    for algorithm in ALGORITHMS:
        index = nearmost.Index(data, algorithm=algorithm, leaf_size=3, **options)
        assert_same(index.query(queries, 10), expected)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_query_alone_equals_itself_in_a_batch(algorithm):
    data, queries, _, oracle, _ = case("euclidean", "float64", 21)
    index = nearmost.Index(data, algorithm=algorithm)
    for query, *expected in zip(queries, *oracle.query(4), strict=True):
        assert_same(index.query(query, 4), expected)
