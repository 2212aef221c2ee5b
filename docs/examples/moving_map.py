"""A map that holds the last ten sweeps of a moving sensor, and flags the points that are new."""

from collections import deque

import numpy as np

import nearmost

rng = np.random.default_rng(0)
nearby = nearmost.DynamicIndex(columns=3)
sweeps = deque()

for position in range(30):
    # The sensor sees the ground for 20 m either way, and in the last sweep a thrown ball.
    sweep = rng.uniform([position - 20, -5, 0], [position + 20, 5, 0.05], (5_000, 3))
    if position == 29:
        sweep[123] = [29, 0, 4]
    is_new = ~nearby.query(sweep, max_distance=2).found[:, 0]

    sweeps.append(nearby.add(sweep))
    if len(sweeps) > 10:
        nearby.remove(sweeps.popleft())

assert np.flatnonzero(is_new).tolist() == [123]
print(f"{is_new.sum()} new point against a map of {len(nearby):,}")
