"""neighbor_list, against a loop over every shift of a generous range."""

from itertools import product

import numpy as np
import pytest

import nearmost
from nearmost import neighbor_list
from oracle import assert_same


def plain_list(points, radius, cell, periodic, reach):
    columns = points.shape[1]
    found = []
    for shift in product(*(range(-reach, reach + 1) if flag else [0] for flag in periodic)):
        offset = sum(steps * vector for steps, vector in zip(shift, cell, strict=True))
        vectors = (points[None] - points[:, None]) + offset
        lengths = np.sqrt(sum(vectors[..., column] ** 2 for column in range(columns)))
        for i, j in np.argwhere(lengths <= radius):
            assert max(map(abs, shift)) < reach, "the range of shifts is too small"
            if i != j or any(shift):
                found.append((i, j, shift, lengths[i, j], vectors[i, j]))
    found.sort(key=lambda pair: pair[:3])
    shapes = [(-1,), (-1,), (-1, columns), (-1,), (-1, columns)]
    kinds = 3 * [np.int64] + 2 * [float]
    return [
        np.array([pair[at] for pair in found], kinds[at]).reshape(shapes[at]) for at in range(5)
    ]


@pytest.mark.parametrize("seed", range(24))
def test_skewed_cells_open_axes_and_points_outside(seed):
    rng, columns = np.random.default_rng(seed), [3, 3, 2, 1][seed % 4]
    cell = np.eye(columns) + rng.uniform(-0.25, 0.25, (columns, columns))
    periodic = rng.random(columns) < 0.75
    count, radius = [(4, 2.2), (30, 0.7), (150, 0.2)][seed % 3]
    points = rng.uniform(-1, 1.5, (count, columns)) @ cell
    expected = plain_list(points, radius, cell, periodic, 7 if radius > 1 else 5)
    options = {"radius": radius, "cell": cell, "periodic": periodic}
    assert_same(neighbor_list(points, **options), expected)
    first, second, shifts = expected[:3]
    is_forward = np.array([tuple(shift) > (0,) * columns for shift in shifts], bool)
    kept = (first < second) | ((first == second) & is_forward)
    assert_same(neighbor_list(points, half=True, **options), [each[kept] for each in expected])


@pytest.mark.parametrize("shift", [0, 3])
def test_a_lattice_with_pairs_exactly_at_the_radius(shift):
    cell = np.array([[0.3, 0], [0.1, 0.3]])
    points = np.array(list(product(range(3), repeat=2))) / 10 + shift * cell[1]
    for radius in np.unique(plain_list(points, 0.35, cell, [True, True], 4)[3]):
        expected = plain_list(points, radius, cell, [True, True], 4)
        assert_same(neighbor_list(points, radius=radius, cell=cell), expected)


def test_copper_has_42_neighbours_within_5_angstroms():
    corners = np.array(list(product(range(2), repeat=3)))
    basis = np.array([[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 0]]) / 2
    atoms, cell = 3.61 * (corners[:, None] + basis).reshape(32, 3), 7.22 * np.eye(3)
    assert np.bincount(neighbor_list(atoms, radius=5, cell=cell).first).tolist() == 32 * [42]
    with pytest.raises(ValueError, match="neighbor_list"):
        nearmost.Index(atoms, box_size=cell)


def test_many_points_on_several_threads_match_a_periodic_index(rng):
    points = rng.random((20_000, 3))
    pairs = nearmost.Index(points, box_size=1).query_pairs(radius=0.04)
    found = neighbor_list(points, radius=0.04, cell=np.eye(3), half=True, threads=3)
    np.testing.assert_array_equal(np.c_[found.first, found.second], pairs.indices)


def test_no_cell_no_points_and_a_zero_vector_on_an_open_axis(rng):
    points = rng.random((40, 3))
    expected = plain_list(points, 0.4, np.zeros((3, 3)), 3 * [False], 1)
    assert_same(neighbor_list(points.tolist(), radius=0.4), expected)
    slab, flags = np.diag([1.0, 1, 0]), [True, True, False]
    found = neighbor_list(points, radius=0.4, cell=slab, periodic=flags)
    assert_same(found, plain_list(points, 0.4, slab, flags, 3))
    assert neighbor_list(points[:0], radius=1, cell=np.eye(3)).shifts.shape == (0, 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cell": np.ones((3, 3))}, "singular"),
        ({"cell": [[1, 2, 3], [4, 5, 6], [7, 8, 9]]}, "singular"),
        ({"cell": np.eye(3), "radius": 1e4}, "images"),
        ({"cell": np.diag([1, 1, 1e-12])}, "images"),
        ({"cell": np.eye(3), "radius": np.inf}, "images|radius"),
        ({"radius": -1}, "radius"),
        ({"radius": np.nan}, "radius"),
        ({"cell": [1, 1, 1]}, "numpy.diag"),
        ({"cell": np.diag([1, np.nan, 1])}, "finite"),
        ({"cell": np.eye(3), "periodic": [True]}, "one flag or 3"),
        ({"cell": np.eye(3), "points": [[1e30, 0, 0]]}, "cells away"),
        ({"points": [[0, 0, np.nan]]}, "NaN"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        neighbor_list(**{"points": np.eye(3), "radius": 1, **options})


def test_a_fill_value_on_an_open_axis_changes_no_other_pair(rng):
    points, options = rng.random((50, 3)), {"cell": np.eye(3), "periodic": [1, 1, 0], "radius": 0.4}
    found = neighbor_list(np.r_[points, [[0, 0, 1e20]]], **options)
    assert_same(found, neighbor_list(points, **options))
