"""Runs scikit-learn's installed tests of its neighbours and its KNNImputer on ours."""

import os

# Imported before the swap, these keep scikit-learn's own searches, which ours are compared with.
import sklearn.cluster
import sklearn.manifold  # noqa: F401
from swap import run

from nearmost import impute, neighbors
from nearmost.neighbors._searches import KNeighborsMixin

MODULES = {
    "neighbors": ["neighbors", "graph", "lof", "kde", "neighbors_pipeline"],
    "impute": ["knn", "common"],
}
EXCEPTIONS = {
    "test_k_and_radius_neighbors_duplicates": (
        "contract: among equal distances the lowest row wins, and the test expects another"
    ),
    r"test_(kneighbors|radius_neighbors)_brute_backend\[.*mahalanobis": (
        "contract: its VI is not positive semi-definite, so some distances would be imaginary"
    ),
    r"test_kde_algorithm_metric_choice\[haversine-(auto|ball_tree)": (
        "contract: its latitudes lie beyond the poles"
    ),
}

os.environ["SKLEARN_RUN_FLOAT32_TESTS"] = "1"
run(
    modules=[f"sklearn.{part}.tests.test_{name}" for part in MODULES for name in MODULES[part]],
    swaps={
        **{f"sklearn.neighbors.{name}": getattr(neighbors, name) for name in neighbors.__all__},
        "sklearn.neighbors._base.KNeighborsMixin": KNeighborsMixin,
        "sklearn.impute.KNNImputer": impute.KNNImputer,
    },
    exceptions=EXCEPTIONS,
)
