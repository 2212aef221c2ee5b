"""Runs each example of two pages from the page's own text, and checks what it computed."""

import re
import shlex
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pyod.models.knn
import pytest
import yaml
from numpy.testing import assert_allclose, assert_array_equal
from openTSNE.affinity import PerplexityBasedNN
from sklearn.cluster import DBSCAN
from sklearn.metrics.pairwise import haversine_distances
from umap import UMAP

import nearmost
from bench import commands
from bench.__main__ import main
from oracle import Oracle

DOCS = Path(__file__).parents[2] / "docs"


def code_blocks(language):
    """The code under each heading that has any."""
    text = "".join((DOCS / page).read_text("utf-8") for page in ("integrations.md", "recipes.md"))
    blocks = {
        section.partition("\n")[0]: re.findall(rf"^```{language}\n(.*?)^```", section, re.M | re.S)
        for section in text.split("\n## ")
    }
    return {heading: "".join(code) for heading, code in blocks.items() if code}


EXAMPLES = code_blocks("python")
CHECKS = {}


def checks(heading):
    return lambda check: CHECKS.setdefault(heading, check)


@pytest.mark.parametrize("heading", EXAMPLES)
def test_example(heading, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # One example replaces this class, which is then put back.
    monkeypatch.setattr(pyod.models.knn, "NearestNeighbors", pyod.models.knn.NearestNeighbors)
    variables = {}
    exec(compile(EXAMPLES[heading], heading, "exec"), variables)
    CHECKS[heading](SimpleNamespace(**variables))


def test_every_check_has_its_example():
    assert CHECKS.keys() == EXAMPLES.keys()


def test_the_workflows_comparison_runs_and_writes_the_summary(tmp_path, monkeypatch):
    [workflow] = code_blocks("yaml").values()
    command = yaml.safe_load(workflow)["jobs"]["compare"]["steps"][-1]["run"]
    summary = tmp_path / "summary.md"
    words = shlex.split(command.replace("$GITHUB_STEP_SUMMARY", str(summary)))
    assert words[:3] == ["python", "-m", "bench"]
    # The installed build stands for both commits, and one round is too few for a verdict on time.
    monkeypatch.setattr(commands, "build_directory", lambda _: Path(nearmost.__file__).parents[1])
    monkeypatch.setattr(sys, "argv", [*words[2:], "--rounds", "1", "--match", "tree-k10"])
    monkeypatch.setenv("NEARMOST_BENCH_CACHE", str(tmp_path))
    assert main() == 0
    assert "tree-k10" in summary.read_text("utf-8")


def assert_scanpys_graph(cells, rows, **metric):
    indices = cells.obsp["distances"].indices.reshape(len(rows), -1)
    assert_array_equal(indices[:, 1:], Oracle(rows, **metric).query(15)[1])


@checks("KNNImputer")
def _(ran):
    assert ran.filled[1, 1] == 20


@checks("UMAP")
def _(ran):
    assert ran.placed.shape == (5, 2) and np.isfinite(ran.placed).all()


@checks("xarray")
def _(ran):
    assert ran.nearest.temperature == 28.1


@checks("scanpy")
def _(ran):
    assert_scanpys_graph(ran.cells, ran.cells.X, metric="cosine")


@checks("PyOD")
def _(ran):
    assert type(ran.detector.neigh_) is ran.NearestNeighbors
    assert ran.is_outlier.tolist() == [0, 1]


@checks("One graph for several UMAP runs")
def _(ran):
    for model in ran.models:
        own = UMAP(model.n_neighbors, n_epochs=model.n_epochs).fit(ran.X)
        assert_allclose(model.graph_.toarray(), own.graph_.toarray(), atol=1e-4)


@checks("A graph for scanpy")
def _(ran):
    assert_scanpys_graph(ran.cells, ran.cells.obsm["X_pca"])


@checks("A graph for openTSNE")
def _(ran):
    own = PerplexityBasedNN(ran.X, perplexity=10, method="exact")
    assert_allclose(ran.embedding.affinities.P.toarray(), own.P.toarray(), atol=1e-9)


@checks("DBSCAN")
def _(ran):
    assert_array_equal(ran.labels, DBSCAN(eps=0.2).fit_predict(ran.X))
    assert set(ran.labels) == {0, 1}


@checks("De-duplicating embeddings")
def _(ran):
    assert_array_equal(ran.unique, ran.embeddings[:900])


@checks("The nearest place from a GeoDataFrame")
def _(ran):
    assert ran.peaks["town"].tolist() == ["Zermatt", "Chamonix"]
    in_metres = ran.peaks.to_crs(32632).distance(ran.towns[:2].to_crs(32632))
    assert_allclose(ran.peaks["metres"], in_metres, rtol=0.005)


@checks("Regridding")
def _(ran):
    cells = np.c_[ran.field.lat.data.ravel(), ran.field.lon.data.ravel()]
    wanted = [(lat, lon) for lat in ran.lat.data for lon in ran.lon.data]
    nearest = haversine_distances(np.radians(wanted), np.radians(cells)).argmin(axis=1)
    assert_array_equal(ran.regular.transpose("y", "x").data.ravel(), ran.field.data.flat[nearest])


@checks("Aligning point clouds with ICP")
def _(ran):
    assert_allclose(ran.cloud, ran.target[:500], atol=1e-9)


@checks("A live store")
def _(ran):
    distances, rows = Oracle(ran.vectors, metric="cosine").query(5)
    assert_array_equal(ran.ids, 1000 + rows[7])
    assert_allclose(ran.similarities, 1 - distances[7])
    assert len(ran.store) == 99


@checks("Neighbours in a crystal")
def _(ran):
    assert ran.coordination.tolist() == [12]
    assert_allclose(ran.distances, 3.615 / 2**0.5)


@checks("polars and Arrow tables")
def _(ran):
    assert ran.nearest_shops.to_list() == ["east", "north"]
    assert ran.best.tolist() == [2]
