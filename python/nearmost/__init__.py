"""Exact nearest-neighbour search."""

from nearmost._config import __version__, config, get_include, show_config
from nearmost._dynamic import DynamicIndex
from nearmost._encoded import PackedBits
from nearmost._index import Index, knn, load
from nearmost._neighbor_list import NeighborList, neighbor_list
from nearmost._results import NO_ID, BoxRows, Neighbors, Pairs, RadiusNeighbors
from nearmost._search import Stats

__all__ = [
    "NO_ID",
    "BoxRows",
    "DynamicIndex",
    "Index",
    "NeighborList",
    "Neighbors",
    "PackedBits",
    "Pairs",
    "RadiusNeighbors",
    "Stats",
    "__version__",
    "config",
    "get_include",
    "knn",
    "load",
    "neighbor_list",
    "show_config",
]
