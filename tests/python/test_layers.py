"""The C++ core's layers: each folder includes only those before it."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2] / "cpp/include/nearmost"
# The public headers of types that the internals share lie between the metrics and the result sets.
LAYERS = [
    "platform",
    "simd",
    "core",
    "metric",
    "public types",
    "result",
    "query",
    "tree",
    "scan",
    "methods",
    "plan",
    "dynamic",
    "io",
    "api",
]
PUBLIC_TYPES = {"options.hpp", "points.hpp", "results.hpp"}
SOURCES = {
    path.relative_to(ROOT).as_posix(): path.read_text("utf-8") for path in ROOT.rglob("*.hpp")
}


def layer_of(header):
    if header.startswith("detail/"):
        return header.split("/")[1]
    return "public types" if header in PUBLIC_TYPES else "api"


def includes(header):
    return re.findall(r'#include "nearmost/(.*\.hpp)"', SOURCES[header])


def test_a_layer_includes_only_those_before_it():
    edges = {(layer_of(a), layer_of(b), a, b) for a in SOURCES for b in includes(a)}
    assert {layer for layer, *_ in edges} == set(LAYERS)
    assert not {edge for edge in edges if LAYERS.index(edge[1]) > LAYERS.index(edge[0])}
    assert not {edge for edge in edges if edge[:2] == ("scan", "tree")}


@pytest.mark.parametrize(
    ("pattern", "homes"),
    [
        (r"#pragma omp|\bomp_\w+\(", ("detail/core/thread_team.hpp",)),
        (
            r"#include <(sys/\w+|unistd|fcntl|pthread|windows|process|libproc)\.h>",
            ("detail/platform/",),
        ),
        (r"\b_mm\w+\(|__builtin_|\basm\b", ("detail/simd/", "detail/platform/")),
    ],
)
def test_openmp_system_calls_and_intrinsics_each_have_one_home(pattern, homes):
    users = {name for name, text in SOURCES.items() if re.search(pattern, text)}
    assert users
    assert not {name for name in users if not name.startswith(homes)}


def test_public_headers_hide_and_restore_the_macros_of_windows():
    for header in SOURCES.keys() - {"nearmost.hpp"}:
        if "/" not in header:
            assert includes(header)[0] == "detail/platform/push_macros.hpp", header
            assert SOURCES[header].endswith('/pop_macros.hpp"\n'), header
