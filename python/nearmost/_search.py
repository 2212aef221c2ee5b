"""The options that every search takes."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Literal, TypeAlias, get_args

import numpy as np

from nearmost import _core
from nearmost._arguments import as_choice, as_threads, import_extra
from nearmost._arrays import as_array, as_contiguous
from nearmost._errors import short_repr

if TYPE_CHECKING:
    from collections.abc import Callable

    from numpy.typing import ArrayLike, NDArray

    Progress: TypeAlias = bool | Callable[[int, int], object] | None

Traversal: TypeAlias = Literal["depth_first", "best_first", "dual_tree"]
TRAVERSALS = get_args(Traversal)  # in the order of the core's enum

Match: TypeAlias = Literal["same", "other"]
MATCHES = get_args(Match)  # in the order of the core's enum, after its "any"

PLANS = (  # in the order of the core's enum
    "kd_tree",
    "ball_tree",
    "projected_int8",
    "projected_int16",
    "int8",
    "int16",
    "gemm_float32",
    "gemm_float64",
    "differences",
    "bits",
    "postings",
    "lower_bounds",
    "direct",
    "cells",
    "symmetric",
)


@dataclass
class Stats:
    """Counts the work of searches. Pass one as `stats=`, and each search adds to it.

    Attributes:
        distances: The pairs of a query and a row that were compared, by a bound or exactly.
        measured: The pairs that passed a bound and were then measured exactly.
        pruned: The nodes of a tree that were ruled out whole.
        leaves: The leaves that were scanned.
        splits: The inner nodes that were opened.
        plans: The names of the trees and filters that ran.

    Examples:
        >>> stats = nearmost.Stats()
        >>> index = nearmost.Index(np.arange(1000).reshape(-1, 1), algorithm="kd_tree")
        >>> neighbors = index.query([3], stats=stats)
        >>> stats.plans, stats.distances < 1000
        (frozenset({'kd_tree'}), True)
    """

    distances: int = 0
    measured: int = 0
    pruned: int = 0
    leaves: int = 0
    splits: int = 0
    plans: frozenset[str] = frozenset()


class SearchContext:
    """Checks the options of one search, and gives them to a `with` block as the core's request.

    On exit it closes the progress bar and adds the search's work to `stats`. It is written as a
    class because `contextlib.contextmanager` would take as long as a small search does.
    """

    __slots__ = ("_bar", "_request", "_stats")

    def __init__(
        self,
        rows: int,
        match: Match | None = None,
        query_groups: NDArray[np.int64] | None = None,
        allowed: ArrayLike | None = None,
        threads: int | None = None,
        progress: Progress = None,
        stats: Stats | None = None,
        traversal: Traversal = "depth_first",
    ) -> None:
        if not (progress is None or isinstance(progress, bool) or callable(progress)):
            raise TypeError(
                f"progress must be True or a callable(done, total), not {short_repr(progress)}"
            )
        if stats is not None and not isinstance(stats, Stats):
            raise TypeError(f"stats must be a nearmost.Stats, not {short_repr(stats)}")
        self._stats = stats
        self._bar = _ProgressBar() if progress is True else None
        self._request = _core.Request(
            None if allowed is None else as_mask(allowed, rows),
            as_choice(traversal, "traversal", TRAVERSALS),
            as_threads(threads),
            progress if callable(progress) else self._bar,
            stats is not None,
            0 if match is None else 1 + as_choice(match, "match", MATCHES),
            query_groups,
        )

    def __enter__(self) -> _core.Request:
        return self._request

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        if self._bar:
            self._bar.close()
        if self._stats is not None and error is None:
            *counts, plans = self._request.work()
            for field, count in zip(fields(Stats), counts, strict=False):
                setattr(self._stats, field.name, getattr(self._stats, field.name) + count)
            self._stats.plans |= {plan for bit, plan in enumerate(PLANS) if plans >> bit & 1}


def as_mask(allowed: ArrayLike, rows: int) -> NDArray[np.bool_]:
    """Passes a contiguous mask on unread. The core takes any nonzero byte as true."""
    mask = as_array(allowed, "allowed mask")
    if mask.dtype != np.bool_:
        raise TypeError(
            f"allowed must hold a boolean for each row, but has dtype {mask.dtype}; "
            "for zeros and ones, pass numpy.asarray(allowed, bool), and for row numbers, "
            f"numpy.isin(numpy.arange({rows}), allowed)"
        )
    if mask.shape != (rows,):
        raise ValueError(f"allowed has shape {mask.shape}, but the data has {rows} rows")
    return as_contiguous(mask, np.bool_)


class _ProgressBar:
    """A tqdm bar as a progress callable."""

    def __init__(self) -> None:
        self._bar = import_extra("tqdm.auto", "progress").tqdm(unit=" queries")

    def __call__(self, done: int, total: int) -> None:
        self._bar.total = total
        self._bar.update(done - self._bar.n)

    def close(self) -> None:
        self._bar.close()
