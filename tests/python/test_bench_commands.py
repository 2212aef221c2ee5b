"""The benchmark's commands, on inputs too small to time. No test depends on a time."""

import json
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from bench import docs, markdown, report, store
from bench.__main__ import main
from bench.cache import CHECKOUT
from bench.compare import Build, compare
from bench.contenders import US
from bench.data.inputs import make_inputs
from bench.process import Worker, WorkerError
from bench.results import Measurement, Row
from bench.selection import select
from bench.workload import Data, Workload

MACHINE = {"processor": "Abacus", "cpus": "2", "python": "3"}
TINY = Workload("tiny", Data("uniform", 200, 3, 20), threads=1)


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NEARMOST_BENCH_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def bench(monkeypatch):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["bench", *map(str, arguments)])
        return main()

    return run


def made_up_row(workload, **peers):
    peers = peers or {"faiss": Measurement(samples=[0.5, 0.4], version="1.0")}
    return Row(workload, MACHINE, {US: Measurement(samples=[0.1, 0.2]), **peers})


@pytest.mark.parametrize("package", ["pyperf", "numpy"])
def test_a_missing_package_gives_a_hint_and_status_2(package):
    hidden = f"import runpy, sys; sys.modules[{package!r}] = None; "
    command = [sys.executable, "-c", hidden + "runpy.run_module('bench', None, '__main__')", "run"]
    run = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True)
    [message] = run.stderr.splitlines()
    assert run.returncode == 2
    assert package in message and "pip install -r bench/requirements.txt" in message


def test_a_run_on_the_users_file_checks_answers_and_writes_json(bench, tmp_path):
    rows, output = tmp_path / "rows.npy", tmp_path / "results.json"
    np.save(rows, np.random.default_rng(0).random((200, 3)))
    assert bench("run", "--data", rows, "--json", output, "--peers", "scipy:serial") == 0
    [row] = json.loads(output.read_text())
    ours, peer = row["measurements"][US], row["measurements"]["scipy:serial"]
    assert ours["status"] == peer["status"] == "ok"
    assert row["ratio"] == min(peer["samples"]) / min(ours["samples"])
    assert ours["work"]["counters"]["distances"] > 0


def test_stored_peers_are_reused_and_stay_as_recorded(bench, capsys):
    [workload] = select(["features"], ["tree-euclidean-small"])
    recorded = made_up_row(workload)
    store.save(recorded)
    assert bench("run", "features", "-m", workload.name, "--reuse-peers", "--peers", "faiss") == 0
    assert "faiss 400 ms (reused)" in capsys.readouterr().out
    assert store.load(workload) == recorded
    assert store.load(replace(workload, k=3)) is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "forests"], "no suite is named 'forests'"),
        (["run", "-m", "nothing-like-it"], "no workload matches"),
        (["run", "--queries", "q.npy"], "--queries goes with --data"),
        (["busy", "-m", "nothing-like-it"], "no workload matches"),
        (["compare", "no/such/build", "HEAD"], "neither a directory"),
    ],
)
def test_a_bad_command_names_its_cause(bench, capsys, arguments, message):
    assert bench(*arguments) == 2
    assert message in capsys.readouterr().err


def test_a_peer_that_overruns_is_cut_off():
    workload = replace(TINY, data=Data("uniform", 20_000, 16, 20_000), threads=None)
    with closing(Worker(threads=1)) as worker:
        worker.ask("load", "scipy", workload, make_inputs(workload))
        with pytest.raises(WorkerError) as raised:
            worker.ask("first_run", 1e-3)
    assert raised.value.status == "cut off"


def test_a_cut_off_peer_gives_a_lower_bound_and_a_wrong_answer_gives_no_ratio():
    row = made_up_row(TINY, a=Measurement("cut off", cutoff=3), b=Measurement("missing"))
    assert (report.fastest_peer(row), report.format_ratio(row)) == ("a over 3 s", "over 30.0x")
    assert "Missing: b." in report.conditions([row])
    row.ours.status = "wrong"
    assert row.ratio is None and row.is_faulty


def test_a_broken_build_is_a_regression(tmp_path):
    (tmp_path / US).mkdir()
    (tmp_path / US / "__init__.py").write_text("raise RuntimeError('broken')")
    [comparison] = compare(Build("old"), Build("new", tmp_path), [TINY])
    assert comparison.is_regression


def test_docs_fills_its_blocks_from_the_store_and_nothing_else(tmp_path):
    page = tmp_path / "speed.md"
    page.write_text("Before\n<!-- bench:trees -->\nstale\n<!-- /bench -->\nAfter\n")
    with pytest.raises(ValueError, match="trees/build has no stored run"):
        docs.update(page, select(["trees"]))
    for workload in select(["trees"]):
        store.save(made_up_row(workload))
    docs.update(page, select(["trees"]))
    text = page.read_text()
    assert text.startswith("Before\n") and text.endswith("<!-- /bench -->\nAfter\n")
    assert "stale" not in text and text.count("4.00x") == 6 and "Abacus" in text
    assert (tmp_path / "speed.png").read_bytes().startswith(b"\x89PNG")


def test_docs_fills_only_the_blocks_asked_for_and_gives_the_range(bench, tmp_path, capsys):
    page = tmp_path / "speed.md"
    markers = "random-scans", "trees avx2", "random-scans avx2"
    blocks = [f"<!-- bench:{marker} -->\nstale\n<!-- /bench -->\n" for marker in markers]
    page.write_text("".join(blocks))
    for number, workload in enumerate(select(["random-scans"], seed=7, count=13), start=1):
        store.save(made_up_row(workload, faiss=Measurement(samples=[number / 10])))
    command = "docs", "--page", page, "--stored", "--label", "avx2", "--seed", 7, "--count", 13
    assert bench(*command, "random-scans") == 0
    text = page.read_text()
    assert text.startswith(blocks[0] + blocks[1]) and text.count("stale") == 2
    assert "median ratio is 7.00x, and the range is 1.00x to 13.0x" in " ".join(text.split())
    assert not list(tmp_path.glob("*.png"))
    assert bench(*command, "scans") == 2
    assert "no block from <!-- bench:scans avx2 -->" in capsys.readouterr().err


def test_a_missing_requirement_gets_a_hint(bench, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "pyperf", None)
    assert bench("run", "quick") == 2
    message = capsys.readouterr().err
    assert "pyperf" in message and "pip install -r bench/requirements.txt" in message


def test_busy_gives_a_ratio_for_each_load(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    command = [sys.executable, "-m", "bench", "busy", "-m", "python/small-knn", "--milliseconds=1"]
    # The output ends only when every worker has, since they inherit it.
    output = subprocess.check_output(command, cwd=CHECKOUT, text=True, timeout=120)
    header, _, row = output.splitlines()
    assert all(load in header for load in ("Idle", "Pool of 4", "Beside 2 busy processes"))
    assert row.startswith("| python/small-knn") and row.count("x of ") == 3


def test_a_name_stays_text_in_a_table():
    body = markdown.table(["Name"], [["a|b\n<i>*c*"]]).splitlines()[2:]
    assert body == [r"| a\|b \<i\>\*c\* |"]
