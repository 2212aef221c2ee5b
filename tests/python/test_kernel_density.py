"""Kernel density estimates against a plain sum."""

import numpy as np
import pytest
import sklearn.neighbors as theirs
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import quad
from scipy.special import gamma, logsumexp

from nearmost.neighbors import BallTree, KDTree, KernelDensity
from oracle import distance_table

HEIGHTS = {
    "gaussian": lambda u: np.exp(-(u**2) / 2),
    "exponential": lambda u: np.exp(-u),
    "tophat": lambda u: 1.0 * (u < 1),
    "epanechnikov": lambda u: (1 - u**2) * (u < 1),
    "linear": lambda u: (1 - u) * (u < 1),
    "cosine": lambda u: np.cos(np.pi / 2 * u) * (u < 1),
}
KERNELS = pytest.mark.parametrize("kernel", HEIGHTS)
RNG = np.random.default_rng(0)
X = np.vstack([RNG.random((1700, 2)), np.full((300, 2), 0.5)])
QUERIES = np.vstack([RNG.random((30, 2)) * 1.3, X[-1]])
WEIGHTS = RNG.random(len(X)) * (X[:, 0] > 0.2)


def volume(kernel, columns):
    sphere = 2 * np.pi ** (columns / 2) / gamma(columns / 2)
    end = np.inf if HEIGHTS[kernel](2) else 1
    return sphere * quad(lambda u: u ** (columns - 1) * HEIGHTS[kernel](u), 0, end, epsrel=1e-13)[0]


def plain_sum(table, kernel, h, weights):
    return HEIGHTS[kernel](table / h) @ weights / volume(kernel, 2) / h**2


@KERNELS
@pytest.mark.parametrize(
    ("tree", "metric", "params"),
    [
        (KDTree, "euclidean", {}),
        (KDTree, "chebyshev", {}),
        (KDTree, "minkowski", {"p": 3}),
        (BallTree, "manhattan", {}),
        (BallTree, "haversine", {}),
        (BallTree, "seuclidean", {"V": [0.5, 2]}),
        (BallTree, "canberra", {}),
        (BallTree, "braycurtis", {}),
    ],
)
def test_within_tolerance_of_the_plain_sum(tree, metric, params, kernel):
    table = distance_table(X, QUERIES, metric=metric, metric_params=params)
    for weights in (None, WEIGHTS):
        index = tree(X, 5, metric, weights, **params)
        for h in (0.03, 0.3, 3):
            expected = plain_sum(table, kernel, h, np.ones(len(X)) if weights is None else weights)
            for atol, rtol in [(0, 0), (0, 1e-3), (0, 0.3), (50, 0)]:
                found = index.kernel_density(QUERIES, h, kernel, atol, rtol)
                assert_allclose(found, expected, rtol + 1e-11, atol)


@KERNELS
@pytest.mark.parametrize("columns", [1, 2, 3, 4, 9, 30])
def test_each_kernel_integrates_to_one(kernel, columns):
    origin = np.zeros((1, columns))
    peak = KDTree(origin).kernel_density(origin, 2, kernel)
    assert_allclose(peak * volume(kernel, columns) * 2**columns, 1, 1e-10)


@pytest.mark.parametrize("away", [-3, 50, 1e6, 1e100])
@pytest.mark.parametrize("algorithm", ["kd_tree", "ball_tree"])
def test_the_logarithm_is_right_far_from_the_data(algorithm, away):
    h, queries = 0.01, QUERIES + away
    exponents = -((queries[:, None] - X) ** 2).sum(axis=2) / (2 * h**2)
    expected = logsumexp(exponents, 1, WEIGHTS / WEIGHTS.sum()) - np.log(2 * np.pi * h**2)
    model = KernelDensity(bandwidth=h, algorithm=algorithm).fit(X, sample_weight=WEIGHTS)
    assert_allclose(model.score_samples(queries), expected, 1e-13)


@KERNELS
@pytest.mark.parametrize("unit", [2.0**-660, 2.0**660])
def test_units_do_not_matter(kernel, unit):
    logs = KDTree(X * unit).kernel_density(
        QUERIES * unit, 0.1 * unit, kernel, 0, 0, return_log=True
    )
    expected = KDTree(X).kernel_density(QUERIES, 0.1, kernel, 0, 0, return_log=True)
    assert_allclose(logs + 2 * np.log(unit), expected, atol=1e-11)


def test_the_edge_of_a_tophat_agrees_with_the_returned_distances():
    grid = np.indices((20, 20)).reshape(2, -1).T * 0.1
    tree = KDTree(grid)
    for h in np.unique(tree.query(grid, 30)[0])[1::5]:
        inside = tree.query_radius(grid, np.nextafter(h, 0), count_only=True)
        assert_allclose(tree.kernel_density(grid, h, "tophat") * np.pi * h**2, inside)


@pytest.mark.parametrize("tree", [KDTree(X, 10), BallTree(X, 10, "haversine")])
def test_a_wider_tolerance_measures_less(tree):
    calls = []
    for atol, rtol in [(0, 0), (0, 0.01), (1e4, 0)]:
        tree.reset_n_calls()
        tree.kernel_density(QUERIES, 0.03, atol=atol, rtol=rtol)
        calls.append(tree.get_n_calls())
    assert len(X) * len(QUERIES) / 2 > calls[0] > calls[1] > calls[2]


def test_a_batch_gives_the_bits_of_single_queries():
    model = KernelDensity(bandwidth=0.1, rtol=1e-4).fit(X)
    assert_array_equal(model.score_samples(X)[::97], [model.score([row]) for row in X[::97]])


@pytest.mark.parametrize("kernel", ["gaussian", "tophat"])
@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_a_seed_draws_scikit_learns_samples(kernel, weights):
    own, model = (
        kind(kernel=kernel, bandwidth="scott").fit(X, sample_weight=weights).sample(50, 7)
        for kind in (KernelDensity, theirs.KernelDensity)
    )
    assert_allclose(own, model, atol=1e-12)


def test_sample_names_a_bad_argument():
    density = KernelDensity().fit(np.eye(3))
    for count, error in (-1, ValueError), (1.5, TypeError), (None, TypeError):
        with pytest.raises(error, match=f"n_samples must be .*, but is {count}"):
            density.sample(count)
    for count in 0, np.int8(2):
        expected = theirs.KernelDensity().fit(np.eye(3)).sample(count, 0)
        assert_array_equal(density.sample(count, 0), expected, strict=True)
    with pytest.raises(NotImplementedError, match="kernel is 'cosine'"):
        KernelDensity(kernel="cosine").fit(np.eye(3)).sample()
