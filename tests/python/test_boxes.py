"""query_box, against comparing every row with every box."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import nearmost
from nearmost import Index
from oracle import assert_same


def inside(rows, lows, highs, allowed=True):
    rows = np.asarray(rows, float)
    mask = allowed & np.array(
        [
            ((low <= rows) & (rows <= high)).all(axis=1)
            for low, high in zip(lows, highs, strict=True)
        ]
    )
    return np.append(0, mask.sum(axis=1).cumsum()), np.nonzero(mask)[1].astype(np.int64)


@pytest.mark.parametrize("algorithm", ["kd_tree", "ball_tree", "brute"])
@pytest.mark.parametrize("dtype", ["f8", "f4", "f2", "i1"])
@pytest.mark.parametrize(
    "options",
    [{}, {"metric": "cosine"}, {"metric": "seuclidean"}, {"box_size": 3}, {"metric": "canberra"}],
    ids=str,
)
def test_boxes_with_rows_on_their_sides(rng, algorithm, dtype, options):
    rows = (rng.integers(-20, 20, (2000, 3)) / 3).astype(dtype)
    lows, highs = np.sort(rng.choice(rows, (2, 60)).astype(float), axis=0)
    lows[:9] += 1e-12
    lows[rng.random(lows.shape) < 0.2], highs[rng.random(lows.shape) < 0.2] = -np.inf, np.inf
    lows[-1], highs[-1] = 1, 0
    groups, allowed = rng.integers(3, size=2000), rng.random(2000) < 0.5
    index = Index(rows, algorithm=algorithm, groups=groups, **options)
    assert_same(index.query_box(lows, highs), inside(rows, lows, highs))
    found = index.query_box(lows, highs, allowed=allowed, query_groups=1, match="other")
    assert_same(found, inside(rows, lows, highs, allowed & (groups != 1)))


@pytest.mark.parametrize("scale", [1e-300, 1, 1e300])
@pytest.mark.parametrize("algorithm", ["kd_tree", "ball_tree"])
def test_a_tree_compares_few_rows(rng, algorithm, scale):
    rows, stats = rng.random((50_000, 2)) * scale, nearmost.Stats()
    box = np.array([[[0.2, 0.3]], [[0.7, 0.8]]]) * scale
    assert_same(Index(rows, algorithm=algorithm).query_box(*box, stats=stats), inside(rows, *box))
    assert stats.distances < 6000


def test_forms_of_boxes_and_of_rows():
    frame = pd.DataFrame({"x": [0, 1, 2, np.nan], "y": [0, 5, 0, 0]})
    index = Index(frame, nan_policy="omit")
    assert index.query_box([0, -np.inf], [np.inf, 1]).indices.tolist() == [0, 2]
    assert index.query_box([0, 0], [[0, 0], [1, 9]]).offsets.tolist() == [0, 1, 3]
    assert index.query_box([0, 0], pd.DataFrame({"y": [9], "x": [1]})).indices.tolist() == [0, 1]
    rows = frame.to_numpy()[:3]
    assert Index(sparse.csr_array(rows)).query_box([1, 0], [2, 0]).indices.tolist() == [2]


def test_bad_boxes_are_refused():
    index = Index(np.eye(2))
    with pytest.raises(ValueError, match="NaN"):
        index.query_box([0, np.nan], [1, 1])
    with pytest.raises(ValueError, match="3 columns"):
        index.query_box([0, 0, 0], [1, 1, 1])
    with pytest.raises(ValueError, match="low has 2 rows, but high has 3"):
        index.query_box(np.zeros((2, 2)), np.ones((3, 2)))
    with pytest.raises(ValueError, match="precomputed"):
        Index(np.eye(2), metric="precomputed").query_box([0, 0], [1, 1])
