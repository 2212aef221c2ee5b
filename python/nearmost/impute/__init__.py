"""A drop-in for `sklearn.impute.KNNImputer`. It needs the `sklearn` extra."""

from nearmost._arguments import import_extra

import_extra("sklearn.impute", "sklearn")

from nearmost.impute._imputer import KNNImputer  # noqa: E402

__all__ = ["KNNImputer"]
