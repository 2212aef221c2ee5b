"""Save an index, and map it back as a server's workers would."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import nearmost

points = np.random.default_rng(0).random((10_000, 3))
index = nearmost.Index(points, metric="cosine")

with TemporaryDirectory() as folder:
    path = Path(folder, "points.nearmost")
    index.save(path)
    nearmost.load(path)  # checks every byte
    mapped = nearmost.load(path, mmap=True)  # trusts the arrays, and shares their pages
    assert np.array_equal(mapped.query(points, 5).distances, index.query(points, 5).distances)
    del mapped  # Windows cannot remove or replace a file while it is mapped
