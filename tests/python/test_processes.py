"""Forks, Python threads, thread counts, and other libraries in the same process."""

import copy
import ctypes.util
import importlib.util
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import pytest
import scipy.linalg  # noqa: F401 - with it loaded, scans use its BLAS at once
from scipy import sparse
from threadpoolctl import threadpool_info, threadpool_limits

import nearmost
from children import in_child, linux_only, posix_only
from oracle import assert_same

RANDOM = np.random.default_rng(0)
LOW = RANDOM.random((5000, 3))
# Clusters this tight defeat the integer filters, and so reach BLAS.
CLUSTERS = RANDOM.normal(size=(4, 64))[np.arange(6000) % 4] * 1e6 + RANDOM.normal(size=(6000, 64))
KINDS = {
    "kd_tree": (LOW, {"algorithm": "kd_tree"}),
    "ball_tree": (LOW, {"algorithm": "ball_tree"}),
    "scan": (RANDOM.normal(size=(5000, 32)), {"algorithm": "brute"}),
    "gemm": (CLUSTERS, {"algorithm": "brute"}),
    "sparse": (sparse.csr_array(RANDOM.random((2000, 200)) > 0.95) * 1.0, {"metric": "cosine"}),
}


@pytest.fixture(params=KINDS)
def subject(request):
    data, options = KINDS[request.param]
    index, queries = nearmost.Index(data, threads=2, **options), data[:400]
    return index, queries, index.query(queries, 5, threads=1)


@posix_only
def test_a_search_works_before_in_and_after_a_fork(subject):
    index, queries, expected = subject

    def search():
        assert_same(index.query(queries, 5, threads=2), expected)

    def search_and_fork():
        search()
        assert in_child(search) == 0

    search()
    assert in_child(search_and_fork) == 0
    search()


@posix_only
def test_a_fork_while_another_thread_searches(subject):
    index, queries, expected = subject
    stop = threading.Event()

    def search():
        assert_same(copy.deepcopy(index).query(queries, 5, threads=2), expected)

    def keep_searching():
        while not stop.is_set():
            search()

    with ThreadPoolExecutor(1) as pool:
        searching = pool.submit(keep_searching)
        codes = [in_child(search) for _ in range(3)]
        stop.set()
        searching.result()
    assert codes == [0, 0, 0]


def test_python_threads_share_an_index_and_leave_blas_as_it_was(subject):
    index, queries, expected = subject
    shared = copy.deepcopy(index)  # so that the threads race to prepare it
    with threadpool_limits(3, "blas"), ThreadPoolExecutor(4) as pool:
        for found in pool.map(lambda i: shared.query(queries, 5, threads=1 + i % 2), range(8)):
            assert_same(found, expected)
        counts = {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}
    assert counts == {3}


def test_joblib_workers_search_a_mapped_index():
    index = nearmost.Index(LOW)
    search = joblib.delayed(nearmost.Index.query)
    for found in joblib.Parallel(2, max_nbytes=1000)(search(index, LOW[:9]) for _ in range(2)):
        assert_same(found, index.query(LOW[:9]))


def run(code, **environment):
    command = [sys.executable, "-c", code]
    environment = {**os.environ, **environment}
    return subprocess.check_output(command, env=environment, text=True, timeout=300)


SHOW_THREADS = "print(nearmost.config()['threads'])"
PIN = {
    "linux": "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])",
    "win32": "from ctypes import *; windll.kernel32.SetProcessAffinityMask(c_void_p(-1), 1)",
}


@pytest.mark.skipif(sys.platform not in PIN, reason="this system has no affinity masks")
def test_default_threads_follow_affinity():
    assert (
        run(f"import nearmost; {PIN[sys.platform]}; {SHOW_THREADS}", OMP_NUM_THREADS="8") == "1\n"
    )


def test_default_threads_follow_the_environment():
    assert run(f"import nearmost; {SHOW_THREADS}", OMP_NUM_THREADS="1") == "1\n"


def test_the_interpreter_exits_while_a_daemon_thread_searches():
    assert "done" in run("""
import threading, numpy, nearmost
index = nearmost.Index(numpy.random.default_rng(0).random((2000, 3)))
searched = threading.Event()
def keep_searching():
    while True:
        index.query(k=5, progress=lambda done, total: searched.set())
for _ in range(3):
    threading.Thread(target=keep_searching, daemon=True).start()
searched.wait()
print("done")
""")


@pytest.mark.parametrize("imported", ["before", "in the child"])
@linux_only
def test_a_child_searches_after_another_library_used_the_same_openmp(imported):
    if ctypes.util.find_library("gomp") is None:
        pytest.skip("GCC's OpenMP is not installed")
    assert "found" in run(f"""
import ctypes, os, signal, numpy
{"import nearmost" if imported == "before" else ""}
ctypes.CDLL("libgomp.so.1").GOMP_parallel(ctypes.CDLL(None).getpid, None, 2, 0)
if os.fork() == 0:
    signal.alarm(60)
    import nearmost
    nearmost.knn(numpy.random.default_rng(0).random((20000, 3)), threads=2)
    print("found")
else:
    os.wait()
""")


@pytest.mark.parametrize("first", ["nearmost", "the peer"])
@pytest.mark.parametrize("peer", ["sklearn", "faiss", "torch"])
def test_beside_another_openmp_library(peer, first):
    if importlib.util.find_spec(peer) is None:
        pytest.skip(f"{peer} is not installed")
    order = ["nearmost", peer] if first == "nearmost" else [peer, "nearmost"]
    subprocess.run([sys.executable, Path(__file__).with_name("beside.py"), *order], check=True)
