"""All-to-all exchanges of arrays between tasks, carried out by Dask's rechunking.

The messages form a matrix of objects. Senders each make a row of it and receivers each take a
column, or the other way round, so to rechunk the matrix is to deliver them. On a `distributed`
cluster Dask does that with its peer-to-peer shuffle, which needs a task for each sender and each
receiver rather than for each pair, and buffers on disk.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeAlias

import dask.config
import numpy as np
from dask.array.dispatch import concatenate_lookup
from dask.sizeof import sizeof
from dask.utils import parse_bytes

if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping, Sequence

    from dask.task_spec import TaskRef
    from numpy.typing import NDArray

    from nearmost.dask._graph import Call, Graph

    Message: TypeAlias = tuple[NDArray[Any], ...]  # The arrays have equal lengths.
    Chunking: TypeAlias = tuple[tuple[int, ...], tuple[int, ...]]


class Messages(np.ndarray[Any, Any]):
    """A block of the matrix. Each element is a message or None.

    It has its own class because Dask would count only the pointers of a plain array of objects,
    and so would never spill it.
    """


def _size_of(block: Messages) -> int:
    return block.nbytes + sum(part.nbytes for message in unpack(block).values() for part in message)


def _concatenate(blocks: Sequence[Messages], axis: int = 0) -> Messages:
    return np.concatenate(blocks, axis).view(Messages)


sizeof.register(Messages, _size_of)
concatenate_lookup.register(Messages, _concatenate)


def pack(messages: Mapping[int, Message], shape: tuple[int, ...]) -> Messages:
    """A row or a column of the matrix, from its messages by position."""
    block = np.empty(max(shape), object)
    for position, message in messages.items():
        if len(message[0]):
            block[position] = message
    return block.reshape(shape).view(Messages)


def unpack(block: Messages) -> dict[int, Message]:
    """The messages of a block by ascending position, without the empty ones."""
    return {at: message for at, message in enumerate(block.flat) if message is not None}


def joined(messages: Iterable[Message]) -> list[NDArray[Any]]:
    """The concatenation of the first array of every message, of the second, and so on."""
    return [np.concatenate(parts) for parts in zip(*messages, strict=True)]


def runs_of(count: int, bytes_each: int, chunk_sizes: float) -> tuple[int, ...]:
    """Divides `count` blocks into runs that take at most this many of Dask's `array.chunk-size`."""
    budget = chunk_sizes * parse_bytes(dask.config.get("array.chunk-size"))
    size = max(1, int(budget // max(1, bytes_each)))
    return tuple(min(size, count - at) for at in range(0, count, size))


def exchange(graph: Graph, step: str, senders: Iterable[Call], *stages: Chunking) -> list[TaskRef]:
    """The blocks of the matrix when chunked as the last stage. `senders` make it as the first.

    Every piece that is cut from a block costs a task or a message, however small it is. A stage in
    between that joins small blocks leaves fewer pieces.
    """
    matrix = graph.array(step, senders, stages[0], object)
    # With query planning on, Dask has no peer-to-peer rechunk, but would still choose it.
    method = "tasks" if dask.config.get("array.query-planning", None) else None
    for stage in stages[1:]:
        # Dask plans from the size of a pointer. The limit stops it from gathering the whole matrix
        # in one task as a stage of its own.
        matrix = matrix.rechunk(stage, block_size_limit=1, method=method)
    return graph.blocks(matrix)
