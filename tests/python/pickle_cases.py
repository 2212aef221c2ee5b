"""Small objects of every class that users pickle, each with a function that reads its answers.

Run as a script with a released package on the path, this writes pickles that later versions must
load: `python tests/python/pickle_cases.py 0.1.0`. Protocol 4 lets NumPy 1.26 and 2 both read them.
"""

import pickle
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial.distance import minkowski

from nearmost import Index, neighbors, spatial
from saved_cases import CASES, SAVED, build, points, sparse_manhattan

Case = tuple[Callable[[], Any], Callable[[Any], Any]]

DATA, QUERIES = points(24, 3), points(5, 3, start=1000)
LABELS = np.array(["ash", "elm", "oak"])[np.arange(24) % 3]
TARGETS = points(24, 2, start=500)


def frame(values: Any) -> pd.DataFrame:
    return pd.DataFrame(values, columns=["a", "b", "c"])


def index_case(name: str) -> Case:
    return partial(build, name), lambda index: [*index.query(CASES[name][1], 3), *index.query(k=2)]


def result_case(method: str, **options: Any) -> Case:
    def read(found: Any) -> Any:
        graph = found.to_csr(include_self=True)
        return [*found, graph.data, graph.indices, graph.indptr]

    return lambda: getattr(Index(DATA), method)(**options), read


def read_spatial_tree(tree: Any) -> Any:
    return [*tree.query(QUERIES, 3), tree.query_ball_point(QUERIES[0], 0.5), tree.mins]


def read_binary_tree(tree: Any) -> Any:
    return [*tree.query(QUERIES, 3), tree.query_radius(QUERIES, 0.5, count_only=True), tree.data]


def estimator_case(
    name: str, method: str, y: Any = None, form: Any = np.array, **params: Any
) -> Case:
    def read(model: Any) -> Any:
        answer = getattr(model, method)(form(QUERIES))
        names = getattr(model, "feature_names_in_", [])
        return [answer.toarray() if sparse.issparse(answer) else answer, names]

    return lambda: getattr(neighbors, name)(**params).fit(form(DATA), y), read


PICKLES: dict[str, Case] = {
    "index_tree": index_case("kd_euclidean"),
    "index_scan": index_case("scan_bytes"),
    "index_sparse": index_case("sparse_cosine"),
    "index_precomputed": index_case("precomputed"),
    "index_periodic": index_case("kd_periodic"),
    "index_callable": (
        lambda: Index(DATA, metric=minkowski, p=3),
        lambda index: [*index.query(QUERIES, 3), index.metric is minkowski],
    ),
    "index_frame": (lambda: Index(frame(DATA)), lambda index: index.query(frame(QUERIES), 3)),
    "result_neighbors": result_case("query", k=3, max_distance=0.3),
    "result_radius": result_case("query_radius", radius=0.3),
    "result_pairs": result_case("query_pairs", radius=0.3),
    "spatial_kd_tree": (lambda: spatial.KDTree(DATA), read_spatial_tree),
    "spatial_periodic": (lambda: spatial.cKDTree(DATA, boxsize=1), read_spatial_tree),
    "kd_tree": (lambda: neighbors.KDTree(DATA, 4), read_binary_tree),
    "ball_tree": (lambda: neighbors.BallTree(DATA, 4, "manhattan"), read_binary_tree),
    "ball_tree_callable": (lambda: neighbors.BallTree(DATA, 4, minkowski), read_binary_tree),
    "nearest_neighbors": estimator_case("NearestNeighbors", "kneighbors", form=frame),
    "nearest_neighbors_sparse_callable": estimator_case(
        "NearestNeighbors", "kneighbors", form=sparse.csr_array, metric=sparse_manhattan
    ),
    "k_classifier": estimator_case(
        "KNeighborsClassifier", "predict_proba", LABELS, frame, weights="distance"
    ),
    "k_classifier_two_outputs": estimator_case("KNeighborsClassifier", "predict", TARGETS > 0.5),
    "radius_classifier": estimator_case(
        "RadiusNeighborsClassifier", "predict", LABELS, radius=0.2, outlier_label="most_frequent"
    ),
    "k_regressor": estimator_case("KNeighborsRegressor", "predict", TARGETS, p=3),
    "radius_regressor": estimator_case("RadiusNeighborsRegressor", "predict", TARGETS[:, 0], frame),
    "k_transformer": estimator_case("KNeighborsTransformer", "transform", form=frame),
    "radius_transformer": estimator_case("RadiusNeighborsTransformer", "transform", radius=0.5),
    "local_outlier_factor": estimator_case(
        "LocalOutlierFactor", "decision_function", form=np.float32, n_neighbors=4, novelty=True
    ),
    "kernel_density": estimator_case(
        "KernelDensity", "score_samples", form=frame, bandwidth="scott"
    ),
}

if __name__ == "__main__":
    folder = SAVED / f"pickles-{sys.argv[1]}"
    folder.mkdir()  # never overwrites the pickles of a published version
    for name, (make, _) in PICKLES.items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(make(), protocol=4))
