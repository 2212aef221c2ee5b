"""Each search, on five points of a line."""

import numpy as np

import nearmost

index = nearmost.Index([[0.0], [1.0], [1.0], [3.0], [7.0]])

# Ties go to the lower row.
distances, rows = index.query([[2.0], [6.0]], k=2)
assert rows.tolist() == [[1, 2], [4, 3]]
assert distances.tolist() == [[1, 1], [1, 3]]

# A limit or a filter can leave slots empty.
near = index.query([6.0], k=3, max_distance=4, allowed=np.arange(5) != 4)
assert near.indices[near.found].tolist() == [3]

offsets, distances, rows = index.query_radius([[0.0], [5.0]], radius=[1, 2])
assert [part.tolist() for part in np.split(rows, offsets[1:-1])] == [[0, 1, 2], [3, 4]]

# Without queries, each row is searched without itself.
assert index.count_radius(radius=1).tolist() == [2, 2, 2, 0, 0]
assert index.query_pairs(radius=0).indices.tolist() == [[1, 2]]
print(index.query(k=1).to_csr(include_self=False))
