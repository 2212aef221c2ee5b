"""Fit the linear costs of the cost model to this machine. cpp/costs.cpp takes the times."""

import re
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from scipy.optimize import nnls

from bench import markdown
from bench.cache import CHECKOUT
from bench.contenders import cpp

HEADER = CHECKOUT / "cpp/include/nearmost/detail/core/cost_model.hpp"
DECLARATION = re.compile(r"(?<=constexpr Linear )(\w+)\{([^,{}]+),([^,{}]+)\}")


class Linear(NamedTuple):
    fixed: float
    per_unit: float

    def __call__(self, units: float) -> float:
        return self.fixed + self.per_unit * units

    def __str__(self) -> str:
        return ", ".join(f"{float(f'{part:.3g}'):g}" for part in self)


@dataclass(frozen=True)
class Timing:
    nanoseconds: float
    steps: dict[str, tuple[float, float]]  # By the cost's name: how many, and of how many units.

    @classmethod
    def parse(cls, line: str) -> "Timing":
        time, *words = line.split()
        steps = zip(words[::3], words[1::3], words[2::3], strict=True)
        return cls(float(time), {name: (float(n), float(units)) for name, n, units in steps})

    def share(self, costs: Mapping[str, Linear]) -> float:
        """The share of the time that these costs account for."""
        known = (n * costs[name](units) for name, (n, units) in self.steps.items() if name in costs)
        return sum(known) / self.nanoseconds


def declared(header: str) -> dict[str, Linear]:
    return {name: Linear(*map(float, parts)) for name, *parts in DECLARATION.findall(header)}


def rewritten(header: str, costs: Mapping[str, Linear]) -> str:
    return DECLARATION.sub(lambda found: f"{found[1]}{{{costs[found[1]]}}}", header)


def fit(timings: Iterable[Timing]) -> dict[str, tuple[Linear, list[Timing]]]:
    """Each cost, and the timings that it was fitted to by non-negative least squares.

    Timings with the same steps are fitted together, and the costs that earlier ones have settled
    stay as they are. Errors are relative, so that small sizes count as much as large ones.
    """
    groups: dict[tuple[str, ...], list[Timing]] = {}
    for timing in timings:
        groups.setdefault(tuple(timing.steps), []).append(timing)
    fits: dict[str, tuple[Linear, list[Timing]]] = {}
    for names, group in groups.items():
        if unknown := [name for name in names if name not in fits]:
            settled = {name: cost for name, (cost, _) in fits.items()}
            terms = [_terms(timing, unknown) for timing in group]
            parts, _ = nnls(terms, [1 - timing.share(settled) for timing in group])
            for name, pair in zip(unknown, parts.reshape(-1, 2).tolist(), strict=True):
                fits[name] = Linear(*pair), group
    return fits


def _terms(timing: Timing, names: Sequence[str]) -> list[float]:
    """What multiplies the fixed part and the part per unit of each cost, as shares of the time."""
    steps = [timing.steps[name] for name in names]
    return [n * factor / timing.nanoseconds for n, units in steps for factor in (1, units)]


def _span(values: Sequence[float]) -> str:
    return f"{min(values):.2f} to {max(values):.2f}"


def refit(update: bool) -> None:
    header = HEADER.read_text(encoding="utf-8")
    output = subprocess.check_output([cpp.compile_target("costs") / "costs"], text=True)
    fits, old = fit(map(Timing.parse, output.splitlines())), declared(header)
    if missing := old.keys() - fits.keys():
        raise ValueError(f"bench/cpp/costs.cpp does not time {', '.join(sorted(missing))}")
    new = {name: cost for name, (cost, _) in fits.items()}
    rows = []
    for name, before in old.items():
        after, group = fits[name]
        units = [timing.steps[name][1] for timing in group]
        change = _span([after(size) / before(size) for size in units])
        error = _span([timing.share(new) for timing in group])
        rows.append(
            [name, str(before), str(after), f"{min(units):.3g} to {max(units):.3g}", change, error]
        )
    print(markdown.table(("Cost", "Old", "New", "Units", "New / old", "Model / time"), rows))
    if update:
        HEADER.write_text(rewritten(header, new), encoding="utf-8")
        print(f"Rewrote {HEADER}. Run clang-format on it, and `python -m bench counters`.")
