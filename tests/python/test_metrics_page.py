"""The table of what runs where, in docs/metrics.md, tells the truth."""

import re
from pathlib import Path

import numpy as np
import pytest

from nearmost import Index

PAGE = (Path(__file__).parents[2] / "docs" / "metrics.md").read_text(encoding="utf-8")
CLAIMS = [
    (name, {"p": 0.5 if "p < 1" in names else 3} if name == "minkowski" else {}, answers)
    for names, *answers in re.findall(r"^\| (.*?) \| (yes|no) \| (yes|no) \| (yes|no) ", PAGE, re.M)
    for name in re.findall(r"`(\w+)`", names)
]
DATA = np.random.default_rng(4).random((20, 2))


@pytest.mark.parametrize(("metric", "options", "answers"), CLAIMS)
def test_the_table_of_what_runs_where(metric, options, answers):
    data = np.eye(3) if metric == "precomputed" else DATA
    for tree, answer in zip(["kd_tree", "ball_tree"], answers, strict=False):
        index = Index(data, metric=metric, algorithm=tree, **options)
        assert index.algorithm == (tree if answer == "yes" else "brute")
    if answers[2] == "yes":
        Index(data, metric=metric, box_size=1, **options)
    else:
        with pytest.raises(ValueError, match="box_size"):
            Index(data, metric=metric, box_size=1, **options)


def test_every_name_is_documented():
    with pytest.raises(ValueError, match="valid names") as refusal:
        Index(DATA, metric="?")
    names = str(refusal.value).split("are: ")[1].split(", ")
    assert [name for name in names if f"`{name}`" not in PAGE] == []
