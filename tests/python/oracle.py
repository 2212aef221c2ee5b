"""The plain loop that every search must equal: measure every pair, order by (distance, row).

oracle = Oracle(data, queries, metric="cosine")
assert_same(index.query(queries, 5), oracle.query(5))
"""

import numpy as np

from oracle_metrics import OF_GAPS, OF_ROWS


def assert_same(found, expected):
    """Two results hold equal arrays, of equal shapes and types."""
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


def wrapped(rows, box):
    """Rows near the box stay as they are. Others move by whole periods, which rounds nothing."""
    return np.where((box == 0) | ((2 * rows > -box) & (rows < box)), rows, np.mod(rows, box))


def distance_table(data, queries, metric="euclidean", p=None, metric_params=None, box_size=None):
    """One row of distances for each query."""
    data, queries = np.asarray(data, float), np.asarray(queries, float)
    parameters = (metric_params or {}) | ({} if p is None else {"p": p})
    box = np.asarray(0 if box_size is None else box_size, float)

    def measure(query):
        if metric in OF_ROWS:
            return OF_ROWS[metric](query, data, **parameters)
        gaps = np.abs(query - data)
        if box.any():
            rest = np.mod(gaps, box)
            gaps = np.where(box > 0, np.minimum(rest, box - rest), gaps)
        return OF_GAPS[metric](gaps, **parameters)

    with np.errstate(all="ignore"):
        if box.any():
            data, queries = wrapped(data, box), wrapped(queries, box)
        return np.array([measure(query) for query in queries]).reshape(len(queries), len(data))


class Oracle:
    """The searches of nearmost.Index for one set of queries; None searches the data itself."""

    def __init__(self, data, queries=None, **metric):
        self.is_self_search = queries is None
        self.table = distance_table(data, data if queries is None else queries, **metric)
        self.rankings = np.argsort(self.table, axis=1, kind="stable")  # NaN sorts last

    def _eligible(self, allowed):
        mask = np.ones(self.table.shape, bool)
        if self.is_self_search:
            np.fill_diagonal(mask, False)
        return mask if allowed is None else mask & allowed

    def _within(self, radius, allowed):
        return self._eligible(allowed) & (self.table <= np.reshape(radius, (-1, 1)))

    def query(self, k, *, max_distance=np.inf, allowed=None):
        unlimited = np.all(max_distance == np.inf)
        mask = self._eligible(allowed) if unlimited else self._within(max_distance, allowed)
        distances = np.full((len(mask), k), np.inf)
        indices = np.full((len(mask), k), mask.shape[1], np.int64)
        for query, ranking in enumerate(self.rankings):
            rows = ranking[mask[query, ranking]][:k]
            indices[query, : len(rows)] = rows
            distances[query, : len(rows)] = self.table[query, rows]
        return distances, indices

    def query_radius(self, radius, *, allowed=None):
        mask = np.take_along_axis(self._within(radius, allowed), self.rankings, axis=1)
        distances = np.take_along_axis(self.table, self.rankings, axis=1)
        return np.append(0, mask.sum(axis=1).cumsum()), distances[mask], self.rankings[mask]

    def count_radius(self, radius, *, allowed=None):
        return self._within(radius, allowed).sum(axis=1)

    def query_pairs(self, radius, *, allowed=None):
        assert self.is_self_search
        mask = self._within(radius, allowed)
        mask = np.triu(mask & mask.T)
        return self.table[mask], np.argwhere(mask)
