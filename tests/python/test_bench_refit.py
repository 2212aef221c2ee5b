"""Fitting the cost model, from made-up times."""

import re

import pytest

from bench import refit
from bench.cache import CHECKOUT
from bench.refit import Linear, Timing

HEADER = refit.HEADER.read_text(encoding="utf-8")


def fitted(lines):
    return {name: cost for name, (cost, _) in refit.fit(map(Timing.parse, lines)).items()}


def test_every_linear_cost_is_read_and_timed():
    names = set(re.findall(r"\bLinear (\w+) *[{=]", HEADER))
    assert names and names == refit.declared(HEADER).keys()
    program = (CHECKOUT / "bench/cpp/costs.cpp").read_text(encoding="utf-8")
    assert not names - set(re.findall(r'"(\w+)",', program)), "time these in bench/cpp/costs.cpp"


def test_a_compound_step_is_fitted_to_what_the_simple_ones_leave():
    lines = []
    for size in 2, 8, 50:
        lines.append(f"{10 * (3 + 2 * size)} read 10 {size}")
        for pairs in 1, 100:
            time = (3 + 2 * size) + pairs * (1 + size / 4) + 7 * size
            lines.append(f"{time} read 1 {size} compare {pairs} {size} pack 1 {size}")
    expected = {"read": (3, 2), "compare": (1, 0.25), "pack": (0, 7)}
    assert fitted(lines) == {name: pytest.approx(pair, abs=1e-9) for name, pair in expected.items()}


def test_no_part_of_a_cost_is_negative():
    cost = fitted(["1 step 1 2", "9 step 1 4", "25 step 1 8"])["step"]
    assert cost.fixed == 0 and cost.per_unit > 0


def test_an_update_changes_only_the_numbers():
    costs = refit.declared(HEADER) | {"copy_row": Linear(1234.5, 0.012345)}
    expected = re.sub(r"Linear copy_row\{.*?\}", "Linear copy_row{1230, 0.0123}", HEADER)
    assert refit.rewritten(HEADER, costs) == expected != HEADER
