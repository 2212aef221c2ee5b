"""Searches spatial shards, sending each query only to those that can matter to it.

A round sends requests from each chunk of queries to the shards, and their replies back. A request
holds the queries' positions in their chunk, their rows, and a limit on the distance for each. A
k-NN search takes two rounds: the home shard, and then the others within the k-th distance found.

A self-search treats the rows as ordinary queries, and takes each row out of its own answer at the
end. Equal queries then have equal answers, so they can be sent once.
"""

from __future__ import annotations

from math import inf
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from nearmost._arrays import as_floats
from nearmost._errors import rows_numbered_from
from nearmost._search import as_mask
from nearmost.dask._exchange import exchange, joined, pack, runs_of, unpack
from nearmost.dask._graph import Call
from nearmost.dask._space import as_columns
from nearmost.dask._tables import as_dense_chunk, check_values

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from dask.task_spec import TaskRef
    from numpy.typing import NDArray

    from nearmost._arrays import Floats, Ints
    from nearmost.dask._exchange import Message, Messages
    from nearmost.dask._search import Search
    from nearmost.dask._shard import SpatialShard
    from nearmost.dask._trees import ByShard, Mask, ShardTree

_GROUP_CHUNK_SIZES = 8  # The most that a group's messages take, in Dask's `array.chunk-size`.
_JOINED_CHUNK_SIZES = 2  # Up to this, all of them pass through one task.
_MASK_CHUNK = 2**24  # A multiple of 8, so that packed chunks join without gaps.
_DUPLICATE_SAMPLE = 1024
_LEAST_SHARE_DUPLICATED = 0.02  # Sorting a chunk to find fewer duplicates does not pay.


class Batch(NamedTuple):
    """The queries of one chunk that are sent."""

    rows: NDArray[Any]
    limits: Floats
    inverse: Ints | None
    """The position here of each query of the chunk, if duplicates were left out."""


class Nearest(NamedTuple):
    """The answers from the home shards, and which queries went to each."""

    distances: Floats
    indices: Ints
    homes: ByShard


def query(search: Search, tree: TaskRef, k: int, shape: tuple[int, int]) -> list[TaskRef]:
    """The distances and indices of each chunk of queries. `shape` is the data's."""
    graph, options = search.graph, dict(search.options)
    k += search.is_self_search
    limit = options.pop("max_distance", inf)
    batches = graph.add_each(
        "batch", (Call(_batch, q, tree, limits=limit, first=at) for q, at, _ in search.queries)
    )
    rounds = _Rounds(search, 16 * k + 8 * shape[1], _nearest_in_shard, k=k, **options)
    homes = graph.add_each("homes", (Call(_homes, batch, tree) for batch in batches))
    replies = rounds.run("home", map(Call, [_requests] * len(homes), batches, homes))
    nearest = graph.add_each(
        "gather",
        (Call(_gather, *ins, k=k, total=shape[0]) for ins in zip(homes, replies, strict=True)),
    )
    replies = rounds.run(
        "border", (Call(_border_requests, *ins, tree) for ins in zip(batches, nearest, strict=True))
    )
    calls = (
        Call(_merge, *ins, own_first_row=chunk.first_row if search.is_self_search else None)
        for chunk, *ins in zip(search.queries, batches, nearest, replies, strict=True)
    )
    return graph.add_each("merge", calls)


def count_radius(
    search: Search, tree: TaskRef, radii: list[TaskRef], columns: int
) -> list[TaskRef]:
    """The counts of each chunk of queries."""
    graph = search.graph
    calls = (
        Call(_batch, rows, tree, limits, first=first)
        for (rows, first, _), limits in zip(search.queries, radii, strict=True)
    )
    batches = graph.add_each("batch", calls)
    rounds = _Rounds(search, 16 + 8 * columns, _count_in_shard, **search.options)
    replies = rounds.run("radius", (Call(_radius_requests, batch, tree) for batch in batches))
    masks: list[Any] = search.mask_chunks() if search.is_self_search else [None] * len(batches)
    calls = (
        Call(_add_counts, *inputs, is_self_search=search.is_self_search)
        for inputs in zip(batches, replies, masks, strict=True)
    )
    return graph.add_each("add", calls)


class _Rounds:
    """Adds rounds to the graph. One task serves a group of chunks of queries from one shard."""

    def __init__(
        self, search: Search, query_bytes: int, respond: Callable[..., Any], **options: Any
    ) -> None:
        self._graph = search.graph
        self._shards = list(zip(search.shards, _shard_masks(search), strict=True))
        self._options = {"respond": respond, **options}
        # Every query of a group may go to one shard, so its size bounds the memory of a task.
        largest = query_bytes * max(chunk.size for chunk in search.queries)
        self._groups = runs_of(len(search.queries), largest, _GROUP_CHUNK_SIZES)
        self._is_small = runs_of(len(search.queries), largest, _JOINED_CHUNK_SIZES) == self._groups

    def run(self, step: str, senders: Iterable[Call]) -> list[TaskRef]:
        """The replies to each chunk. Each sender's function must take the keyword `shards`."""
        shards = len(self._shards)
        calls = [Call(sender.run, *sender.inputs, shards=shards) for sender in senders]
        by_chunk, by_shard = ((1,) * len(calls), (shards,)), (self._groups, (1,) * shards)
        joined_first = [(self._groups, (shards,))] if self._is_small else []
        requests = exchange(
            self._graph, f"{step}-requests", calls, by_chunk, *joined_first, by_shard
        )
        servers = (
            Call(_serve, received, *self._shards[at % shards], **self._options)
            for at, received in enumerate(requests)
        )
        return exchange(self._graph, f"{step}-search", servers, by_shard, *joined_first, by_chunk)


def _shard_masks(search: Search) -> list[Any]:
    """Each shard reads its rows' flags from one bitmap of the whole mask."""
    if search.allowed is None:
        return search.mask_chunks()
    graph = search.graph
    chunks = graph.blocks(search.allowed.rechunk(_MASK_CHUNK))
    packed = graph.add_each("pack-mask", (Call(_pack_mask, chunk) for chunk in chunks))
    bitmap = graph.add("bitmap", Call(_join_masks, *packed))
    return graph.add_each("mask", (Call(_mask_of_shard, shard, bitmap) for shard in search.shards))


def _pack_mask(allowed: Any) -> NDArray[np.uint8]:
    return np.packbits(as_mask(allowed, len(allowed)), bitorder="little")


def _join_masks(*packed: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return np.concatenate(packed)


def _mask_of_shard(shard: SpatialShard, bitmap: NDArray[np.uint8]) -> Mask:
    rows = shard.row_numbers[:-1]
    mask: Mask = (bitmap[rows >> 3] >> (rows & 7) & 1).astype(np.bool_)
    return mask


def _batch(chunk: Any, tree: ShardTree, limits: Any, *, first: int) -> Batch:
    """Checks a chunk of queries. If many are equal, keeps one of each, lest they load one shard."""
    validator = tree.space.validator
    with rows_numbered_from(first):
        rows = as_dense_chunk(chunk, "queries")
        check_values(rows, validator.query)
    limits = np.broadcast_to(as_floats(limits, "radius"), len(rows))
    sample = slice(None, None, 1 + len(rows) // _DUPLICATE_SAMPLE)
    kept, inverse = _distinct(rows[sample], limits[sample])
    if len(kept) >= (1 - _LEAST_SHARE_DUPLICATED) * len(inverse):
        return Batch(rows, limits, None)
    kept, inverse = _distinct(rows, limits)
    return Batch(rows[kept], limits[kept], inverse)


def _distinct(rows: NDArray[Any], limits: Floats) -> tuple[Ints, Ints]:
    """One position of each distinct query, and for each query the place of its own among those."""
    keys = np.vstack([limits, as_columns(rows)])
    order = np.lexsort(keys)
    keys = keys[:, order]
    is_new = np.ones(len(order), np.bool_)
    is_new[1:] = (keys[:, 1:] != keys[:, :-1]).any(axis=0)
    inverse = np.empty_like(order)
    inverse[order] = is_new.cumsum() - 1
    return order[is_new], inverse


def _homes(batch: Batch, tree: ShardTree) -> ByShard:
    return tree.homes(tree.space.points(batch.rows))


def _requests(batch: Batch, targets: ByShard, *, shards: int) -> Messages:
    messages = {s: (at, batch.rows.take(at, 0), batch.limits[at]) for s, at in targets.items()}
    return pack(messages, (1, shards))


def _border_requests(batch: Batch, nearest: Nearest, tree: ShardTree, *, shards: int) -> Messages:
    """A row that belongs in an answer is no farther than the k-th that the home shard found."""
    batch = batch._replace(limits=np.minimum(batch.limits, nearest.distances[:, -1]))
    targets = tree.within(tree.space.points(batch.rows), batch.limits, nearest.homes)
    return _requests(batch, targets, shards=shards)


def _radius_requests(batch: Batch, tree: ShardTree, *, shards: int) -> Messages:
    # A bad radius might reach no shard that could refuse it. The least of them is bad if any is.
    tree.space.validator.count_radius(batch.rows[:1], radius=batch.limits.min(initial=inf))
    targets = tree.within(tree.space.points(batch.rows), batch.limits)
    return _requests(batch, targets, shards=shards)


def _serve(
    received: Messages,
    shard: SpatialShard,
    allowed: Mask | None,
    *,
    respond: Callable[..., tuple[Mask, Message]],
    **options: Any,
) -> Messages:
    """Answers a group's requests in one search. Replies omit the queries that gain nothing."""
    requests, replies = unpack(received), {}
    if requests:
        positions, rows, limits = joined(requests.values())
        gains, answers = respond(shard, rows, limits, allowed=allowed, **options)
        end = 0
        for chunk, request in requests.items():
            start, end = end, end + len(request[0])
            kept: Any = slice(start, end)
            if not gains[kept].all():
                kept = start + np.flatnonzero(gains[kept])
            replies[chunk] = tuple(part[kept] for part in (positions, *answers))
    return pack(replies, received.shape)


def _nearest_in_shard(
    shard: SpatialShard, rows: NDArray[Any], limits: Floats, *, k: int, **options: Any
) -> tuple[Mask, Message]:
    """A row beyond its own query's limit may be returned. The merge then drops it."""
    size = len(shard.index)
    distances, indices = shard.index.query(rows, min(k, size), max_distance=limits.max(), **options)
    gains = (indices[:, 0] < size) & (distances[:, 0] <= limits)
    return gains, (distances, shard.row_numbers.take(indices))


def _count_in_shard(
    shard: SpatialShard, rows: NDArray[Any], limits: Floats, **options: Any
) -> tuple[Mask, Message]:
    counts = shard.index.count_radius(rows, radius=limits, **options)
    return counts > 0, (counts,)


def _gather(homes: ByShard, replies: Messages, *, k: int, total: int) -> Nearest:
    shape = sum(map(len, homes.values())), k
    nearest = Nearest(np.full(shape, inf), np.full(shape, total, np.int64), homes)
    for at, distances, indices in unpack(replies).values():
        nearest.distances[at, : distances.shape[1]] = distances
        nearest.indices[at, : distances.shape[1]] = indices
    return nearest


def _merge(
    batch: Batch, nearest: Nearest, replies: Messages, *, own_first_row: int | None
) -> tuple[Floats, Ints]:
    """Keeps the k nearest rows of each query, by distance and then by global row."""
    distances, indices = nearest.distances.copy(), nearest.indices.copy()
    count, k = distances.shape
    for at, more_distances, more_indices in unpack(replies).values():
        # NumPy orders complex numbers by the real part and then the imaginary, several times
        # faster than `lexsort`. These metrics give no NaN, and row numbers are below 2^53.
        pairs = np.empty((len(at), k + more_indices.shape[1]), np.complex128)
        pairs.real[:, :k], pairs.real[:, k:] = distances[at], more_distances
        pairs.imag[:, :k], pairs.imag[:, k:] = indices[at], more_indices
        pairs.sort(axis=1, kind="stable")
        distances[at], indices[at] = pairs.real[:, :k], pairs.imag[:, :k]
    if batch.inverse is not None:
        distances, indices = distances[batch.inverse], indices[batch.inverse]
        count = len(batch.inverse)
    if own_first_row is None:
        return distances, indices
    # A row is missing from its own answer if it is not allowed, or has k earlier duplicates.
    is_other = indices != own_first_row + np.arange(count)[:, None]
    is_other[:, -1] &= ~is_other.all(axis=1)
    return distances[is_other].reshape(count, k - 1), indices[is_other].reshape(count, k - 1)


def _add_counts(
    batch: Batch, replies: Messages, allowed: Mask | None, *, is_self_search: bool
) -> Ints:
    counts = np.zeros(len(batch.rows), np.int64)
    for at, more in unpack(replies).values():
        counts[at] += more
    if batch.inverse is not None:
        counts = counts[batch.inverse]
    if is_self_search:  # An allowed row has counted itself, at distance 0.
        counts -= 1 if allowed is None else as_mask(allowed, len(counts)).view(np.uint8) != 0
    return counts
