"""Follows the conventions of scikit-learn for threads, input, error messages and results."""

from __future__ import annotations

import os
import sys
import threading
from contextlib import contextmanager
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from nearmost._arguments import MAX_THREADS
from nearmost._arrays import as_numbers
from nearmost._frames import is_arrow_table, refuse_dates, with_missing_categories_kept
from nearmost._integers import has_large_values
from nearmost._sparse import is_sparse

if TYPE_CHECKING:
    from collections.abc import Iterator

    from numpy.typing import NDArray

    from nearmost import Index
    from nearmost._arrays import Ints


def threads_for(n_jobs: int | None = None) -> int | None:
    """Converts `n_jobs` to `threads`. In a joblib worker, None means its share of the CPUs."""
    if n_jobs is None and "joblib" in sys.modules:
        backend, n_jobs = sys.modules["joblib"].parallel.get_active_backend()
        if backend.nesting_level:
            # Only joblib's default backend gives each worker a process and a limit of its own.
            limited = "OMP_NUM_THREADS" in os.environ
            return None if limited and threading.current_thread() is threading.main_thread() else 1
    if n_jobs is None or n_jobs == -1:
        return None
    count = int(n_jobs if n_jobs > 0 else sys.modules["joblib"].cpu_count() + 1 + n_jobs)
    return min(max(count, 1), MAX_THREADS)


def before_validation(X: Any) -> Any:
    """Checks an Arrow table, in which scikit-learn would lose a null or fail to name a date."""
    if not is_arrow_table(X):
        return X
    refuse_dates(X, "points X")
    return with_missing_categories_kept(X)


def with_integers_rounded(X: Any) -> Any:
    """Rounds large integers to float64, as scikit-learn does, where an `Index` would refuse them.

    X is a CSR matrix or anything dense. A dense result is an array without column names.
    """
    values = X.data if is_sparse(X) else as_numbers(X, "points X")
    if values.dtype.kind in "iu" and has_large_values(values):
        values = values.astype(np.float64)
        return type(X)((values, X.indices, X.indptr), X.shape) if is_sparse(X) else values
    return X if is_sparse(X) else values


@contextmanager
def sklearn_error_messages() -> Iterator[None]:
    """Starts an error about NaN or infinity with scikit-learn's words, which programs match on."""
    try:
        yield
    except ValueError as error:
        for value in ("NaN", "infinity"):
            if str(error).startswith(f"found {value}"):
                raise ValueError(f"Input X contains {value}: {error}") from None
        raise


def split_by_query(values: NDArray[Any], offsets: Ints) -> NDArray[np.object_]:
    """Splits the flat result of a radius search into an object array with one array a query."""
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
