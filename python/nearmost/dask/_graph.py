"""Builds task graphs with deterministic keys, and wraps their results as Dask arrays."""

from __future__ import annotations

from functools import partial
from itertools import accumulate
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple

import dask.array as da
from dask.array.utils import meta_from_array
from dask.core import flatten
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Task, TaskRef
from dask.tokenize import normalize_token, tokenize

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence

    from numpy.typing import DTypeLike

_FAN_IN = 4  # How many partial results one task of a reduction combines.


class Call:
    """A task that has no key yet. Each of `inputs` is another task's result, or None."""

    def __init__(self, run: Callable[..., Any], /, *inputs: TaskRef | None, **fixed: Any) -> None:
        self.run = partial(run, **fixed)
        self.inputs = inputs


class Chunk(NamedTuple):
    """Some consecutive rows of an array."""

    rows: TaskRef
    first_row: int
    size: int


class Graph:
    """A growing task graph. Its keys depend only on `identity` and the names of its steps."""

    def __init__(self, *identity: object) -> None:
        self._token = tokenize(*identity)
        self._tasks: dict[Any, Task] = {}
        self._sources: list[Any] = []

    def blocks(self, collection: Any) -> list[TaskRef]:
        """Makes the blocks of a Dask collection available as inputs, in row-major order."""
        self._sources.append(collection)
        return [TaskRef(key) for key in flatten(collection.__dask_keys__())]

    def chunks(self, array: da.Array) -> list[Chunk]:
        """The blocks of an array that is chunked by row alone."""
        sizes = array.chunks[0]
        return list(map(Chunk, self.blocks(array), accumulate(sizes, initial=0), sizes))

    def add(self, step: str, call: Call, *place: int) -> TaskRef:
        """Adds one task. `place` tells apart the tasks of one step."""
        return self._add((f"{step}-{self._token}", *(place or (0,))), call)

    def add_each(self, step: str, calls: Iterable[Call], *place: int) -> list[TaskRef]:
        return [self.add(step, call, *place, at) for at, call in enumerate(calls)]

    def reduce(
        self, step: str, combine: Callable[..., Any], parts: Sequence[TaskRef], *place: int
    ) -> TaskRef:
        """Combines consecutive parts in a tree, so that no task holds more than a few."""
        while len(parts) > 1:
            calls = [
                Call(combine, *parts[at : at + _FAN_IN]) for at in range(0, len(parts), _FAN_IN)
            ]
            parts = self.add_each(step, calls, *place, len(parts))
        return parts[0]

    def array(
        self, step: str, calls: Iterable[Call], chunks: Sequence[Sequence[int]], dtype: DTypeLike
    ) -> da.Array:
        """The array whose blocks, in row-major order, are the results of `calls`."""
        # With `array.query-planning` on, no public constructor takes a graph. The collection
        # protocol works either way: it rebuilds an array around another graph with the same keys.
        name = f"{step}-{self._token}"
        shape = tuple(map(sum, chunks))
        blank = da.empty(shape, chunks=tuple(map(tuple, chunks)), dtype=dtype)
        # The function never runs. Its argument gives the template keys of its own.
        template = blank.map_blocks(getattr, name, name=name, meta=meta_from_array(blank))
        keys = list(flatten(template.__dask_keys__()))
        for key, call in zip(keys, calls, strict=True):
            self._add(key, call)
        graph: Any = _NamedGraph.from_collections(keys[0][0], self._tasks, self._sources)
        graph.name = name
        rebuild, arguments = template.__dask_postpersist__()
        array: da.Array = rebuild(graph, *arguments)
        self._tasks = {}
        self._sources.append(array)
        return array

    def objects(self, step: str, calls: Sequence[Call]) -> da.Array:
        """An array whose blocks are arbitrary objects. It can be persisted, but not computed."""
        return self.array(step, calls, [[1] * len(calls)], object)

    def _add(self, key: Any, call: Call) -> TaskRef:
        self._tasks[key] = Task(key, call.run, *call.inputs)
        return TaskRef(key)


class _NamedGraph(HighLevelGraph):
    """A graph with a deterministic token, from which query planning names an array.

    Dask's own token holds the layers' names, and it names an expression's layer by its address.
    """

    name: str


normalize_token.register(_NamedGraph, attrgetter("name"))
