"""The benchmark's workloads, and its check of our answers."""

from dataclasses import replace

import numpy as np
import pytest

from bench.contenders import CONTENDERS, peers_for
from bench.data.distributions import DISTRIBUTIONS
from bench.data.inputs import make_inputs
from bench.oracle import find_fault
from bench.selection import select
from bench.workload import Data, Workload


def test_every_workload_has_its_own_name_a_goal_and_a_peer():
    workloads = select(["full"])
    assert len({workload.title for workload in workloads}) == len(workloads)
    for workload in workloads:
        peers = set(peers_for(workload))
        assert workload.goal and peers and peers <= CONTENDERS.keys(), workload.title


def test_patterns_choose_by_suite_and_name():
    chosen = select(["speed"], ["trees/query-k*", "jacc"])
    assert [each.title for each in chosen] == ["trees/query-k1", "trees/query-k10", "other/jaccard"]


def test_a_random_shape_can_be_run_again_by_its_name():
    many = select(["random-trees"], seed=3, count=9)
    assert select(["random-trees"], ["3-007"], seed=3) == [many[7]]
    assert len({workload.data for workload in many}) == 9


@pytest.mark.parametrize("source", DISTRIBUTIONS)
def test_each_distribution_gives_the_shape_and_type_asked_for(source):
    inputs = make_inputs(Workload("", Data(source, 300, 3, 7, "float32")))
    assert (inputs.rows.shape, inputs.queries.shape) == ((300, 3), (7, 3))
    assert inputs.rows.dtype == inputs.queries.dtype == np.float32


def test_lidar_queries_are_the_next_sweep_in_scan_order():
    inputs = make_inputs(*select(["lidar"], ["next-sweep"]))
    x, y, z = (inputs.queries - [1, 0, 1.8]).reshape(1_000, 32, 3).T
    azimuth, elevation = np.arctan2(y, x) % (2 * np.pi), np.arctan2(z, np.hypot(x, y))
    assert np.ptp(azimuth, axis=0).max() < 1e-4 and np.all(np.diff(azimuth, axis=1) > 0)
    assert np.ptp(elevation, axis=1).max() < 1e-4 and np.all(np.diff(elevation, axis=0) > 0)
    assert np.abs(z[0] + 1.8).max() < 0.1  # The lowest ring lies on the ground.


TRUTH = np.array([3.0, 1.0, 2.0, 1.0])
TWO_NEAREST = Workload("", Data("uniform", 4, 1, 1), k=2)


@pytest.mark.parametrize(
    ("answer", "fault"),
    [
        (([1, 1], [1, 3]), None),
        (([1, 1], [3, 1]), "not in order of distance and row"),
        (([1, 2], [1, 2]), "not the nearest rows"),
        (([1, 1], [1, 2]), "the distances are not those of the rows"),
        (([1, 1], [1, 1]), "repeated or invalid indices"),
        (([1, np.inf], [1, 4]), "1 neighbours, not 2"),
    ],
)
def test_the_check_names_each_kind_of_wrong_answer(answer, fault):
    assert find_fault(TWO_NEAREST, TRUTH, answer) == fault


def test_the_check_counts_the_rows_within_a_radius():
    counting = replace(TWO_NEAREST, task="count", radius=2.5)
    assert find_fault(counting, TRUTH, 3) is None
    assert find_fault(counting, TRUTH, 2) == "counted 2, not 3"
