"""Converts SciPy's sparse matrices and arrays into the compressed rows that the core reads."""

from __future__ import annotations

import copy
import sys
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from nearmost import _core
from nearmost._arrays import as_contiguous, as_floats, as_numbers
from nearmost._integers import first_inexact, inexact_error

if TYPE_CHECKING:
    from nearmost._arrays import Floats, Ints


class SparseRows(NamedTuple):
    """Compressed sparse rows, in each of which the column numbers ascend."""

    values: Floats
    offsets: Ints
    indices: Ints
    columns: int

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.offsets) - 1, self.columns


def is_sparse(table: object) -> bool:
    # SciPy is slow to import, and nobody can hold a sparse matrix before it has been imported.
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and sparse.issparse(table)


def as_sparse_rows(matrix: Any, name: str, boolean: bool, threads: int = 1) -> SparseRows:
    """Sums repeated entries and sorts each row, without changing `matrix`.

    `boolean` says that the metric reads only whether a value is zero.
    """
    as_numbers(np.empty(0, matrix.dtype), name)
    try:
        csr = _with_supported_dtype(matrix).tocsr()
        if not csr.has_canonical_format:
            if (rows := _sorted_copy(csr, threads)) is not None:
                return rows
            # Repeated entries add up in the matrix's own dtype, as they do in `toarray`.
            csr = csr.copy()
            csr.sum_duplicates()
    except (TypeError, ValueError) as error:
        raise ValueError(f"cannot read the sparse {name}: {error}") from error
    if not boolean and (at := first_inexact(csr.data[: csr.nnz])) is not None:
        row = int(np.searchsorted(csr.indptr, at, "right")) - 1
        raise inexact_error(row, csr.indices[at], csr.data[at], name)
    # A long double that is not zero can round to zero.
    values = np.sign(csr.data) if boolean and csr.data.itemsize > 8 else csr.data
    offsets, indices = as_contiguous(csr.indptr, np.int64), as_contiguous(csr.indices, np.int64)
    return SparseRows(as_floats(values, name), offsets, indices, csr.shape[1])


def shared_bytes(rows: SparseRows, matrix: Any) -> int:
    """How much of `rows` is still the memory of the matrix that they were made from."""
    if matrix.format != "csr":
        return 0
    pairs = zip(rows[:3], (matrix.data, matrix.indptr, matrix.indices), strict=True)
    return sum(ours.nbytes for ours, theirs in pairs if np.may_share_memory(ours, theirs))


def _with_supported_dtype(matrix: Any) -> Any:
    """SciPy can hold float16 and byte-swapped values, but cannot convert or sum them."""
    dtype = np.dtype("f" if matrix.dtype.char == "e" else matrix.dtype.char)
    if dtype == matrix.dtype or matrix.format in ("dok", "lil"):
        return matrix
    converted = copy.copy(matrix)
    converted.data = matrix.data.astype(dtype)
    return converted


def _sorted_copy(csr: Any, threads: int) -> SparseRows | None:
    """Sorts each row on several threads. Gives None if an entry is repeated or needs checking."""
    if csr.data.itemsize > 8 or first_inexact(csr.data) is not None:
        return None
    values = csr.data.astype(np.float64)
    offsets, indices = csr.indptr.astype(np.int64), csr.indices.astype(np.int64)
    is_sorted = _core.order_columns(values, offsets, indices, threads)
    return SparseRows(values, offsets, indices, csr.shape[1]) if is_sorted else None
