"""Imports the named libraries in order, and has them take turns at one search."""

import importlib
import sys

import numpy as np
from threadpoolctl import threadpool_info

from children import IS_WINDOWS, in_child

DATA = np.random.default_rng(0).normal(size=(4000, 48)).astype(np.float32)
QUERIES = DATA[:500] + np.float32(0.01)


def nearest(name):
    library = importlib.import_module(name)
    if name == "nearmost":
        return library.knn(DATA, QUERIES, threads=2).indices
    if name == "faiss":
        return library.knn(QUERIES, DATA, 1)[1]
    if name == "torch":
        return library.cdist(library.tensor(QUERIES), library.tensor(DATA)).argmin(1).numpy()
    return importlib.import_module("sklearn.metrics").pairwise_distances_argmin(QUERIES, DATA)


def check(name):
    np.testing.assert_array_equal(nearest(name).ravel(), np.arange(len(QUERIES)))


if __name__ == "__main__":
    for name in 2 * sys.argv[1:]:
        check(name)
    pools = threadpool_info()
    assert IS_WINDOWS or in_child(lambda: check("nearmost")) == 0
    for name in sys.argv[1:]:
        check(name)
    assert threadpool_info() == pools
