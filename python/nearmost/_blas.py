"""Lends SciPy's BLAS to the core, held to one thread because the core brings its own threads.

The limit is process-wide, so the first borrower sets it and the last one lifts it.
"""

import functools
import os
import sys
import threading
from typing import Any

# The core multiplies with Eigen until it has spent about as long as importing SciPy takes.
_WORTH_IMPORTING = 2e10

_lock = threading.RLock()
_operations = 0.0
_borrowers: set[int] = set()
_threads_before: dict[Any, int] = {}


@functools.cache
def products() -> tuple[object, object] | None:
    """The capsules of sgemm and dgemm, unless they take 64-bit integers."""
    from scipy.linalg import cython_blas

    capsules = vars(cython_blas)["__pyx_capi__"]
    if '"void (char *, char *, int *, int *, int *,' not in repr(capsules["dgemm"]):
        return None
    return capsules["sgemm"], capsules["dgemm"]


def borrow(borrower: int, operations: float) -> tuple[object, object] | None:
    """The products, if this much work is worth loading them for. Follow it with `give_back`."""
    global _operations
    _operations += operations
    if _operations < _WORTH_IMPORTING and "scipy.linalg" not in sys.modules:
        return None
    capsules, libraries = products(), _libraries()
    with _lock:
        _borrowers.add(borrower)
        for library in libraries:
            _threads_before.setdefault(library, library.num_threads)
            _set_threads(library, 1)
    return capsules


def give_back(borrower: int) -> None:
    """May be repeated, as after an interrupt."""
    with _lock:
        _borrowers.discard(borrower)
        if not _borrowers:
            _lift_limit()


@functools.cache
def _libraries() -> list[Any]:
    """Sees only what is already loaded."""
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


def _set_threads(library: Any, threads: int) -> None:
    """For OpenBLAS, threadpoolctl 3.8's public method obeys only the first thread to call it."""
    getattr(library, "_real_set_num_threads", library.set_num_threads)(threads)


def _lift_limit() -> None:
    for library, threads in _threads_before.items():
        _set_threads(library, threads)
    _threads_before.clear()


def _forget_borrowers() -> None:
    """A forked child has none of the threads that were searching."""
    _borrowers.clear()
    _lift_limit()
    _lock.release()


# OpenBLAS stops its threads for a fork, and must not be starting them meanwhile.
os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_forget_borrowers
)
