"""The `features` suite: every metric, search and method, once small and once large."""

import math
from collections.abc import Iterator
from dataclasses import replace

from bench.workload import Data, Task, Workload

SMALL_ROWS, SMALL_QUERIES, SMALL_BATCHES = 1_000, 100, 32
TREE = Data("uniform", 100_000, 3, 20_000)
SCAN = Data("normal", 20_000, 64, 500)
ESTIMATOR = Data("uniform", 30_000, 3, 10_000)
SPARSE = Data("sparse", 30_000, 5_000, 500)
BITS = Data("bits", 10_000, 256, 200, "bool")
PLACES = Data("places", 100_000, 2, 5_000)

TREE_METRICS = ("euclidean", "sqeuclidean", "manhattan", "chebyshev", "seuclidean", "mahalanobis")
SCAN_METRICS = (*TREE_METRICS, "cosine", "correlation", "inner_product", "canberra")
BIT_METRICS = ("hamming", "jaccard", "dice", "rogerstanimoto", "russellrao", "sokalsneath", "yule")
SPARSE_METRICS = ("euclidean", "manhattan", "cosine", "inner_product")
GRAPH_METHODS = ("kneighbors", "kneighbors_graph", "radius_neighbors", "radius_neighbors_graph")
TREE_METHODS = ("query", "query_radius", "kernel_density", "two_point_correlation")

# The first method of each class also checks the row that times its construction.
NEIGHBORS_METHODS = {
    "NearestNeighbors": GRAPH_METHODS,
    "KNeighborsClassifier": ("predict", "predict_proba", "score"),
    "KNeighborsRegressor": ("predict", "score"),
    "RadiusNeighborsClassifier": ("predict", "predict_proba", "score"),
    "RadiusNeighborsRegressor": ("predict", "score"),
    "KNeighborsTransformer": ("transform", "fit_transform"),
    "RadiusNeighborsTransformer": ("transform", "fit_transform"),
    "LocalOutlierFactor": ("score_samples", "decision_function", "predict", "fit_predict"),
    "KernelDensity": ("score_samples", "score"),
    "KDTree": TREE_METHODS,
    "BallTree": TREE_METHODS,
}
SPATIAL_METHODS: dict[str, tuple[str, ...]] = {
    "KDTree": (
        "query",
        "query_ball_point",
        "query_ball_tree",
        "query_pairs",
        "count_neighbors",
        "sparse_distance_matrix",
    )
}


def _radius(data: Data) -> float:
    """Holds about 30 rows of a uniform 3-D cube."""
    return round(math.cbrt(30 / data.rows / (4 / 3 * math.pi)), 3)


def _metrics() -> Iterator[Workload]:
    for kind, data in ("tree", TREE), ("scan", SCAN):
        for metric in TREE_METRICS if kind == "tree" else SCAN_METRICS:
            # Peers take a matrix product for each pair, or fall back on a scan.
            slow = metric == "mahalanobis" or (metric, kind) == ("sqeuclidean", "tree")
            sized = replace(data, queries=data.queries // 10) if slow else data
            yield Workload(f"{kind}-{metric}", sized, metric=metric)
        fewer = replace(data, queries=data.queries // 5)
        yield Workload(f"{kind}-minkowski-3", fewer, metric="minkowski", p=3)
        yield Workload(f"{kind}-weighted", fewer, metric="minkowski", p=2, weighted=True)
    yield Workload("scan-minkowski-0.5", replace(SCAN, queries=100), metric="minkowski", p=0.5)
    # Libraries define this one differently for negative values.
    yield Workload("scan-braycurtis", replace(SCAN, source="uniform"), metric="braycurtis")
    yield Workload("scan-nan_euclidean", replace(SCAN, source="gaps"), metric="nan_euclidean")
    yield Workload("scan-bytes", replace(SCAN, source="bytes", dtype="uint8"))
    yield Workload("haversine", replace(PLACES, source="places_radians"), metric="haversine")
    yield Workload("great_circle", PLACES, metric="great_circle")
    yield from (Workload(f"bits-{metric}", BITS, metric=metric) for metric in BIT_METRICS)
    yield from (Workload(f"sparse-{metric}", SPARSE, metric=metric) for metric in SPARSE_METRICS)
    yield Workload("precomputed", Data("uniform", 4_000, 4_000, 2_000), metric="precomputed")
    yield Workload("precomputed-graph", Data("graph", 30_000, 30_000, 10_000), metric="precomputed")
    yield Workload("callable", Data("normal", 2_000, 20, 100), metric="callable")


def _searches() -> Iterator[Workload]:
    for algorithm in "kd_tree", "ball_tree":
        for traversal in "depth_first", "best_first", "dual_tree":
            name = f"{algorithm}-{traversal}"
            yield Workload(name, TREE, "query", algorithm=algorithm, traversal=traversal)
    # Among normal points in 64 columns, a radius of 8.5 holds about one row in 300.
    for kind, data, radius in ("tree", TREE, _radius(TREE)), ("scan", SCAN, 8.5):
        alone = replace(data, queries=0)
        yield Workload(f"{kind}-radius", data, task="radius", radius=radius)
        yield Workload(f"{kind}-count", data, task="count", radius=radius)
        yield Workload(f"{kind}-self-search", alone)
        yield Workload(f"{kind}-allowed-1%", data, "query", allowed=0.01, k=5)
        yield Workload(f"{kind}-allowed-99%", data, "query", allowed=0.99, k=5)
        pairs = Workload(f"{kind}-pairs", alone, task="pairs", radius=radius)
        bounded = Workload(f"{kind}-max_distance", data, radius=radius / 2)
        if kind == "scan":
            bounded = replace(bounded, radius=radius, peers=("faiss", "sklearn"))
            pairs = replace(pairs, peers=("faiss", "sklearn"))
        yield from (pairs, bounded)
    yield Workload("scan-wide-radius", SCAN, task="radius", radius=10.5)  # A fifth of the rows.
    yield Workload("tree-repeated-rows", replace(TREE, source="duplicates", queries=0))
    yield Workload("box_size", TREE, box_size=1.0)
    yield Workload("box_size-radius", TREE, task="radius", radius=_radius(TREE), box_size=1.0)


def _mirror(task: Task, call: str) -> Workload:
    data = ESTIMATOR
    if "density" in call.lower():  # Every pair contributes to an exact density.
        data = replace(data, rows=10_000, queries=1_000)
    if "." not in call or ".fit_" in call or call.endswith("query_pairs"):
        data = replace(data, queries=0)
    name = f"{task}.{call}"
    return Workload(name, data, "query", task=task, call=call, radius=_radius(data))


def _mirrors(task: Task, methods_by_class: dict[str, tuple[str, ...]]) -> Iterator[Workload]:
    for class_name, methods in methods_by_class.items():
        workloads = [_mirror(task, f"{class_name}.{method}") for method in methods]
        yield replace(workloads[0], name=f"{task}.{class_name}.build", phase="build")
        yield from workloads


def _small(workload: Workload) -> Workload:
    data = workload.data
    queries = min(data.queries, SMALL_QUERIES)
    columns = SMALL_ROWS if workload.metric == "precomputed" else data.columns
    batches = 1 if workload.metric == "callable" else SMALL_BATCHES
    small = replace(data, rows=SMALL_ROWS, columns=columns, queries=queries, batches=batches)
    radius = workload.radius
    if radius is not None and data.columns == 3:
        radius = round(radius * math.cbrt(data.rows / SMALL_ROWS), 3)
    return replace(workload, name=f"{workload.name}-small", data=small, radius=radius, goal=1)


def _large(workload: Workload) -> Workload:
    goal = 1 if workload.metric in ("callable", "precomputed") else 2
    return replace(workload, name=f"{workload.name}-large", goal=goal)


FEATURES = [
    resize(workload)
    for workload in (
        *_metrics(),
        *_searches(),
        *_mirrors("neighbors", NEIGHBORS_METHODS),
        _mirror("neighbors", "kneighbors_graph"),
        _mirror("neighbors", "radius_neighbors_graph"),
        *_mirrors("spatial", SPATIAL_METHODS),
    )
    for resize in (_small, _large)
]
