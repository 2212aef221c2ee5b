"""Every public name has a complete docstring, whose examples run."""

import inspect
import pkgutil
import subprocess
import sys

import pytest

import nearmost
from docstrings import check_docstring, public_objects

CHECKED_IN_TESTS_INTEGRATIONS = {"umap", "xarray"}
SUBMODULES = {each.name for each in pkgutil.iter_modules(nearmost.__path__) if each.name[0] != "_"}
CHECKED = sorted(SUBMODULES - CHECKED_IN_TESTS_INTEGRATIONS)
PUBLIC = public_objects("nearmost", *(f"nearmost.{name}" for name in CHECKED))


@pytest.mark.parametrize("name", PUBLIC)
def test_docstring(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    check_docstring(name, PUBLIC[name])


def test_inherited_and_wrapped_methods_are_among_those_checked():
    assert PUBLIC.keys() >= {
        "nearmost.DynamicIndex.query_box",
        "nearmost.Neighbors.found",
        "nearmost.impute.KNNImputer.transform",
        "nearmost.neighbors.LocalOutlierFactor.predict",
        "nearmost.spatial.KDTree.mins",
    }


def test_knn_shows_the_options_of_the_index_and_of_the_query():
    def defaults(function):
        return {name: each.default for name, each in inspect.signature(function).parameters.items()}

    index = nearmost.Index([[0]])
    assert defaults(nearmost.knn) == defaults(type(index)) | defaults(index.query) | {"copy": False}


def test_the_package_imports_without_docstrings():
    code = "import nearmost.neighbors, nearmost.spatial; assert nearmost.knn.__doc__ is None"
    subprocess.run([sys.executable, "-B", "-OO", "-c", code], check=True)
