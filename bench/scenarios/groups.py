"""Self-searches by group, builds included, beside the searches that would replace them."""

from functools import partial
from importlib import import_module

import numpy as np

from bench.data.distributions import Points
from bench.scenarios.scenario import Scenario, Trial, timed

K = 5
SHAPES = (200_000, 3), (20_000, 64)
LAYOUTS = {
    "two": "two mixed groups",
    "tens": "a mixed group for every ten rows",
    "clusters": "100 tight clusters",
}


def _grouped(layout: str, shape: tuple[int, int]) -> tuple[Points, Points]:
    rng, count = np.random.default_rng(0), {"two": 2, "tens": shape[0] // 10}.get(layout, 100)
    rows, groups = rng.random(shape, np.float32), rng.permutation(shape[0]) % count
    if layout == "clusters":
        return rows / 100 + rng.random((count, shape[1]), np.float32)[groups], groups
    return rows, groups


def _matched(layout: str, shape: tuple[int, int], match: str) -> Trial:
    (rows, groups), knn = _grouped(layout, shape), import_module("nearmost").knn
    return Trial(*timed(lambda: knn(rows, k=K, groups=groups, match=match).distances))


def _unfiltered(layout: str, shape: tuple[int, int]) -> Trial:
    (rows, _), knn = _grouped(layout, shape), import_module("nearmost").knn
    return Trial(timed(lambda: knn(rows, k=K))[0], None)


def _one_index_each(layout: str, shape: tuple[int, int]) -> Trial:
    (rows, groups), knn = _grouped(layout, shape), import_module("nearmost").knn

    def search() -> Points:
        distances = np.empty((len(rows), K))
        for members in np.split(np.argsort(groups), np.bincount(groups).cumsum()[:-1]):
            distances[members] = knn(rows[members], k=K).distances
        return distances

    return Trial(*timed(search))


SCENARIOS = [
    Scenario(
        f"groups/{match}-{layout}-{shape[1]}",
        f"{shape[0]:,} x {shape[1]} in {description}",
        {"nearmost": partial(_matched, layout, shape, match), name: partial(peer, layout, shape)},
    )
    for match, name, peer in [
        ("same", "an index a group", _one_index_each),
        ("other", "ignoring groups", _unfiltered),
    ]
    for shape in SHAPES
    for layout, description in LAYOUTS.items()
]
