"""Watches a scan's calls of BLAS. It needs a process in which no scan has found BLAS yet."""

import ctypes

import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

import nearmost
from children import IS_WINDOWS, in_child
from nearmost import _blas
from oracle import Oracle, assert_same

GEMM = ctypes.CFUNCTYPE(None, *13 * [ctypes.POINTER(ctypes.c_int)])
sizes, thread_counts = [], set()


def python_api(name, result, *arguments):
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


name_of = python_api("PyCapsule_GetName", ctypes.c_char_p, ctypes.py_object)
unwrap = python_api("PyCapsule_GetPointer", ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
wrap = python_api("PyCapsule_New", ctypes.py_object, GEMM, ctypes.c_char_p, ctypes.c_void_p)


def watched(capsule):
    gemm = GEMM(unwrap(capsule, name_of(capsule)))

    def call(*arguments):
        sizes.append(arguments[2][0] * arguments[3][0] * arguments[4][0])
        gemm(*arguments)

    return GEMM(call)


def count_threads(*_):
    pools = threadpool_info()
    thread_counts.update(pool["num_threads"] for pool in pools if pool["user_api"] == "blas")


def search(threads):
    sizes.clear()
    found = index.query(data[:300], 3, threads=threads, progress=count_threads)
    assert_same([part[:3] for part in found], Oracle(data, data[:3]).query(3))


def search_without_blas():
    search(2)
    assert not sizes


if __name__ == "__main__":
    functions = [watched(capsule) for capsule in _blas.products()]
    _blas.products = lambda: [wrap(function, None, None) for function in functions]
    # These rows are too long for the quantized filters.
    data = np.random.default_rng(0).random((300, 17_000))
    index = nearmost.Index(data, algorithm="brute")
    with threadpool_limits(3, "blas"):
        for threads in 1, 2:
            search(threads)
            assert 0 < max(sizes) <= 2**18
    assert thread_counts == {3}
    assert IS_WINDOWS or in_child(search_without_blas) == 0
