"""One graph of neighbours feeds scikit-learn's DBSCAN, TSNE and Isomap."""

import numpy as np
from sklearn.cluster import DBSCAN
from sklearn.datasets import make_moons, make_s_curve
from sklearn.manifold import TSNE, Isomap, trustworthiness
from sklearn.pipeline import make_pipeline

from nearmost.neighbors import KNeighborsTransformer, RadiusNeighborsTransformer

# The radius of the graph must be at least DBSCAN's eps.
moons, _ = make_moons(300, noise=0.05, random_state=0)
dbscan = make_pipeline(RadiusNeighborsTransformer(radius=0.2), DBSCAN(0.2, metric="precomputed"))
clusters = dbscan.fit_predict(moons)
assert np.array_equal(clusters, DBSCAN(0.2).fit_predict(moons))
print("DBSCAN finds clusters of", np.bincount(clusters))

curve, position = make_s_curve(200, random_state=0)
isomap = make_pipeline(
    KNeighborsTransformer(n_neighbors=8), Isomap(n_neighbors=8, metric="precomputed")
)
unrolled = isomap.fit_transform(curve)
correlation = abs(np.corrcoef(unrolled[:, 0], position)[0, 1])
assert correlation > 0.99
print(f"Isomap's first axis follows the curve with correlation {correlation:.3f}")

# TSNE reads 3 * perplexity + 1 neighbours of each row.
tsne = make_pipeline(
    KNeighborsTransformer(n_neighbors=31),
    TSNE(perplexity=10, metric="precomputed", init="random", max_iter=300, random_state=0),
)
kept = trustworthiness(curve, tsne.fit_transform(curve))
assert kept > 0.9
print(f"TSNE's map has trustworthiness {kept:.3f}")
