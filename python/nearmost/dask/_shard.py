"""The index of one part of the data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from nearmost._build import build
from nearmost._index import Index

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from nearmost._arrays import Floats
    from nearmost._input import Points


@dataclass(frozen=True)
class Shard:
    index: Index

    def __sizeof__(self) -> int:
        """Dask uses this to decide what to spill, and whether to move the shard or the queries."""
        return self.index.nbytes


@dataclass(frozen=True)
class SpatialShard(Shard):
    """The rows of one region of space, in their global order."""

    row_numbers: NDArray[Any]
    """The global number of each row, and last the number of all rows, which marks an empty slot."""
    box: Floats

    def __sizeof__(self) -> int:
        return super().__sizeof__() + self.row_numbers.nbytes


def build_index(rows: Points, options: dict[str, Any], expect: tuple[int, int] | None) -> Index:
    """Always copies the rows. A build that copies also checks every value.

    A search can therefore find a bad value only in its queries, and `nbytes` counts all of the
    memory that the index keeps alive.
    """
    return Index._from_core(*build(rows, **options, copy=True, expect=expect))
