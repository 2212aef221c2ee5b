"""Neighbour lists with all five outputs, beside vesin and ASE."""

from functools import partial
from importlib import import_module

import numpy as np

from bench.scenarios.scenario import Scenario, Trial, timed

RADIUS, DENSITY = 5.0, 0.085
SKEW = np.array([[1, 0, 0], [0.3, 1, 0], [0.2, -0.25, 1]])


def _listed(library: str, atoms: int) -> Trial:
    """The answer is every pair's atoms, shifts and distance, in one order.

    The peers leave out a pair at exactly the radius, which random positions never have.
    """
    module, cell = import_module(library), SKEW * np.cbrt(atoms / DENSITY)
    points = np.random.default_rng(0).uniform(-0.2, 0.8, (atoms, 3)) @ cell
    if library == "nearmost":
        search = partial(module.neighbor_list, points, radius=RADIUS, cell=cell)
    elif library == "vesin":
        calculator = module.NeighborList(cutoff=RADIUS, full_list=True)
        search = partial(calculator.compute, points, cell, True, "ijSdD")
    else:
        search = partial(module.primitive_neighbor_list, "ijSdD", 3 * [True], cell, points, RADIUS)
    runs = 200 if atoms < 100 else 1
    seconds, found = min((timed(search) for _ in range(runs)), key=lambda run: run[0])
    pairs = np.column_stack(found)
    return Trial(seconds, pairs[np.lexsort(pairs.T[4::-1])])


SCENARIOS = [
    Scenario(
        f"crystals/{atoms}-atoms",
        f"a skewed cell with {DENSITY} atoms a cubic unit, radius {RADIUS:g}",
        {name.partition(".")[0]: partial(_listed, name, atoms) for name in ("nearmost", *peers)},
    )
    for atoms, peers in [
        (32, ("vesin", "ase.neighborlist")),
        (2_000, ("vesin", "ase.neighborlist")),
        (50_000, ("vesin",)),
    ]
]
