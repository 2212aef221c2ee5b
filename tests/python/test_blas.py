"""Scans call SciPy's BLAS without changing its settings, and avoid it where it could hang."""

import ctypes
import os
import subprocess
import sys

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import nearmost
from children import in_child
from nearmost import _blas
from oracle import Oracle, assert_same

# Clusters this tight defeat the quantized filters, and so reach BLAS.
MAKE_CLUSTERS = """
random = np.random.default_rng(0)
data = random.normal(size=(4, 128))[np.arange(20_000) % 4] * 1e6 + random.normal(size=(20_000, 128))
"""
GEMM = ctypes.CFUNCTYPE(None, *13 * [ctypes.POINTER(ctypes.c_int)])


def python_api(name, result, *arguments):
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


@pytest.fixture(scope="module")
def data():
    made = {"np": np}
    exec(MAKE_CLUSTERS, made)
    return made["data"][:6000]


@pytest.fixture
def calls(monkeypatch):
    """Records m n k for each call of BLAS."""
    name_of = python_api("PyCapsule_GetName", ctypes.c_char_p, ctypes.py_object)
    unwrap = python_api("PyCapsule_GetPointer", ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    wrap = python_api("PyCapsule_New", ctypes.py_object, GEMM, ctypes.c_char_p, ctypes.c_void_p)
    sizes = []

    def watched(capsule):
        gemm = GEMM(unwrap(capsule, name_of(capsule)))

        def call(*arguments):
            sizes.append(arguments[2][0] * arguments[3][0] * arguments[4][0])
            gemm(*arguments)

        return GEMM(call)

    functions = [watched(capsule) for capsule in _blas.products()]
    monkeypatch.setattr(_blas, "products", lambda: [wrap(each, None, None) for each in functions])
    return sizes


def test_a_scan_makes_small_calls_and_never_changes_the_thread_count(data, calls):
    def look(*_):
        seen.update(each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas")

    seen = set()
    with threadpool_limits(3, "blas"):
        found = nearmost.knn(data, data[:300], 3, algorithm="brute", threads=2, progress=look)
    assert seen == {3}
    assert 0 < max(calls) <= 2**18
    assert_same([part[:5] for part in found], Oracle(data, data[:5]).query(3))


def test_a_forked_child_multiplies_without_blas(data, calls):
    index = nearmost.Index(data, algorithm="brute")
    expected = index.query(data[:300], 3)
    assert calls
    calls.clear()

    def search():
        assert_same(index.query(data[:300], 3), expected)
        assert not calls

    assert in_child(search) == 0


@pytest.mark.parametrize("imports", ["nearmost", "nearmost, scipy.linalg"])
@pytest.mark.parametrize(("limit", "field"), [("RLIMIT_AS", 0), ("RLIMIT_DATA", 5)])
def test_a_scan_ends_under_a_memory_limit(limit, field, imports):
    code = f"""
import resource, numpy as np, {imports}
{MAKE_CLUSTERS}
pages = int(open("/proc/self/statm").read().split()[{field}])
resource.setrlimit(resource.{limit}, 2 * (pages * resource.getpagesize() + 60 * 2**20,))
found = nearmost.knn(data, data[:4000], 1, algorithm="brute", threads=2)
assert (found.indices.ravel() == np.arange(4000)).all()
"""
    subprocess.run([sys.executable, "-c", code], env=os.environ, check=True, timeout=120)
