"""Two binary trees whose leaves are shards: one divides the rows, and one routes the queries."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Generic, TypeAlias, TypeVar

import numpy as np

if TYPE_CHECKING:
    from collections.abc import Callable

    from numpy.typing import NDArray

    from nearmost._arrays import Floats, Ints
    from nearmost.dask._space import Space

    Mask: TypeAlias = NDArray[np.bool_]
    ByShard: TypeAlias = dict[int, Ints]  # The ascending positions of the points for each shard.

Split = TypeVar("Split")


class _Tree(Generic[Split]):
    """A node is a range of leaves. `splits` has each inner node's middle, and how it divides."""

    def __init__(self, leaves: int) -> None:
        self.leaves = leaves
        self.splits: dict[tuple[int, int], tuple[int, Split]] = {}

    def _grow(
        self, items: Ints, divide: Callable[[Ints, int], tuple[int, Split, Ints, Ints]]
    ) -> list[Ints]:
        """Returns the items of each leaf.

        `divide(items, leaves)` gives the left child's leaves, the split, and each child's items.
        """
        found, stack = [], [(0, self.leaves, items)]
        while stack:
            start, end, items = stack.pop()
            if end - start == 1:
                found.append(items)
                continue
            leaves, split, left, right = divide(items, end - start)
            self.splits[start, end] = start + leaves, split
            stack += (start + leaves, end, right), (start, start + leaves, left)
        return found

    def _descend(self, count: int, sides: Callable[[Split, Ints], tuple[Mask, Mask]]) -> ByShard:
        """The points that reach each leaf. `sides` says which go left, and which go right."""
        found, stack = {}, [(0, self.leaves, np.arange(count))]
        while stack:
            start, end, at = stack.pop()
            if end - start == 1:
                found[start] = at
            elif len(at):
                middle, split = self.splits[start, end]
                left, right = sides(split, at)
                stack += (start, middle, at.compress(left)), (middle, end, at.compress(right))
        return found


class KdPartition(_Tree[tuple[int, float, int]]):
    """A k-d tree whose leaves hold equal shares of a sample, which must have a point for each.

    Points are ordered by a coordinate and then by row number, so equal points divide evenly too.
    """

    def __init__(self, space: Space, sample: Floats, row_numbers: Ints, shards: int) -> None:
        super().__init__(shards)

        def divide(at: Ints, leaves: int) -> tuple[int, tuple[int, float, int], Ints, Ints]:
            column = _widest_column(sample[:, at], space.weights)
            at = at[np.lexsort((row_numbers[at], sample[column, at]))]
            cut = len(at) * (leaves // 2) // leaves
            split = column, float(sample[column, at[cut]]), int(row_numbers[at[cut]])
            return leaves // 2, split, at[:cut], at[cut:]

        self._grow(np.arange(len(row_numbers)), divide)

    def assign(self, points: Floats, first_row: int) -> ByShard:
        """Gives each of some consecutive rows to one shard."""

        def sides(split: tuple[int, float, int], at: Ints) -> tuple[Mask, Mask]:
            column, value, row = split
            values = points[column].take(at)
            left = values < value
            earlier = at.searchsorted(row - first_row)
            left[:earlier] = values[:earlier] <= value
            return left, ~left

        return self._descend(points.shape[1], sides)


def _widest_column(points: Floats, weights: Floats) -> int:
    """Goes by the middle four fifths, which outliers do not widen, unless they are all equal."""
    ordered = np.sort(points, axis=1) / 2
    with np.errstate(over="ignore"):
        for trim in (points.shape[1] // 10, 0):
            widths = (ordered[:, -1 - trim] - ordered[:, trim]) * weights
            if widths.any():
                break
    return int(widths.argmax())


class ShardTree(_Tree[tuple[int, Any]]):
    """A bounding interval hierarchy over the shards' boxes, which may overlap.

    A split is a coordinate, and the interval that each child's boxes span in it.
    """

    def __init__(self, space: Space, *boxes: Floats) -> None:
        super().__init__(len(boxes))
        self.space = space
        self._boxes = np.stack(boxes)
        self._shards = [int(leaf[0]) for leaf in self._grow(np.arange(len(boxes)), self._divide)]

    def homes(self, points: Floats) -> ByShard:
        """Gives each point to one shard nearby. The choice affects only the speed."""

        def sides(split: tuple[int, Any], at: Ints) -> tuple[Mask, Mask]:
            column, (low, high) = split
            left = points[column].take(at) <= low[1] / 2 + high[0] / 2
            return left, ~left

        return self._by_shard(self._descend(points.shape[1], sides))

    def within(self, points: Floats, distances: Floats, visited: ByShard | None = None) -> ByShard:
        """Gives each point to every unvisited shard that may have a row within its distance.

        `visited` may list each point once.
        """
        reach = self.space.reach(distances)
        skipped = np.full(len(reach), -1)
        for shard, at in (visited or {}).items():
            skipped[at] = shard

        def sides(split: tuple[int, Any], at: Ints) -> tuple[Mask, Mask]:
            column, intervals = split
            near = column, points[column].take(at), reach.take(at)
            left, right = (self.space.meets_interval(*near, interval) for interval in intervals)
            return left, right

        found = {}
        for shard, at in self._by_shard(self._descend(len(reach), sides)).items():
            at = at[skipped[at] != shard]
            found[shard] = at[self.space.meets_box(points[:, at], reach[at], self._boxes[shard])]
        return found

    def _by_shard(self, by_leaf: ByShard) -> ByShard:
        return {self._shards[leaf]: at for leaf, at in by_leaf.items() if len(at)}

    def _divide(self, shards: Ints, leaves: int) -> tuple[int, tuple[int, Any], Ints, Ints]:
        """Chooses the cut with the least overlap for the number of shards that it sets apart."""
        boxes = self._boxes[shards] / 4  # No sum or difference of these overflows.
        order = boxes.sum(axis=2).argsort(axis=0, kind="stable")
        lows, highs = (np.take_along_axis(boxes[..., side], order, 0) for side in (0, 1))
        left_ends = np.maximum.accumulate(highs)
        right_starts = np.minimum.accumulate(lows[::-1])[::-1]
        extents = left_ends[-1] - right_starts[0]
        overlaps = np.maximum(left_ends[:-1] - right_starts[1:], 0)
        shares = np.divide(overlaps, extents, out=np.ones_like(overlaps), where=extents > 0)
        sizes = np.arange(1, leaves)[:, None]
        costs = (shares + 1e-3) / np.minimum(sizes, leaves - sizes)
        before, column = divmod(int(costs.argmin()), costs.shape[1])
        left, right = np.split(shards[order[:, column]], [before + 1])
        spans = [self._boxes[side, column] for side in (left, right)]
        return before + 1, (column, np.array([(s.min(), s.max()) for s in spans])), left, right
