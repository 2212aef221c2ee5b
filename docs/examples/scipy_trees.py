"""SciPy's KDTree interface: neighbours in a periodic box, and their correlation function."""

import numpy as np

from nearmost.spatial import KDTree

points = np.random.default_rng(0).random((20_000, 3))
tree = KDTree(points, boxsize=1)

distances, rows = tree.query([0, 0, 0], k=3, distance_upper_bound=0.1)
print("nearest to a corner:", rows, distances)
print("pairs within 0.002:", len(tree.query_pairs(0.002)))

# The first bin, at radius 0, takes each point's pair with itself.
edges = np.linspace(0, 0.1, 5)
pairs = tree.count_neighbors(tree, edges, cumulative=False)[1:]
at_random = tree.n * (tree.n - 1) * np.diff(4 / 3 * np.pi * edges**3)
print("correlation:", pairs / at_random - 1)
assert np.allclose(pairs, at_random, rtol=0.05)
