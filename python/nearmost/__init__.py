"""Exact nearest-neighbour search."""

from nearmost._config import __version__, config, get_include, show_config
from nearmost._index import Index, knn, load
from nearmost._results import Neighbors, Pairs, RadiusNeighbors
from nearmost._search import Stats

__all__ = [
    "Index",
    "Neighbors",
    "Pairs",
    "RadiusNeighbors",
    "Stats",
    "__version__",
    "config",
    "get_include",
    "knn",
    "load",
    "show_config",
]
