"""The habits of scikit-learn that the trees and the estimators share."""

from __future__ import annotations

import os
import sys
import threading
from contextlib import contextmanager
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from collections.abc import Iterator

    from numpy.typing import NDArray

    from nearmost import Index
    from nearmost._arrays import Ints


def threads_for(n_jobs: int | None = None) -> int | None:
    """The `threads` of a search. Inside a joblib worker, None is that worker's share."""
    if n_jobs is None and "joblib" in sys.modules:
        backend, n_jobs = sys.modules["joblib"].parallel.get_active_backend()
        if backend.nesting_level:
            # Only joblib's default backend gives each worker a process and a limit of its own.
            limited = "OMP_NUM_THREADS" in os.environ
            return None if limited and threading.current_thread() is threading.main_thread() else 1
    if n_jobs is None or n_jobs == -1:
        return None
    return n_jobs if n_jobs > 0 else max(sys.modules["joblib"].cpu_count() + 1 + n_jobs, 1)


@contextmanager
def familiar_errors() -> Iterator[None]:
    """Begins the core's report of a bad value with the phrase that callers match on."""
    try:
        yield
    except ValueError as error:
        for value in ("NaN", "infinity"):
            if str(error).startswith(f"found {value}"):
                raise ValueError(f"Input X contains {value}: {error}") from None
        raise


def ragged(values: NDArray[Any], offsets: Ints) -> NDArray[np.object_]:
    """An array of each query's own array."""
    parts = [values[begin:end] for begin, end in pairwise(offsets.tolist())]
    return np.fromiter(parts, object, len(parts))


def rows_of(index: Index) -> Any:
    """A copy of the indexed rows, as an array or a sparse matrix."""
    rows = index._core.rows()
    if not isinstance(rows, tuple):
        return rows
    from scipy.sparse import csr_array

    values, offsets, indices, _ = rows
    return csr_array((values, indices, offsets), shape=index.shape)
