"""Classification by the most common label among the neighbours."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import sklearn.neighbors
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from nearmost import _core
from nearmost._arguments import as_threads
from nearmost._arrays import as_contiguous
from nearmost._docstrings import documented
from nearmost._errors import short_repr
from nearmost.neighbors._base import NeighborsBase
from nearmost.neighbors._option_docs import ESTIMATOR, FITTING, SEARCHING
from nearmost.neighbors._sklearn_compat import threads_for
from nearmost.neighbors._weights import KNeighborsWeights, RadiusNeighborsWeights

if TYPE_CHECKING:
    from collections.abc import Callable

    from numpy.typing import NDArray

    from nearmost._arrays import Ints
    from nearmost.neighbors._weights import WeightedNeighbors


class Classifier(NeighborsBase):
    _weighted_neighbors: Callable[[Any], WeightedNeighbors]

    @documented(FITTING)
    def fit(self, X: Any, y: Any) -> Self:
        """Indexes a copy of the rows of X, and sets `classes_`.

        Args:
            y: The labels, of shape (rows,) or (rows, outputs).

        Returns:
            This estimator.

        Examples:
            >>> from nearmost.neighbors import KNeighborsClassifier
            >>> KNeighborsClassifier().fit([[0], [1], [5]], [7, 7, 3]).classes_
            array([3, 7])
        """
        y = self._fit(X, y)
        if y.dtype.kind == "b":
            y = y.view(np.uint8) != 0  # `unique` would tell true bytes of 1 and 255 apart.
        self.outputs_2d_ = y.ndim == 2 and y.shape[1] > 1
        y = y if self.outputs_2d_ else column_or_1d(y, warn=True)
        # This check takes as long as the build, and a small range of integers always passes.
        if y.dtype.kind not in "biu" or int(y.max()) - int(y.min()) > len(y) // 4:
            check_classification_targets(y)
        outputs = [np.unique(labels, return_inverse=True) for labels in y.reshape(len(y), -1).T]
        self._codes = [codes.astype(np.int32) for _, codes in outputs]
        self.classes_: Any = self._one_or_all([classes for classes, _ in outputs])
        return self

    @documented(SEARCHING)
    def predict(self, X: Any) -> Any:
        """Gives each query the class with the most votes, or the first such class on a tie.

        Returns:
            The labels, of shape (queries,) or (queries, outputs).

        Raises:
            ValueError: If a query gets no vote, and there is no `outlier_label`.

        Examples:
            >>> from nearmost.neighbors import KNeighborsClassifier
            >>> KNeighborsClassifier(1).fit([[0], [1], [5]], [7, 7, 3]).predict([[2], [4]])
            array([7, 3])
        """
        neighbors = self._weighted_neighbors(X)
        outputs = []
        for output, classes in enumerate(self._classes):
            modes = self._aggregate(_core.weighted_mode, neighbors, output)
            outputs.append(classes[modes])
            if len(outliers := np.flatnonzero(modes < 0)):
                outputs[-1][outliers] = self._outlier_label(output, outliers)
        return np.stack(outputs, axis=1) if self.outputs_2d_ else outputs[0]

    @documented(SEARCHING)
    def predict_proba(self, X: Any) -> Any:
        """Gives each class's share of the votes for each query.

        Returns:
            An array of shape (queries, classes) in the order of `classes_`, or with several outputs
            a list of such arrays.

        Raises:
            ValueError: If a query gets no vote, and there is no `outlier_label`.

        Examples:
            >>> from nearmost.neighbors import KNeighborsClassifier
            >>> KNeighborsClassifier(2).fit([[0], [1], [5]], [7, 7, 3]).predict_proba([[4]])
            array([[0.5, 0.5]])
        """
        neighbors = self._weighted_neighbors(X)
        outputs = []
        for output, classes in enumerate(self._classes):
            outputs.append(
                self._aggregate(_core.class_probabilities, neighbors, output).reshape(
                    -1, len(classes)
                )
            )
            if len(outliers := np.flatnonzero(np.isnan(outputs[-1][:, 0]))):
                outputs[-1][outliers] = classes == self._outlier_label(output, outliers)
        return self._one_or_all(outputs)

    @property
    def _classes(self) -> list[NDArray[Any]]:
        return list(self.classes_) if self.outputs_2d_ else [self.classes_]

    def _one_or_all(self, outputs: list[Any]) -> Any:
        return outputs if self.outputs_2d_ else outputs[0]

    def _aggregate(
        self, function: Callable[..., Any], neighbors: WeightedNeighbors, output: int
    ) -> Any:
        threads = as_threads(threads_for(self.n_jobs))
        codes = as_contiguous(self._codes[output], np.int32)
        return function(neighbors, codes, len(self._classes[output]), threads)

    def _outlier_label(self, output: int, outliers: Ints) -> Any:
        """The label for queries that have no neighbour with a weight above zero."""
        raise ValueError(
            "All neighbors of some sample is getting zero weights. Please modify 'weights' to "
            f"avoid this case if you are using a user-defined function. The samples: {outliers}"
        )


@documented(ESTIMATOR)
class KNeighborsClassifier(Classifier, KNeighborsWeights, sklearn.neighbors.KNeighborsClassifier):
    """Classifies each query by the vote of its nearest rows.

    Examples:
        >>> from nearmost.neighbors import KNeighborsClassifier
        >>> model = KNeighborsClassifier(3).fit([[0], [1], [2], [9]], ["ash", "ash", "oak", "oak"])
        >>> model.predict([[2]]).tolist()
        ['ash']
    """


@documented(ESTIMATOR)
class RadiusNeighborsClassifier(
    Classifier, RadiusNeighborsWeights, sklearn.neighbors.RadiusNeighborsClassifier
):
    """Classifies each query by the vote of the rows at or within a radius.

    Args:
        outlier_label: The label of a query that has no neighbour. It is one label, one for each
            output, "most_frequent", or None to raise an error.

    Examples:
        >>> from nearmost.neighbors import RadiusNeighborsClassifier
        >>> model = RadiusNeighborsClassifier(radius=2, outlier_label="most_frequent")
        >>> model.fit([[0], [1], [5]], [7, 7, 3]).predict([[4], [99]])
        array([3, 7])
    """

    @documented(FITTING)
    def fit(self, X: Any, y: Any) -> Self:
        """Indexes a copy of the rows of X, and sets `classes_` and `outlier_label_`.

        Args:
            y: The labels, of shape (rows,) or (rows, outputs).

        Returns:
            This estimator.

        Raises:
            TypeError: If `outlier_label` does not fit the dtype of y.

        Examples:
            >>> from nearmost.neighbors import RadiusNeighborsClassifier
            >>> RadiusNeighborsClassifier(outlier_label=-1).fit([[0], [5]], [7, 3]).outlier_label_
            [-1]
        """
        super().fit(X, y)
        self.outlier_label_ = None if self.outlier_label is None else self._outlier_labels()
        return self

    def _outlier_labels(self) -> Any:
        given, outputs = self.outlier_label, self._classes
        if isinstance(given, str) and given == "most_frequent":
            return [outputs[i][np.bincount(codes).argmax()] for i, codes in enumerate(self._codes)]
        labels: Any = [given] * len(outputs) if np.isscalar(given) else given
        if len(labels) != len(outputs):
            raise ValueError(
                f"The length of outlier_label is {len(labels)}, but y has {len(outputs)} outputs"
            )
        for label, classes in zip(labels, outputs, strict=True):
            if np.ndim(label) != 0:
                raise TypeError(f"Each outlier_label is supposed to be a scalar, got {label}")
            if np.result_type(classes, np.asarray(label)) != classes.dtype:
                raise TypeError(
                    f"The dtype of outlier_label {short_repr(label)} does not fit that of y, "
                    f"{classes.dtype}"
                )
        return labels

    def _outlier_label(self, output: int, outliers: Ints) -> Any:
        if self.outlier_label_ is None:
            raise ValueError(
                f"No neighbors found for test samples {outliers!r}; "
                "use a larger radius or set outlier_label"
            )
        label = self.outlier_label_[output]
        if label not in self._classes[output]:
            warnings.warn(
                f"Outlier label {label} is not in training classes, so an outlier has "
                "probability 0 for every class.",
                stacklevel=3,
            )
        return label
