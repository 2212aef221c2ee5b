"""The index that rows can be added to and removed from."""

from __future__ import annotations

from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from nearmost import _core, _storage
from nearmost._arguments import as_count
from nearmost._arrays import as_array, as_contiguous
from nearmost._build import check_options
from nearmost._columns import names_of
from nearmost._docstrings import documented
from nearmost._groups import Groups
from nearmost._input import as_added_rows, as_data, schema_for, with_names_of
from nearmost._option_docs import BUILDING
from nearmost._results import NO_ID
from nearmost._searches import Searches

if TYPE_CHECKING:
    from collections.abc import Mapping

    from numpy.typing import ArrayLike

    from nearmost._arrays import Floats, Ints
    from nearmost._build import Algorithm, NanPolicy
    from nearmost._input import Points, Rows


@documented(BUILDING)
class DynamicIndex(Searches):
    """An index of dense rows that can be added and removed, and that names each row by an id.

    Every search returns what an `Index` of the live rows, in the order added, would, with ids in
    place of row numbers. `allowed` and a search without queries follow the order of `ids`. An empty
    slot holds `NO_ID`, and k may exceed the live rows.

    Any number of threads may search it and change it. A search sees it as it was before a change or
    after it, and a change that raises leaves it as it was.

    Args:
        data: The first rows, of shape (rows, columns), or None to start empty. "seuclidean" and
            "mahalanobis" estimate their parameters from these rows alone, so without rows they
            need `metric_params`.
        columns: The number of columns, which is required if there is no data.
        ids: The ids of the first rows, as for `add`.
        metric: The name of a built-in metric, such as "euclidean", "cosine" or "great_circle".
        copy: Has no effect, since the rows are always copied.

    Examples:
        >>> index = nearmost.DynamicIndex(columns=2)
        >>> index.add([[0, 0], [3, 4], [6, 8]])
        array([0, 1, 2])
        >>> index.remove([1])
        >>> index.query([4, 5]).indices
        array([2])
        >>> len(index), 1 in index
        (2, False)
    """

    def __init__(
        self,
        data: Points | None = None,
        *,
        columns: int | None = None,
        ids: ArrayLike | None = None,
        metric: str = "euclidean",
        algorithm: Algorithm = "auto",
        p: float | None = None,
        metric_params: Mapping[str, Any] | None = None,
        leaf_size: int | None = None,
        box_size: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        nan_policy: NanPolicy = "raise",
        copy: bool = True,
        threads: int | None = None,
    ) -> None:
        options = check_options(metric, algorithm, p, metric_params, leaf_size, nan_policy, threads)
        if options.name == "precomputed":
            raise ValueError(
                "DynamicIndex needs a built-in metric, not a callable or 'precomputed'"
            )
        if data is not None:
            rows, schema, _, _ = as_data(
                data, options.name, options.threads, options.omits_nan, True
            )
            if columns is not None and as_count(columns, "columns") != schema.columns:
                raise ValueError(f"columns is {columns}, but the data has {schema.columns}")
        elif columns is None:
            raise TypeError("DynamicIndex needs data, or else the number of columns")
        elif ids is not None or groups is not None:
            raise TypeError("ids and groups need data; pass them to add with the rows")
        else:
            rows, schema = None, schema_for(options.name, as_count(columns, "columns"), None)
        if schema.names is None and (rows is None or rows.shape[0] == 0):
            _refuse_named({**options.parameters, "box_size": box_size}, schema.columns)
        core = _core.Dynamic(rows, schema.columns, options.settings(schema, box_size))
        self._set_core(core, _storage.Labels(schema.names, Groups()))
        if rows is not None:
            self._add(rows, ids, groups)

    @classmethod
    def _from_core(cls, core: _core.Dynamic, labels: _storage.Labels) -> Self:
        index = cls.__new__(cls)
        index._set_core(core, labels)
        return index

    def _set_core(self, core: _core.Dynamic, labels: _storage.Labels) -> None:
        self._dynamic = core
        self._set_up(core.snapshot(), labels, core.plain_query(), NO_ID)

    def _searchable(self, queries: Rows | None) -> _core.Index:
        return self._dynamic.snapshot_for(queries)

    def _current(self) -> _core.Index:
        return self._dynamic.snapshot()

    def __contains__(self, id: object) -> bool:
        is_id = isinstance(id, Integral) and not isinstance(id, bool) and 0 <= int(id) < NO_ID
        return is_id and self._dynamic.contains(int(id))  # type: ignore[call-overload]

    @property
    def ids(self) -> Ints:
        """The ids of the live rows, in the order added."""
        return self._dynamic.ids()

    def rows(self, ids: ArrayLike) -> Floats:
        """Looks up rows by their ids.

        Args:
            ids: One id, or an array of any shape.

        Returns:
            A float64 copy of the rows, with the shape of `ids` followed by the columns.

        Raises:
            ValueError: If no live row has one of the ids.

        Examples:
            >>> nearmost.DynamicIndex([[0, 0], [3, 4]], ids=[10, 20]).rows(20)
            array([3., 4.])
        """
        wanted = _as_ids(ids)
        return self._dynamic.rows(wanted).reshape(*wanted.shape, self._schema.columns)

    def add(
        self, rows: Points, ids: ArrayLike | None = None, *, groups: ArrayLike | None = None
    ) -> Any:
        """Adds rows, which the next search sees.

        Args:
            rows: A table of shape (rows, columns), or one point of shape (columns,).
            ids: An id for each row, from 0 to `2**63 - 2` and unique among the live rows. None
                counts up from above every id that the index has held.
            groups: A label for each row, or one for all. Either all rows have groups, or none.

        Returns:
            The ids as an int64 array of shape (rows,), or one int for one 1-D row.

        Raises:
            ValueError: If an id is in use or out of range, or the rows have the wrong number of
                columns or a value that the index refuses. No row is added then.

        Examples:
            >>> index = nearmost.DynamicIndex(columns=2)
            >>> index.add([[0, 0], [3, 4]], ids=[10, 20])
            array([10, 20])
            >>> index.add([6, 8])
            21
        """
        if ids is None and groups is None and type(rows) is np.ndarray and not self._schema.boolean:
            first = self._dynamic.add_one(rows)
            if first >= 0:
                return first
        table, flat = as_added_rows(rows, self._schema)
        is_first = len(self) == 0
        added = self._add(table, ids, groups)
        if is_first:
            self._schema = with_names_of(rows, self._schema)
        return int(added[0]) if flat else added

    def remove(self, ids: ArrayLike) -> None:
        """Removes rows by their ids.

        Args:
            ids: One id, or an array or a set of them.

        Raises:
            ValueError: If an id is unknown or repeated. No row is removed then.

        Examples:
            >>> index = nearmost.DynamicIndex([[0], [1], [5]])
            >>> index.remove([0, 2])
            >>> index.ids
            array([1])
        """
        self._dynamic.remove(_as_ids(ids))

    def _add(self, rows: Rows, ids: ArrayLike | None, groups: ArrayLike | None) -> Ints:
        count = rows.shape[0]
        given = None if ids is None else _as_ids(ids).flatten()
        if given is not None and given.size != count:
            raise ValueError(f"there are {given.size} ids for {count} rows")
        with self._groups.adding(groups, count, self) as codes:
            first = self._dynamic.add(rows, given, codes)
        return np.arange(count) + first if given is None else given


def _refuse_named(parameters: dict[str, Any], columns: int) -> None:
    """The core fixes the parameters' order at once, before any row has named the columns."""
    for key, value in parameters.items():
        if names_of(value) not in (None, tuple(range(columns))):
            raise ValueError(
                f"{key} has column names, but an index without rows has none to match them to; "
                "pass a frame with no rows as the data, such as frame[:0], or pass an array"
            )


def _as_ids(ids: Any) -> Ints:
    array = as_array(list(ids) if isinstance(ids, set | frozenset) else ids, "ids")
    if array.dtype.kind == "O" and all(isinstance(each, Integral) for each in array.flat):
        is_in_range = all(0 <= each <= NO_ID for each in array.flat)
    elif array.dtype.kind in "iu" or array.size == 0:
        is_in_range = array.dtype.kind != "u" or array.max(initial=0) <= NO_ID
    else:
        raise TypeError(f"ids must be integers, but have dtype {array.dtype}")
    if not is_in_range:
        raise ValueError("an id must be from 0 to 2^63 - 2")
    return as_contiguous(array, np.int64)
