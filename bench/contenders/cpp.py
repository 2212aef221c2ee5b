"""The C++ contenders of bench/cpp, compiled on first need and called through ctypes."""

import ctypes
import subprocess
import weakref
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from bench.cache import CHECKOUT
from bench.contenders.job import Job
from bench.workload import Workload

BUILD = CHECKOUT / "build" / "bench"


def compile_target(target: str) -> Path:
    """Bring a target of bench/cpp up to date, and return the directory that holds it."""
    for arguments in ["-S", "bench/cpp", "-B", str(BUILD)], ["--build", str(BUILD), "-t", target]:
        subprocess.run(["cmake", *arguments], cwd=CHECKOUT, check=True, stdout=subprocess.DEVNULL)
    return BUILD


@cache
def library(name: str) -> ctypes.CDLL:
    file = compile_target("all") / f"{name}.so"
    if not file.exists():
        raise ImportError(f"CMake did not find {name}")
    loaded = ctypes.CDLL(str(file))
    array, size = np.ctypeslib.ndpointer(flags="C"), ctypes.c_size_t
    loaded.version.restype = ctypes.c_char_p
    loaded.build.argtypes, loaded.build.restype = (array, size, size), ctypes.c_void_p
    loaded.destroy.argtypes = (ctypes.c_void_p,)
    loaded.search.argtypes = ctypes.c_void_p, array, size, size, ctypes.c_bool, array, array
    return loaded


def job(name: str, workload: Workload) -> Job:
    loaded, k = library(name), workload.k
    one_by_one = workload.phase == "one query a call"

    def build(rows: Any) -> ctypes.c_void_p:
        tree = ctypes.c_void_p(loaded.build(rows, *rows.shape))
        weakref.finalize(tree, loaded.destroy, tree.value)
        return tree

    def search(tree: ctypes.c_void_p, queries: Any) -> SimpleNamespace:
        distances, indices = np.empty((len(queries), k)), np.empty((len(queries), k), np.int64)
        loaded.search(tree, queries, len(queries), k, one_by_one, distances, indices)
        return SimpleNamespace(distances=distances, indices=indices)

    return Job(build, search)
