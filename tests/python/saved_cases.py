"""Small indexes that between them hold every kind of section and every built-in embedding.

Run as a script, it writes the files of the current format version, which later builds must open.
"""

import sys
from pathlib import Path

import numpy as np
from ml_dtypes import bfloat16
from scipy import sparse

import nearmost

SAVED = Path(__file__).parents[1] / "saved"


def points(rows, columns, start=0):
    """Values in [0, 1), exact in float32, that no change to a random generator can alter."""
    steps = np.arange(start, start + rows * columns).reshape(rows, columns)
    return (steps**3 + 7 * steps + 11) % 1021 / 1024


def sparse_manhattan(a, b):
    """A callable metric of sparse rows. Saved pickles refer to it by this module and name."""
    return abs(a - b).sum()


def _case(algorithm, metric, columns=3, form=lambda values: values, **options):
    data, queries = form(points(40, columns)), form(points(6, columns, start=1000))
    return data, queries, algorithm, {"metric": metric, **options}


def _signed(values):
    return 4 * values - 3


def _with_holes(values):
    return np.where(values < 0.1, np.nan, values)


def _packed(values):
    return nearmost.PackedBits(np.packbits(values > 0.5, axis=1), values.shape[1])


def _thinned(values):
    return sparse.csr_array(values * (values > 0.6))


CASES = {
    "kd_euclidean": _case("kd_tree", "euclidean"),
    "kd_repeats": _case("kd_tree", "chebyshev", 1, np.round),
    "kd_tiny": _case("kd_tree", "euclidean", 2, lambda values: values * 1e-200),
    "kd_periodic": _case("kd_tree", "manhattan", box_size=[1, 0, 0.5]),
    "kd_periodic_signed": _case("kd_tree", "euclidean", 3, _signed, box_size=[1e17, 3, 0.7]),
    "kd_minkowski": _case("kd_tree", "minkowski", p=3, metric_params={"w": [1, 2, 0]}),
    "kd_seuclidean": _case("kd_tree", "seuclidean"),
    "kd_mahalanobis": _case("kd_tree", "mahalanobis"),
    "kd_cosine": _case("kd_tree", "cosine", 4, np.float32),
    "kd_correlation": _case("kd_tree", "correlation", 5),
    "kd_inner_product": _case("kd_tree", "inner_product"),
    "kd_great_circle": _case("kd_tree", "great_circle", 2, lambda values: 90 * values),
    "ball_sqeuclidean": _case("ball_tree", "sqeuclidean"),
    "ball_periodic": _case("ball_tree", "seuclidean", 3, _signed, box_size=[1e17, 3, 0.7]),
    "ball_haversine": _case("ball_tree", "haversine", 2),
    "ball_canberra": _case("ball_tree", "canberra"),
    "ball_jaccard": _case("ball_tree", "jaccard", 12, lambda values: values > 0.5),
    "scan_float32": _case("brute", "euclidean", 20, np.float32),
    "scan_singular": _case("brute", "mahalanobis", metric_params={"VI": np.ones((3, 3))}),
    "scan_bytes": _case("brute", "manhattan", 20, lambda values: np.uint8(256 * values)),
    "scan_nan": _case("brute", "nan_euclidean", 4, lambda v: np.where(v < 0.2, np.nan, v)),
    "sparse_cosine": _case("brute", "cosine", 20, _thinned),
    "sparse_chebyshev": _case("brute", "chebyshev", 20, _thinned),
    "precomputed": _case("brute", "precomputed", 40, np.float32),
    "precomputed_sparse": _case("brute", "precomputed", 40, _thinned),
}
IN_VERSION_1 = list(CASES)
CASES |= {
    "kd_float32": _case("kd_tree", "euclidean", 3, np.float32),
    "kd_groups": _case("kd_tree", "euclidean", groups=["a", "b", "b", "c"] * 10),
    "kd_holes": _case("kd_tree", "euclidean", 3, _with_holes, nan_policy="omit"),
    "scan_float16": _case("brute", "cosine", 20, np.float16),
    "scan_bfloat16": _case("brute", "cosine", 20, lambda values: values.astype(bfloat16)),
    "scan_int8": _case("brute", "euclidean", 20, lambda values: np.int8(200 * values - 100)),
    "scan_bits": _case("brute", "hamming", 21, _packed),
}


def build(name):
    data, _, algorithm, options = CASES[name]
    return nearmost.Index(data, algorithm=algorithm, leaf_size=4, **options)


def build_dynamic():
    index = nearmost.DynamicIndex(points(40, 3), ids=range(80, 0, -2), groups=np.arange(40) % 3)
    index.remove([80, 4])
    return index


if __name__ == "__main__":
    folder = SAVED / sys.argv[1]
    folder.mkdir(parents=True)  # never overwrites the files of a published version
    for name in CASES:
        build(name).save(folder / f"{name}.nearmost")
    build_dynamic().save(folder / "dynamic.nearmost")
