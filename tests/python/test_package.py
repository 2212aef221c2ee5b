"""Importing the package, its SIMD levels, and the BLAS that it borrows."""

import os
import subprocess
import sys

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import nearmost
from nearmost import _blas, _simd
from oracle import Oracle, assert_same


def run(code, **environment):
    return subprocess.run(
        [sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True
    )


def test_a_small_search_imports_numpy_alone():
    code = "import sys, nearmost; nearmost.knn([[0], [1]]); print(*sys.modules)"
    modules = set(run(code).stdout.split())
    assert "numpy" in modules
    assert not modules & {"scipy", "sklearn", "dask", "tqdm", "threadpoolctl"}
    assert {name for name in modules if "nearmost._core_" in name} == {
        f"nearmost._core_{_simd.LEVEL}"
    }


def test_an_unknown_simd_level_is_refused():
    error = run("import nearmost", NEARMOST_SIMD="mmx").stderr
    assert f"NEARMOST_SIMD is 'mmx', but this processor runs only: {_simd.SUPPORTED[0]}" in error


def test_show_config(capsys):
    nearmost.show_config()
    shown = dict(line.split(": ") for line in capsys.readouterr().out.splitlines())
    assert list(shown) == ["version", "simd", "blas", "threads"]
    assert (shown["version"], shown["simd"]) == (nearmost.__version__, _simd.LEVEL)


def blas_threads():
    return {info["num_threads"] for info in threadpool_info() if info["user_api"] == "blas"}


@pytest.mark.parametrize("interrupted", [False, True])
def test_a_large_scan_borrows_one_blas_thread_and_gives_it_back(interrupted, monkeypatch):
    assert _blas.products() is not None
    # Too wide for the integer screens.
    data = np.random.default_rng(3).random((120, 17000))
    index, give_back, during = nearmost.Index(data, algorithm="brute"), _blas.give_back, []

    def watch(borrower):
        during.append(blas_threads())
        if interrupted and len(during) == 1:
            raise KeyboardInterrupt
        give_back(borrower)

    monkeypatch.setattr(_blas, "give_back", watch)
    _blas._libraries.cache_clear()
    with threadpool_limits(2, "blas"):
        if interrupted:
            with pytest.raises(KeyboardInterrupt):
                index.query(data, 2)
                blas_threads()
        else:
            found = index.query(data, 2)
            assert_same([part[:2] for part in found], Oracle(data, data[:2]).query(2))
        assert (during[0], blas_threads()) == ({1}, {2})
