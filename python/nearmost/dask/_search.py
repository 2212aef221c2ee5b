"""What both plans are given to run one search."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import dask.array as da
    from dask.task_spec import TaskRef

    from nearmost.dask._graph import Chunk, Graph


class Search(NamedTuple):
    graph: Graph
    shards: list[TaskRef]
    queries: list[Chunk]
    """In a self-search, these are the chunks of the data."""
    is_self_search: bool
    allowed: da.Array | None
    """The mask, chunked like the data."""
    options: dict[str, Any]
    """For each shard's own search."""

    def mask_chunks(self) -> list[TaskRef] | list[None]:
        """The mask of each chunk of the data."""
        if self.allowed is None:
            return [None] * len(self.shards)
        return self.graph.blocks(self.allowed)
