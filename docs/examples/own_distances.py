"""Distances of your own: from a function, or from a table."""

import numpy as np

import nearmost


def hours_apart(a, b, day):
    gap = abs(a[0] - b[0])
    return min(gap, day - gap)


hours_apart.triangle_inequality = True  # lets a ball tree skip most calls

hours = np.arange(24).reshape(-1, 1)
index = nearmost.Index(hours, metric=hours_apart, metric_params={"day": 24})
assert index.query([23.75], k=2).indices.tolist() == [0, 23]

minutes_by_road = [[0, 25, 10], [20, 0, 40], [15, 35, 0]]
minutes, nearest = nearmost.knn(minutes_by_road, k=1, metric="precomputed")
assert nearest.tolist() == [[2], [0], [0]]
print(minutes)
