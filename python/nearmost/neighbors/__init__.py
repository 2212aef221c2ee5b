"""A drop-in for `sklearn.neighbors`. All but the trees and the metric lists need scikit-learn."""

from importlib import import_module
from typing import TYPE_CHECKING

from nearmost._arguments import import_extra
from nearmost.neighbors._metrics import VALID_METRICS, VALID_METRICS_SPARSE
from nearmost.neighbors._trees import BallTree, KDTree

__all__ = [
    "VALID_METRICS",
    "VALID_METRICS_SPARSE",
    "BallTree",
    "KDTree",
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "KNeighborsTransformer",
    "KernelDensity",
    "LocalOutlierFactor",
    "NearestCentroid",
    "NearestNeighbors",
    "NeighborhoodComponentsAnalysis",
    "RadiusNeighborsClassifier",
    "RadiusNeighborsRegressor",
    "RadiusNeighborsTransformer",
    "kneighbors_graph",
    "radius_neighbors_graph",
    "sort_graph_by_row_values",
]

if TYPE_CHECKING:
    from sklearn.neighbors import (
        NearestCentroid,
        NeighborhoodComponentsAnalysis,
        sort_graph_by_row_values,
    )

    from nearmost.neighbors._classifiers import KNeighborsClassifier, RadiusNeighborsClassifier
    from nearmost.neighbors._density import KernelDensity
    from nearmost.neighbors._graphs import (
        KNeighborsTransformer,
        NearestNeighbors,
        RadiusNeighborsTransformer,
        kneighbors_graph,
        radius_neighbors_graph,
    )
    from nearmost.neighbors._outliers import LocalOutlierFactor
    from nearmost.neighbors._regressors import KNeighborsRegressor, RadiusNeighborsRegressor
else:

    def __getattr__(name: str) -> object:
        """Imports scikit-learn, which takes a second, only for the names that need it."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        original = import_extra("sklearn.neighbors", "sklearn")
        for submodule in ("_classifiers", "_density", "_graphs", "_outliers", "_regressors"):
            if name in vars(module := import_module(f"{__name__}.{submodule}")):
                return globals().setdefault(name, getattr(module, name))
        return getattr(original, name)

    def __dir__() -> list[str]:
        return __all__
