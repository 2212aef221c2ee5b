"""Distances agree with SciPy's and scikit-learn's, edges included."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.metrics import DistanceMetric, pairwise, pairwise_distances
from sklearn.neighbors import VALID_METRICS

import nearmost
from oracle_metrics import BOOLEAN

rng = np.random.default_rng(0)
DATA = np.vstack([rng.normal(size=(60, 19)), np.zeros(19), np.ones(19)])
QUERIES = np.vstack([rng.normal(size=(5, 19)), DATA[-3:]])
WEIGHTS = rng.random(19) * (np.arange(19) != 4)
COVARIANCE = np.cov(DATA.T)


def table(data, queries, metric, **parameters):
    """Every distance, in row order."""
    index = nearmost.Index(data, metric=metric, metric_params=parameters)
    distances, indices = index.query(queries, len(data))
    return np.take_along_axis(distances, np.argsort(indices), axis=1)


def assert_close(ours, theirs):
    assert_allclose(ours, theirs, rtol=1e-12, atol=1e-14)


@pytest.mark.parametrize(
    ("metric", "parameters"),
    [
        *((name, {}) for name in ("euclidean", "sqeuclidean", "cityblock", "chebyshev")),
        *((name, {}) for name in ("canberra", "correlation", "hamming")),
        *(("minkowski", {"p": p}) for p in (0.5, 1, 1.5, 3, 20, np.inf)),
        *(("minkowski", {"p": p, "w": WEIGHTS}) for p in (0.5, 1, 2, 3.5, np.inf)),
        ("seuclidean", {"V": WEIGHTS + 0.1}),
        ("mahalanobis", {"VI": np.linalg.inv(COVARIANCE)}),
    ],
)
def test_scipy(metric, parameters):
    expected = cdist(QUERIES, DATA, metric, **parameters)
    assert_close(table(DATA, QUERIES, metric, **parameters), expected)


@pytest.mark.parametrize("metric", BOOLEAN)
def test_boolean_metrics_with_all_false_and_all_true_rows(metric):
    data, queries = DATA > 0, QUERIES > 0
    assert_close(table(data, queries, metric), cdist(queries, data, metric))
    assert_close(table(data * -2.5, queries * 7, metric), cdist(queries, data, metric))


def test_parameters_are_estimated_from_the_indexed_rows_alone():
    variances, inverse = DATA.var(axis=0, ddof=1), np.linalg.inv(COVARIANCE)
    mahalanobis = cdist(QUERIES, DATA, "mahalanobis", VI=inverse)
    assert_close(
        table(DATA, QUERIES, "seuclidean"), cdist(QUERIES, DATA, "seuclidean", V=variances)
    )
    assert_close(table(DATA, QUERIES, "mahalanobis"), mahalanobis)
    assert_close(table(DATA, QUERIES, "mahalanobis", V=COVARIANCE), mahalanobis)


@pytest.mark.parametrize("metric", ["seuclidean", "mahalanobis"])
@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_estimated_parameters_cancel_the_units(metric, scale):
    assert_close(table(DATA * scale, QUERIES * scale, metric), table(DATA, QUERIES, metric))


def test_a_zero_vector_is_at_cosine_distance_one():
    assert_close(table(DATA, QUERIES, "cosine"), pairwise_distances(QUERIES, DATA, "cosine"))


def test_cosine_ranks_near_duplicates():
    found = nearmost.knn([[1, 3e-9], [1, 1e-9], [1, 2e-9]], [1, 0], 3, metric="cosine")
    assert found.indices.tolist() == [1, 2, 0]
    assert_allclose(found.distances, [0.5e-18, 2e-18, 4.5e-18])


@pytest.mark.parametrize("metric", ["braycurtis", "canberra", "p", "infinity", "l1", "l2"])
def test_scikit_learn(metric):
    expected = DistanceMetric.get_metric(metric).pairwise(QUERIES, DATA)
    assert_close(table(DATA, QUERIES, metric), expected)


def test_nan_euclidean():
    data, queries = (np.where(rows > -0.7, np.nan, rows) for rows in (DATA, QUERIES))
    expected = pairwise.nan_euclidean_distances(queries, data)
    assert np.isnan(expected).any()
    assert_allclose(table(data, queries, "nan_euclidean"), expected, atol=1e-7)


def test_inner_product():
    assert_close(table(DATA, QUERIES, "inner_product"), -QUERIES @ DATA.T)


def test_the_sphere_with_its_poles_and_its_date_line():
    edges = [[90, 0], [90, 77], [-90, 0], [10, 180], [10, -180], [10, 179.5], [0, 725]]
    degrees = np.vstack([np.random.default_rng(1).uniform(-1, 1, (30, 2)) * (90, 180), edges])
    radians = np.radians(degrees)
    expected = pairwise.haversine_distances(radians)
    assert_close(table(radians, radians, "haversine"), expected)
    assert_close(table(degrees, degrees, "great_circle") / 6371008.8, expected)


@pytest.mark.parametrize(
    "metric", sorted(set().union(*VALID_METRICS.values()) - {"precomputed", "pyfunc"})
)
def test_every_name_that_scikit_learn_takes(metric):
    data = np.tanh(DATA[:60, :2])
    distances = table(data, data[:1], metric)[0]
    assert distances[0] == distances.min()
