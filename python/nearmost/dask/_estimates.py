"""Metric parameters that come from the data, estimated lazily over all of its shards."""

from typing import Any

import dask.array as da

from nearmost._arrays import as_floats
from nearmost._build import metric_parameters
from nearmost.dask._tables import as_lazy_floats


def with_estimates(
    data: da.Array, queries: da.Array | None, options: dict[str, Any]
) -> tuple[da.Array, da.Array | None, dict[str, Any]]:
    """Rewrites a search so that no shard has to estimate a parameter from its own rows alone."""
    metric = options.get("metric")
    given = metric_parameters(options.get("p"), options.get("metric_params")).values()
    if metric not in ("seuclidean", "mahalanobis") or any(value is not None for value in given):
        return data, queries, options

    data = as_lazy_floats(data, "data")
    queries = None if queries is None else as_lazy_floats(queries, "queries")
    # A value that is not finite is left for the builds to refuse, since they can say where it is.
    finite = da.where(da.isfinite(data), data, 0)
    # Neither metric depends on a column's unit. Scaling each column by a power of two rounds
    # nothing, and keeps the variances within the range of float64.
    _, exponents = da.frexp(abs(finite).max(axis=0))
    units = da.ldexp(1.0, -da.maximum(exponents, -1000))
    # Measuring from the first row gives a constant column a variance of exactly 0.
    gaps = finite * units - finite[0] * units
    variance = gaps.var(axis=0, ddof=1) if metric == "seuclidean" else _covariance(gaps)

    options = {**options, "metric_params": {"V": variance}}
    if options.get("box_size") is not None:
        options["box_size"] = units * as_floats(options["box_size"], "box_size")
    return data * units, None if queries is None else queries * units, options


def _covariance(rows: da.Array) -> Any:
    deviations = rows - rows.mean(axis=0)
    return deviations.T @ deviations / (len(rows) - 1)
