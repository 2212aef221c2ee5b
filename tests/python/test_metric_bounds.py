"""Huge periods, large offsets and singular matrices cost neither accuracy nor pruning."""

from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose

import nearmost
from oracle import Oracle, assert_same

ROWS = 20_000
TREES = ["kd_tree", "ball_tree"]
LARGEST = np.finfo(float).max
WEIGHTED = [
    {"metric": "seuclidean", "metric_params": {"V": [0.3, 1.1, 0.7]}},
    {"metric": "minkowski", "p": 3, "metric_params": {"w": [0.3, 1.1, 0.7]}},
]


def lower_triangle(columns, rank):
    """Of small whole numbers, so that a Cholesky factorization finds it exactly."""
    factor = np.tril(np.random.default_rng(rank).integers(-1, 2, (columns, columns)), -1)
    return (factor + 4 * np.eye(columns)) * (np.arange(columns) < rank)


def check_pruning(data, queries, algorithm, **options):
    index, stats = nearmost.Index(data, algorithm=algorithm, **options), nearmost.Stats()
    assert index.algorithm == algorithm
    found = index.query(queries, 5, stats=stats)
    assert_same([part[:8] for part in found], Oracle(data, queries[:8], **options).query(5))
    assert stats.measured < 100 * len(queries)
    assert algorithm == "brute" or stats.distances < len(queries) * len(data) / 8


@pytest.mark.parametrize("algorithm", ["brute", *TREES])
@pytest.mark.parametrize("period", [1e17, 1e300, LARGEST])
def test_negative_coordinates_in_a_huge_box(period, algorithm):
    found = nearmost.knn([[-1.0], [-3.0]], [[-3.0]], 2, box_size=period, algorithm=algorithm)
    assert found.indices.tolist() == [[1, 0]]
    assert found.distances.tolist() == [[0, 2]]


@pytest.mark.parametrize("algorithm", ["brute", *TREES])
@pytest.mark.parametrize("period", [1e-300, 0.7, 1e17, LARGEST])
def test_a_periodic_gap_is_as_accurate_as_its_coordinates(period, algorithm, rng):
    shares = rng.choice([-1, 1], 60) * np.resize([1e-19, 1e-9, 0.3, 0.49, 0.5, 0.8, 1, 77], 60)
    with np.errstate(over="ignore"):
        values = np.clip(period * (shares * rng.choice([1, 1, 0.99], 60)), -LARGEST, LARGEST)
    index = nearmost.Index(values[:, None], box_size=period, algorithm=algorithm, leaf_size=2)
    distances, indices = index.query(values[:, None], 60)
    assert_same(index.query(values[:, None], 3), (distances[:, :3], indices[:, :3]))
    for query, found, rows in zip(values, distances, indices, strict=True):
        for distance, value in zip(found, values[rows], strict=True):
            rest = (Fraction(query) - Fraction(value)) % Fraction(period)
            error = abs(Fraction(distance) - min(rest, Fraction(period) - rest))
            assert error <= 2.0**-51 * min(max(abs(query), abs(value)), period)


@pytest.mark.parametrize("algorithm", TREES)
@pytest.mark.parametrize("options", [{}, {"metric": "chebyshev"}, *WEIGHTED], ids=str)
@pytest.mark.parametrize(("offset", "period"), [(0, 1e15), (-0.5, 1e15), (-9, LARGEST), (1e15, 1)])
def test_a_huge_period_or_a_far_image_costs_no_pruning(offset, period, options, algorithm, rng):
    data, queries = rng.random((ROWS, 3)), rng.random((100, 3)) * 1.1 - 0.05
    shift, box = [0, -0.3, offset], [1, 1, period]
    check_pruning(data + shift, queries + shift, algorithm, box_size=box, **options)


@pytest.mark.parametrize("algorithm", ["brute", *TREES])
@pytest.mark.parametrize("rank", [None, 2, 3])
@pytest.mark.parametrize("sentinel", [None, -1e18, LARGEST])
def test_an_offset_or_an_outlier_costs_no_pruning(sentinel, rank, algorithm, rng):
    data, queries = (rng.random((rows, 3)) * 64 + [0, 1e15, 0] for rows in (ROWS, 400))
    if sentinel is not None:
        data[[0, 77], 0] = sentinel
    factor = lower_triangle(3, rank or 3) / 8
    singular = {"metric": "mahalanobis", "metric_params": {"VI": factor @ factor.T}}
    for options in WEIGHTED if rank is None else [singular]:
        check_pruning(data, queries, algorithm, **options)


@pytest.mark.parametrize(("columns", "rank"), [(18, 18), (40, 20), (45, 45), (128, 64)])
def test_a_scan_filters_under_a_matrix_of_any_rank(columns, rank, rng):
    factor = lower_triangle(columns, rank)
    data, queries = rng.normal(size=(1500, columns)), rng.normal(size=(400, columns))
    options = {"metric": "mahalanobis", "metric_params": {"VI": factor @ factor.T}}
    check_pruning(data, queries, "brute", **options)


@pytest.mark.parametrize("algorithm", ["brute", *TREES])
def test_rows_far_along_the_null_space_are_found(algorithm, rng):
    data = rng.random((3000, 2))
    data[::50] += np.outer(10 ** rng.uniform(3, 15, 60), [3, -1])
    options = {"metric": "mahalanobis", "metric_params": {"VI": [[1, 3], [3, 9]]}}
    index, allowed = nearmost.Index(data, algorithm=algorithm, **options), np.arange(3000) < 200
    oracle = Oracle(data, data[:300], **options)
    assert_same(index.query(data[:300], 4), oracle.query(4))
    assert_same(index.query(data[:300], 4, allowed=allowed), oracle.query(4, allowed=allowed))


def test_a_matrix_of_zeros_puts_every_row_at_zero(rng):
    options = {"metric": "mahalanobis", "metric_params": {"VI": np.zeros((3, 3))}}
    found = nearmost.knn(rng.random((500, 3)), [[1, 2, 3]], 3, algorithm="kd_tree", **options)
    assert found.indices.tolist() == [[0, 1, 2]]
    assert_allclose(found.distances, 0)


@pytest.mark.parametrize("options", [{}, {"metric": "chebyshev"}], ids=str)
def test_rows_at_both_ends_of_a_huge_box_cost_a_kd_tree_no_pruning(options, rng):
    box = [1, 1, 1e15]
    data, queries = ((rng.random((rows, 3)) - 0.5) % box for rows in (ROWS, 100))
    check_pruning(data, queries, "kd_tree", box_size=box, **options)
