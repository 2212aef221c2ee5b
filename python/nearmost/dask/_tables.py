"""Turns the data, queries, mask and radii of a search into Dask arrays, and reads their chunks."""

from __future__ import annotations

from functools import partial
from itertools import accumulate
from math import isnan
from typing import TYPE_CHECKING, Any

import dask.array as da
import numpy as np
from dask.base import is_dask_collection

from nearmost._arguments import as_one_or_each
from nearmost._arrays import as_numbers
from nearmost._encoded import PackedBits, as_encoded
from nearmost._errors import rows_numbered_from
from nearmost._frames import is_frame
from nearmost._input import as_checked_rows
from nearmost._search import as_mask
from nearmost._sparse import is_sparse
from nearmost._vectors import with_vectors_as_rows
from nearmost.dask._graph import Call, Graph
from nearmost.dask._space import as_columns, box_of

if TYPE_CHECKING:
    from collections.abc import Callable

    from numpy.typing import DTypeLike, NDArray


def with_vectors_unfolded(table: Any, name: str) -> Any:
    """A column of vectors as a table, which is lazy if it was. Anything else is unchanged."""
    if not is_dask_collection(table):
        return with_vectors_as_rows(table, name)
    if not hasattr(table, "head") or (is_frame(table) and len(table.columns) > 1):
        return table
    head = table.head(1, npartitions=-1)
    vectors = with_vectors_as_rows(head, name)
    if vectors is head:
        if any(isinstance(cell, str) and cell.startswith("[") for cell in np.ravel(head)):
            raise TypeError(
                f"the {name} holds text; Dask turns a column of vectors into text unless its "
                "setting 'dataframe.convert-string' is False when the frame is made"
            )
        return table
    first = as_numbers(vectors, name)
    convert = partial(_unfolded, name=name, columns=first.shape[1])
    return _from_partitions(table, convert, first.shape[1], first.dtype)


def as_lazy(table: Any, name: str, boolean: bool) -> da.Array:
    """A Dask array of any shape. `boolean` says that the metric only tells zero from nonzero.

    The tasks check the values of an array. Lists and frames are checked here, because making an
    array of them could round their integers.
    """
    if isinstance(table, da.Array):
        return table
    if is_frame(table) and is_dask_collection(table):
        convert = partial(to_floats, name=name, boolean=boolean)
        return _from_partitions(table, convert, len(table.columns), np.float64)
    if isinstance(table, PackedBits) and len(table.shape) == 2:
        return _from_bits(table, name)
    if is_sparse(table):
        table = da.from_array(table.tocsr(), table.shape, asarray=False)
    elif not _is_numeric_array(table):
        table = as_checked_rows(table, as_numbers(table, name), name, boolean)
    lazy: da.Array = da.asarray(table)
    return lazy


def in_whole_rows(array: da.Array, name: str) -> da.Array:
    """Joins chunks that split the columns, and drops chunks that have no rows."""
    if array.ndim != 2:
        raise ValueError(f"the {name} must be 2-D, one row a point, but has shape {array.shape}")
    if any(map(isnan, array.shape)):
        raise ValueError(f"the {name} has chunks of unknown size; call compute_chunk_sizes() on it")
    whole: da.Array = array.rechunk((tuple(filter(None, array.chunks[0])) or (0,), -1))
    return whole


def as_lazy_mask(allowed: Any, data: da.Array) -> da.Array | None:
    """The `allowed` mask, with a chunk for each chunk of the data's rows."""
    if allowed is None:
        return None
    if not (is_dask_collection(allowed) or _is_numeric_array(allowed)):
        allowed = as_mask(allowed, len(data))
    mask: da.Array = da.asarray(allowed)
    if any(map(isnan, mask.shape)):
        raise ValueError(
            "allowed has chunks of unknown size; pass allowed.to_dask_array(lengths=True) for a "
            "Dask Series, or call compute_chunk_sizes() on a Dask array"
        )
    if mask.shape != data.shape[:1]:
        raise ValueError(f"allowed has shape {mask.shape}, but the data has {len(data)} rows")
    chunked: da.Array = mask.rechunk(data.chunks[:1])
    return chunked


def as_lazy_radii(radius: Any, queries: da.Array) -> da.Array:
    """A radius for each query, with a chunk for each chunk of the queries."""
    if not isinstance(radius, da.Array) or radius.shape != queries.shape[:1]:
        radius = as_one_or_each(radius, "radius", len(queries), "queries")
    radii: da.Array
    if radius.ndim == 0:
        radii = da.full(len(queries), float(radius), chunks=queries.chunks[:1])
    else:
        radii = da.asarray(radius).rechunk(queries.chunks[:1])
    return radii


def as_dense_chunk(chunk: Any, name: str) -> NDArray[Any]:
    """A chunk as a plain array. One that already is keeps its dtype."""
    chunk = _dense(chunk)
    rows = as_checked_rows(chunk, as_numbers(chunk, name), name, False)
    return chunk if type(chunk) is np.ndarray and not chunk.dtype.hasobject else rows


def check_values(rows: NDArray[Any], check: Callable[[NDArray[Any]], object]) -> None:
    """Raises what `check(rows)` would, if that refuses only NaN and values outside some range.

    The extremes of the columns tell whether any value is bad. Only then does `check` read all of
    the rows, to name the first.
    """
    if len(rows):
        try:
            check(box_of(as_columns(rows)).T)
        except ValueError:
            pass
        else:
            return
    check(rows)


def to_floats(chunk: Any, name: str, boolean: bool, first_row: int) -> NDArray[Any]:
    """A chunk as float64, with the checks of its type that an index would have made."""
    chunk = _dense(chunk)
    with rows_numbered_from(first_row):
        return np.asarray(as_checked_rows(chunk, as_numbers(chunk, name), name, boolean), float)


def _dense(chunk: Any) -> Any:
    return chunk.toarray() if is_sparse(chunk) else chunk


def _unfolded(partition: Any, *, name: str, columns: int, first_row: int) -> NDArray[Any]:
    with rows_numbered_from(first_row):
        vectors = with_vectors_as_rows(partition, name)
        if vectors is partition and len(partition):
            raise ValueError(f"row 0 of the {name} is null; fill it or drop it")
        rows = as_dense_chunk(vectors, name) if len(partition) else np.empty((0, columns))
        if rows.shape[1] != columns:
            raise ValueError(
                f"the rows of the {name} are ragged: the first has {columns} values, "
                f"but row 0 has {rows.shape[1]}"
            )
    return rows


def _from_partitions(
    frame: Any, convert: partial[NDArray[Any]], columns: int, dtype: DTypeLike
) -> da.Array:
    """Makes each partition of a Dask frame a chunk. Their lengths are computed at once."""
    lengths = frame.map_partitions(len).compute().tolist()
    graph = Graph(frame, convert, lengths)
    calls = [
        Call(convert, *graph.blocks(partition), first_row=first_row)
        for partition, first_row in zip(
            frame.to_delayed(), accumulate(lengths, initial=0), strict=False
        )
    ]
    return graph.array("from-frame", calls, (lengths, [columns]), dtype)


def _from_bits(bits: PackedBits, name: str) -> da.Array:
    """An array with the shape of the unpacked bits, whose chunks stay packed."""
    packed = in_whole_rows(da.asarray(bits.bytes), name)
    graph = Graph(packed, bits.columns)
    calls = [Call(PackedBits, chunk, columns=bits.columns) for chunk in graph.blocks(packed)]
    return graph.array("packed-bits", calls, (packed.chunks[0], [bits.columns]), np.uint8)


def _is_numeric_array(table: object) -> bool:
    """Whether Dask can read it in chunks, as it can an HDF5 or Zarr array, and lose nothing."""
    if isinstance(table, np.ndarray) and as_encoded(table) is not None:
        return True
    dtype = getattr(table, "dtype", None)
    is_numeric = isinstance(dtype, np.dtype) and dtype.kind in "biuf" and hasattr(table, "shape")
    return is_numeric and not isinstance(table, np.ma.MaskedArray | np.matrix | np.generic)
