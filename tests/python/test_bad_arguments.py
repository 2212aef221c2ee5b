"""Whatever is passed for an argument, an error is nearmost's own and names that argument.

Each call below is made once for each of its arguments and each odd value. It may succeed.
"""

import re
import traceback
import warnings
from pathlib import Path

import dask
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import nearmost
import nearmost.dask
from nearmost import Index, knn, neighbors, spatial

DATA = np.random.default_rng(0).random((12, 2))
INDEX, TREE, BALLS = Index(DATA), spatial.KDTree(DATA), neighbors.BallTree(DATA)
MODEL = neighbors.NearestNeighbors().fit(DATA)

ODD_VALUES = {
    "None": None,
    "True": True,
    "zero": 0,
    "negative": -3,
    "2**40": 2**40,
    "2**63": 2**63,
    "-2**64": -(2**64),
    "10**5000": 10**5000,
    "fraction": 1.5,
    "NaN": np.nan,
    "infinity": np.inf,
    "complex": 1j,
    "text": "text",
    "surrogate": "\ud800",
    "null": "a\0b",
    "bytes": b"\xff",
    "object": object(),
    "NA": pd.NA,
    "masked": np.ma.masked,
    "empty": [],
    "ragged": [[1], [1, 2]],
    "deeply ragged": [[1, [2]], [1, 2]],
    "triple": (1, 2, 3),
    "set": {1},
    "int key": {1: 2},
    "surrogate key": {"\ud800": 2},
    "text value": {"p": "text"},
    "0-D": np.array(1.5),
    "1-D": np.array([1, 2]),
    "3-D": np.ones((2, 2, 2)),
    "no columns": np.ones((2, 0)),
    "strings": np.array(["a", "b"]),
    "dates": np.array([0, 1], "M8[s]"),
    "long double": np.finfo(np.longdouble).max,
    "sparse": sparse.csr_array((2, 2)),
    "series": pd.Series([1, 2]),
    "frame": pd.DataFrame({"a": ["x"], "b": [1]}),
}

BUILD = "metric algorithm p metric_params leaf_size box_size copy threads"
SEARCH = "allowed threads progress stats"


def sharded(**arguments):
    return dask.compute(*nearmost.dask.knn(**arguments), scheduler="sync")


def manhattan(a, b, **parameters):
    return abs(a - b).sum()


def weighted(name):
    return lambda weights: (
        getattr(neighbors, name)(weights=lambda _: weights).fit(DATA, DATA).predict(DATA)
    )


# Each function, its good arguments, and its other arguments.
CALLS = {
    "Index": (Index, {"data": DATA}, BUILD),
    "Index minkowski": (Index, {"data": DATA, "metric": "minkowski"}, "p metric_params"),
    "Index callable": (Index, {"data": DATA, "metric": manhattan}, BUILD),
    "Index precomputed": (Index, {"data": DATA @ DATA.T, "metric": "precomputed"}, BUILD),
    "knn": (knn, {"data": DATA, "queries": DATA}, f"k max_distance traversal {BUILD} {SEARCH}"),
    "query": (INDEX.query, {"queries": DATA}, f"k max_distance traversal {SEARCH}"),
    "query_radius": (INDEX.query_radius, {"queries": DATA, "radius": 0.5}, SEARCH),
    "count_radius": (INDEX.count_radius, {"queries": DATA, "radius": 0.5}, SEARCH),
    "query_pairs": (INDEX.query_pairs, {"radius": 0.5}, SEARCH),
    "to_csr": (INDEX.query().to_csr, {}, "include_self"),
    "save": (INDEX.save, {"path": "saved"}, ""),
    "load": (nearmost.load, {"path": "saved"}, "mmap"),
    "dask": (sharded, {"data": DATA, "queries": DATA}, f"k max_distance traversal allowed {BUILD}"),
    "dask seuclidean": (sharded, {"data": DATA, "metric": "seuclidean"}, f"queries {BUILD}"),
    "spatial": (spatial.KDTree, {"data": DATA}, "leafsize copy_data boxsize"),
    "spatial query": (TREE.query, {"x": DATA}, "k p distance_upper_bound workers"),
    "query_ball_point": (TREE.query_ball_point, {"x": DATA, "r": 1}, "p workers return_length"),
    "query_ball_tree": (TREE.query_ball_tree, {"other": TREE, "r": 1}, "p"),
    "spatial pairs": (TREE.query_pairs, {"r": 1}, "p output_type"),
    "count_neighbors": (TREE.count_neighbors, {"other": TREE, "r": 1}, "p weights cumulative"),
    "matrix": (TREE.sparse_distance_matrix, {"other": TREE, "max_distance": 1}, "p output_type"),
    "BallTree": (neighbors.BallTree, {"data": DATA}, "leaf_size metric sample_weight p"),
    "tree query": (BALLS.query, {"X": DATA}, "k return_distance dualtree breadth_first"),
    "tree radius": (BALLS.query_radius, {"X": DATA, "r": 1}, "count_only return_distance"),
    "kernel_density": (BALLS.kernel_density, {"X": DATA, "h": 1}, "kernel atol rtol return_log"),
    "two_point_correlation": (BALLS.two_point_correlation, {"X": DATA, "r": 1}, ""),
    "kneighbors": (MODEL.kneighbors, {}, "n_neighbors return_distance"),
    "radius_neighbors": (MODEL.radius_neighbors, {}, "radius return_distance sort_results"),
    "radius graph": (MODEL.radius_neighbors_graph, {}, "radius mode sort_results"),
    "kneighbors_graph": (
        lambda **options: neighbors.kneighbors_graph(DATA, **options),
        {"n_neighbors": 2},
        "mode metric p metric_params include_self n_jobs",
    ),
    "fit": (
        lambda **options: (
            neighbors.RadiusNeighborsClassifier(**options).fit(DATA, [0, 1] * 6).predict(DATA)
        ),
        {"algorithm": "ball_tree"},
        "radius weights leaf_size outlier_label n_jobs",
    ),
    "KernelDensity": (
        lambda **options: neighbors.KernelDensity(**options).fit(DATA).score(DATA),
        {},
        "bandwidth algorithm kernel metric atol rtol leaf_size metric_params",
    ),
    "k weights": (weighted("KNeighborsRegressor"), {}, "weights"),
    "radius weights": (weighted("RadiusNeighborsRegressor"), {}, "weights"),
}

# Other words by which a message may refer to an argument.
SYNONYMS = {
    "queries": "query",
    "data": "points|precomputed|column",
    "x": "queries",
    "X": "points|quer(y|ies)|2D array|Sparse data",
    "r": "radius|radii",
    "h": "bandwidth",
    "bandwidth": "h",
    "boxsize": "box|box_size",
    "distance_upper_bound": "max_distance",
    "max_distance": "radius",
    "metric_params": "parameters?",
    "weights": "weight",
}


def is_raised_by_nearmost(error):
    """Whether it comes from a `raise` in the package, or is one of the core's own errors."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    in_package = Path(frame.filename).is_relative_to(Path(nearmost.__file__).parent)
    deliberate = re.search(r"raise |core\.|_plain_query", frame.line)
    return in_package and deliberate and "incompatible" not in str(error)


@pytest.mark.parametrize("call", CALLS)
def test_an_error_is_our_own_and_names_the_argument(call, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    INDEX.save("saved")
    function, good, others = CALLS[call]
    faults = []
    for argument in {*good, *others.split()}:
        for label, value in ODD_VALUES.items():
            try:
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore")
                    function(**good | {argument: value})
            except (FileNotFoundError, MemoryError):
                pass
            except Exception as error:
                words = rf"\b({argument}|{SYNONYMS.get(argument, argument)})\b"
                if not (is_raised_by_nearmost(error) and re.search(words, str(error))):
                    faults.append(f"{argument}={label}: {error!r:.150}")
    assert not faults, "\n".join(sorted(faults))
