"""Every fixed workload, by suite. A goal is the fastest peer's time divided by ours."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from bench.features import FEATURES
from bench.workload import Data, Phase, Workload

SINGLE: Phase = "one query a call"
CUBE = Data("uniform", 1_000_000, 3, 500_000)
NOISE = Data("normal", 100_000, 128, 4_000, "float32")
SENTENCES = Data("sentences", 20_000, 384, 2_000, "float32")
QUICK_CUBE = Data("uniform", 100_000, 3, 20_000)
QUICK_NOISE = Data("normal", 20_000, 64, 300)
HARD = Data("normal", 50_000, 128, 1_000)
LIDAR_MAP = Data("lidar", 960_000, 3, 96_000, "float32")  # 30 sweeps, and the next three.
TREES = [
    Workload("build", replace(CUBE, queries=2_000), "build", 3),
    Workload("query-k1", CUBE, "query", 4, k=1),
    Workload("query-k10", CUBE, "query", 4),
    Workload("places", Data("places", 134_000, 2, 100_000), "query", 2),
    Workload("8-columns", Data("uniform", 200_000, 8, 20_000), "query", 2.5),
    Workload("one-query", replace(CUBE, queries=2_000), SINGLE, 3),
]

# fmt: off
SUITES: dict[str, list[Workload]] = {
    "trees": TREES,
    "scans": [
        Workload("16-float32", replace(NOISE, columns=16), goal=2.5),
        Workload("128-float32", NOISE, goal=2),
        Workload("128-float64", replace(NOISE, dtype="float64"), goal=2.5),
        Workload("fashion-mnist", Data("fashion_mnist", 60_000, 784, 10_000, "float32"), goal=5),
        Workload("one-query", replace(NOISE, queries=50), SINGLE, 3),
    ],
    "other": [
        Workload("radius", Data("uniform", 500_000, 3, 100_000), "query", 4, "radius",
                 radius=0.025),
        Workload("haversine", Data("places_radians", 214_000, 2, 20_000), goal=2,
                 metric="haversine"),
        Workload("manhattan", Data("normal", 50_000, 64, 1_000), goal=3, metric="manhattan"),
        Workload("cosine", Data("normal", 50_000, 384, 2_000, "float32"), goal=2, metric="cosine"),
        Workload("jaccard", Data("bits", 20_000, 1024, 200, "bool"), goal=2, metric="jaccard"),
        Workload("sparse-cosine", Data("place_names", 150_000, 0, 5_000), goal=2, metric="cosine"),
        Workload("classifier", Data("normal", 100_000, 4, 100_000), goal=3, task="neighbors",
                 call="KNeighborsClassifier.predict"),
    ],
    # nanoflann 1.4 builds on one thread, so nearmost does too.
    "cpp": [
        replace(each, cpp=True, peers=("nanoflann",), threads=1 if each.phase == "build" else None)
        for each in TREES
    ],
    "lidar": [
        Workload("map-k1", LIDAR_MAP, "query", 2.5, k=1),
        Workload("map-k5", LIDAR_MAP, "query", 2.5, k=5),
        Workload("next-sweep", replace(LIDAR_MAP, rows=32_000, queries=32_000), goal=2.5, k=1),
        Workload("small", Data("uniform", 1_100, 2, 250, "float32", batches=32), goal=1.5, k=2),
        Workload("depth-image", Data("depth_images", 307_200, 3, 307_200, "float32"), goal=1, k=1),
        Workload("swath-to-grid", Data("swath", 400_000, 2, 250_000, "float32", "grid"), goal=1,
                 k=1, radius=0.002),
        Workload("swath-unlimited", Data("swath", 400_000, 2, 40_000, "float32", "grid"), goal=1,
                 k=1),
        Workload("palette", Data("bytes", 256, 3, 270_000, "float32"), goal=1, k=1),
        Workload("photo-colours", Data("photo_colours", 270_000, 3, 100_000, "float32"), goal=1,
                 k=1),
        Workload("sorted-values", Data("sorted", 500_000, 1, 200_000, "float32", "ordered"),
                 goal=1, k=1),
    ],
    "features": FEATURES,
    "embeddings": [
        Workload("euclidean", SENTENCES, goal=2),
        Workload("cosine", SENTENCES, goal=2, metric="cosine"),
        Workload("inner-product-k100", SENTENCES, goal=2, metric="inner_product", k=100),
        Workload("self-search", replace(SENTENCES, rows=10_000, queries=0), goal=2,
                 metric="cosine"),
        Workload("one-query", replace(SENTENCES, queries=50), SINGLE, 2, metric="cosine"),
    ],
    # scikit-learn's scan is the plain one: float64 gemm in tiles, and a heap for each query.
    "hard": [
        Workload(name, data, goal=1 / 1.5, algorithm="brute", peers=("sklearn:brute",))
        for name, data in {
            "outliers": replace(HARD, source="outliers"),
            "heavy-tails": replace(HARD, source="heavy_tails"),
            "skewed-columns": replace(HARD, source="skewed"),
            "one-wide-column": replace(HARD, source="wide_column"),
            "large-offset": replace(HARD, source="offset"),
            "tight-clusters": replace(HARD, source="clustered"),
            "tied-distances": replace(HARD, source="gridded"),
            "repeated-rows": replace(HARD, source="duplicates"),
            "far-queries": replace(HARD, query_source="far"),
        }.items()
    ],
    "scaling": [
        Workload(f"1e{power}-rows", Data("uniform", 10**power, 3, 100_000), "query", 2,
                 peers=("flannrust", "pykdtree", "intelex"))
        for power in range(4, 8)
    ],
    "auto": [
        Workload(f"{source}-{columns}", Data(source, 50_000 if columns < 100 else 10_000, columns,
                 2_000), goal=1 / 1.25, peers=("nearmost:brute", "nearmost:kd_tree"))
        for source in ("uniform", "surface", "manifold")
        for columns in (2, 4, 6, 8, 11, 14, 20, 30, 100, 1_000)
    ],
    # Tens of milliseconds each, so that a comparison can afford many rounds.
    "quick": [replace(workload, peers=()) for workload in [
        Workload("tree-build", replace(QUICK_CUBE, rows=300_000), "build"),
        Workload("tree-k1", replace(QUICK_CUBE, queries=100_000), "query", k=1),
        Workload("tree-k10", QUICK_CUBE, "query"),
        Workload("tree-k200", replace(QUICK_CUBE, queries=2_000), "query", k=200),
        Workload("tree-8-columns", Data("uniform", 50_000, 8, 2_000), "query"),
        Workload("tree-duplicates", replace(QUICK_CUBE, source="duplicates"), "query"),
        Workload("tree-self-search", Data("clustered", 30_000, 3, 0)),
        Workload("tree-one-query", replace(QUICK_CUBE, queries=2_000), SINGLE),
        Workload("tree-radius", QUICK_CUBE, "query", task="radius", radius=0.03),
        Workload("ball-tree", replace(QUICK_CUBE, queries=5_000), "query", algorithm="ball_tree"),
        Workload("auto-surface", Data("surface", 30_000, 30, 3_000)),
        Workload("scan-float32", replace(QUICK_NOISE, columns=128, dtype="float32")),
        Workload("scan-float64", QUICK_NOISE),
        Workload("scan-manifold", Data("manifold", 10_000, 384, 300), algorithm="brute"),
        Workload("scan-outliers", replace(QUICK_NOISE, source="outliers")),
        Workload("scan-one-query", replace(QUICK_NOISE, queries=50), SINGLE),
        Workload("cosine", QUICK_NOISE, metric="cosine"),
        Workload("manhattan", replace(QUICK_NOISE, queries=100), metric="manhattan"),
        Workload("jaccard", Data("bits", 10_000, 512, 200, "bool"), metric="jaccard"),
        Workload("sparse-cosine", Data("sparse", 30_000, 5_000, 500), metric="cosine"),
    ]],
}
# fmt: on

HEADLINE_SUITES = ("trees", "scans", "other")


def file_workload(rows_file: Path, queries_file: Path | None, k: int, metric: str) -> Workload:
    """A search over the user's own .npy files; a self-search when there are no queries."""
    files = [file.resolve() for file in (rows_file, queries_file) if file is not None]
    rows, *queries = arrays = [np.load(file, mmap_mode="r") for file in files]
    for file, array in zip(files, arrays, strict=True):
        if not isinstance(array, np.ndarray) or array.ndim != 2 or not array.size:
            raise ValueError(f"{file} must hold one 2-D array, with a row for each point")
    count = len(queries[0]) if queries else 0
    paths = tuple(map(str, files))
    data = Data("files", rows.shape[0], rows.shape[1], count, rows.dtype.name, files=paths)
    return Workload(rows_file.stem, data, k=k, metric=metric, suite="files")
