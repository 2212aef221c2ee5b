"""Rows that NumPy has no dtype for: packed bits, and bfloat16."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from nearmost._arguments import as_count
from nearmost._arrays import as_array

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray


class PackedBits:
    """Rows of bits, eight to a byte, as `numpy.packbits(bits, axis=1)` leaves them.

    They serve as data or as queries, and stay packed in an index. Answers are those of the
    unpacked zeros and ones, so `hamming` is the share of the bits that differ.

    Args:
        bytes: A uint8 array of shape (rows, bytes), or one 1-D point. It is not copied.
        columns: The number of bits in a row. None takes all the bits of its bytes.

    Raises:
        TypeError: If the array is not of uint8.
        ValueError: If `columns` does not end in the last byte of a row.

    Examples:
        >>> codes = nearmost.PackedBits(np.array([[0b1111_0000], [0b1111_0011]], np.uint8))
        >>> nearmost.knn(codes, metric="hamming").distances.ravel()
        array([0.25, 0.25])
    """

    def __init__(self, bytes: ArrayLike, columns: int | None = None) -> None:
        given: Any = bytes
        is_lazy = hasattr(given, "chunks") and hasattr(given, "dask")
        self.bytes: Any = given if is_lazy else as_array(given, "bytes")
        if self.bytes.dtype != np.uint8:
            raise TypeError(
                f"PackedBits takes an array of uint8, not of {self.bytes.dtype}; pack zeros and "
                "ones with numpy.packbits(bits, axis=1), or view wider words as numpy.uint8"
            )
        if self.bytes.ndim not in (1, 2) or self.bytes.shape[-1] == 0:
            raise ValueError(
                f"PackedBits takes one row of bytes a point, not shape {self.bytes.shape}"
            )
        width = self.bytes.shape[-1]
        self.columns: int = 8 * width if columns is None else as_count(columns, "columns")
        if (self.columns + 7) // 8 != width:
            raise ValueError(
                f"rows of {width} bytes hold {8 * width - 7} to {8 * width} bits, "
                f"but columns is {columns}"
            )

    def __len__(self) -> int:
        return len(self.bytes)

    def __getitem__(self, rows: Any) -> PackedBits:
        """Selects rows, as indexing the first axis of an array does."""
        return PackedBits(self.bytes[rows, :], self.columns)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        """The unpacked zeros and ones."""
        return np.asarray(np.unpackbits(np.asarray(self.bytes), axis=-1, count=self.columns), dtype)

    def __sizeof__(self) -> int:
        """Dask uses this to decide what to spill."""
        return int(self.bytes.nbytes)

    def __repr__(self) -> str:
        return f"PackedBits(shape={self.shape})"

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the unpacked bits."""
        return *self.bytes.shape[:-1], self.columns


class EncodedRows(NamedTuple):
    """Packed bits as uint8, or bfloat16 values as uint16."""

    values: NDArray[Any]
    columns: int

    @property
    def shape(self) -> tuple[int, ...]:
        return *self.values.shape[:-1], self.columns

    @property
    def ndim(self) -> int:
        return self.values.ndim

    @property
    def is_packed(self) -> bool:
        return self.values.itemsize == 1

    def as_table(self) -> EncodedRows:
        return EncodedRows(np.atleast_2d(self.values), self.columns)


def as_encoded(table: Any) -> EncodedRows | None:
    """A view of packed bits, or of bfloat16 values from `ml_dtypes` or PyTorch. Otherwise None."""
    if isinstance(table, PackedBits):
        return EncodedRows(np.asarray(table.bytes), table.columns)
    if isinstance(table, np.ndarray):
        # NumPy numbers the dtypes of other packages from 256, and is slow to name any dtype.
        if table.dtype.num < 256 or table.dtype.name != "bfloat16" or np.ma.isMaskedArray(table):
            return None
        bits = np.asarray(table).view(np.dtype(np.uint16).newbyteorder(table.dtype.byteorder))
    else:
        torch = sys.modules.get("torch")
        if torch is None or not isinstance(table, torch.Tensor) or table.dtype != torch.bfloat16:
            return None
        bits = as_array(table.detach().resolve_neg().view(torch.int16), "tensor").view(np.uint16)
    if bits.ndim == 0:
        return None
    return EncodedRows(np.require(bits, np.uint16, "A"), bits.shape[-1])
