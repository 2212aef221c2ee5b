"""Importing the package, and its SIMD levels."""

import os
import subprocess
import sys

import pytest

import nearmost
from nearmost import _simd


def run(code, **environment):
    return subprocess.run(
        [sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True
    )


def test_a_small_search_imports_numpy_alone():
    code = "import sys, nearmost; nearmost.knn([[0], [1]]); print(*sys.modules)"
    modules = set(run(code).stdout.split())
    assert "numpy" in modules
    assert not modules & {"scipy", "sklearn", "dask", "tqdm", "threadpoolctl"}
    assert {name for name in modules if "nearmost._core_" in name} == {
        f"nearmost._core_{_simd.LEVEL}"
    }


@pytest.mark.parametrize(
    ("module", "package", "extra"),
    [("impute", "sklearn", "sklearn"), ("umap", "pynndescent", "umap"), ("xarray",) * 3],
)
def test_an_adapter_without_its_package_names_the_extra(module, package, extra):
    error = run(f"import sys; sys.modules[{package!r}] = None; import nearmost.{module}").stderr
    assert error.endswith(f"comes with nearmost's '{extra}' extra\n")


def test_an_unknown_simd_level_is_refused():
    error = run("import nearmost", NEARMOST_SIMD="mmx").stderr
    assert f"NEARMOST_SIMD is 'mmx', but this processor runs only: {_simd.SUPPORTED[0]}" in error


def test_show_config(capsys):
    nearmost.show_config()
    shown = dict(line.split(": ") for line in capsys.readouterr().out.splitlines())
    assert list(shown) == ["version", "simd", "blas", "threads"]
    assert (shown["version"], shown["simd"]) == (nearmost.__version__, _simd.LEVEL)
