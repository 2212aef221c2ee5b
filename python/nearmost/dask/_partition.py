"""Builds shards that each cover one region of space.

The graph is fixed before any row is read. It samples every chunk, and a task then decides whether
the chunks are already tiles. If they are, each stays where it is and the shuffle carries no rows.
"""

from __future__ import annotations

from math import ceil
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from nearmost._errors import rows_numbered_from
from nearmost.dask._exchange import exchange, joined, pack, runs_of, unpack
from nearmost.dask._graph import Call
from nearmost.dask._shard import SpatialShard, build_index
from nearmost.dask._space import Space, box_of
from nearmost.dask._tables import as_dense_chunk, check_values
from nearmost.dask._trees import KdPartition, ShardTree

if TYPE_CHECKING:
    import dask.array as da
    from dask.task_spec import TaskRef
    from numpy.typing import NDArray

    from nearmost._arrays import Floats, Ints
    from nearmost.dask._estimates import Settings
    from nearmost.dask._exchange import Message, Messages
    from nearmost.dask._graph import Chunk, Graph

_SAMPLES_A_SHARD = 400  # The shards' sizes then have a standard deviation of about 5%.
# Chunks are tiles if this share of the rows have their own chunk as their home shard, and the
# average row lies in no more than this many chunks' boxes.
_LEAST_SHARE_AT_HOME = 0.75
_MOST_BOXES_A_ROW = 1.5
_JOINED_CHUNK_SIZES = 1 / 8  # Small chunks are shuffled together, up to this much at a time.


class Sample(NamedTuple):
    """Some points of one chunk, and the box of them all."""

    points: Floats
    row_numbers: Ints
    box: Floats


def build_shards(
    graph: Graph, data: list[Chunk], settings: TaskRef, expect: tuple[int, int] | None, columns: int
) -> tuple[da.Array, Call]:
    """As many shards as there are chunks, and the task that makes their `ShardTree`."""
    count, total = len(data), sum(chunk.size for chunk in data)
    share = min(1, _SAMPLES_A_SHARD * count / total)
    space = graph.add("space", Call(_space, settings, columns=columns))
    samples = graph.add_each(
        "sample", (Call(_sample, rows, space, first_row=at, share=share) for rows, at, _ in data)
    )
    partition = graph.add("partition", Call(_choose_partition, space, *samples))
    tiles = graph.add_each(
        "tile", (Call(_tile, rows, partition, first_row=at, total=total) for rows, at, _ in data)
    )
    senders = (
        Call(_split, rows, partition, space, first_row=at, total=total, shards=count)
        for rows, at, _ in data
    )
    each, whole = (1,) * count, (count,)
    largest = (8 + 8 * columns) * max(chunk.size for chunk in data)
    runs = runs_of(count, largest, _JOINED_CHUNK_SIZES)
    shuffled = exchange(graph, "split", senders, (each, whole), (runs, whole), (whole, each))
    builds = [
        Call(_build, tile, received, space, total=total, expect=expect)
        for tile, received in zip(tiles, shuffled, strict=True)
    ]
    shards = graph.objects("build", builds)
    boxes = graph.add_each("box", (Call(attrgetter("box"), s) for s in graph.blocks(shards)))
    return shards, Call(ShardTree, space, *boxes)


def _space(settings: Settings, *, columns: int) -> Space:
    return Space(settings.options, columns)


def _sample(chunk: Any, space: Space, *, first_row: int, share: float) -> Sample:
    """Also checks the chunk, while an error can still name a row by its place."""
    with rows_numbered_from(first_row):
        rows = as_dense_chunk(chunk, "data")
        check_values(rows, lambda some: build_index(some, space.options, (1, 1)))
    points = space.points(rows)
    at = np.random.default_rng(first_row).choice(len(rows), ceil(len(rows) * share), replace=False)
    return Sample(points[:, at], first_row + at, box_of(points))


def _choose_partition(space: Space, *samples: Sample) -> KdPartition | None:
    """None if the chunks are tiles."""
    points = np.concatenate([sample.points for sample in samples], axis=1)
    row_numbers = np.concatenate([sample.row_numbers for sample in samples])
    chunk_of = np.repeat(range(len(samples)), [len(sample.row_numbers) for sample in samples])
    tree = ShardTree(space, *(sample.box for sample in samples))
    at_home = sum(np.sum(chunk_of[at] == shard) for shard, at in tree.homes(points).items())
    if at_home >= _LEAST_SHARE_AT_HOME * len(chunk_of):
        inside = tree.within(points, np.zeros(len(chunk_of)))
        if sum(map(len, inside.values())) <= _MOST_BOXES_A_ROW * len(chunk_of):
            return None
    return KdPartition(space, points, row_numbers, len(samples))


def _numbered(chunk: Any, first_row: int, total: int) -> tuple[NDArray[Any], NDArray[Any]]:
    rows = as_dense_chunk(chunk, "data")
    dtype = np.int32 if total < 2**31 else np.int64
    return np.arange(first_row, first_row + len(rows), dtype=dtype), rows


def _tile(
    chunk: Any, partition: KdPartition | None, *, first_row: int, total: int
) -> Message | None:
    return _numbered(chunk, first_row, total) if partition is None else None


def _split(
    chunk: Any,
    partition: KdPartition | None,
    space: Space,
    *,
    first_row: int,
    total: int,
    shards: int,
) -> Messages:
    if partition is None:
        return pack({}, (1, shards))
    row_numbers, rows = _numbered(chunk, first_row, total)
    assigned = partition.assign(space.points(rows), first_row)
    messages = {shard: (row_numbers.take(at), rows.take(at, 0)) for shard, at in assigned.items()}
    return pack(messages, (1, shards))


def _build(
    tile: Message | None,
    received: Messages,
    space: Space,
    *,
    total: int,
    expect: tuple[int, int] | None,
) -> SpatialShard:
    # Messages are in the order of their chunks, so the rows ascend. A tie that the index breaks by
    # its own row numbers is therefore broken by the global ones.
    row_numbers, rows = tile or joined(unpack(received).values())
    return SpatialShard(
        build_index(rows, space.options, expect),
        np.append(row_numbers, row_numbers.dtype.type(total)),
        box_of(space.points(rows)),
    )
