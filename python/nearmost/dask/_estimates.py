"""Metric parameters that come from the data, estimated lazily over all of its shards."""

from typing import Any

import dask.array as da
import numpy as np


def with_estimates(
    data: da.Array, queries: da.Array | None, options: dict[str, Any]
) -> tuple[da.Array, da.Array | None, dict[str, Any]]:
    """The same search, with no parameter left for a shard to estimate from its own rows."""
    metric = options.get("metric")
    if metric not in ("seuclidean", "mahalanobis") or options.get("metric_params"):
        return data, queries, options

    # Building the indexes refuses a value that is not finite, and can say where it is.
    finite = da.where(da.isfinite(data), data, 0).astype(np.float64)
    # Neither metric depends on a column's unit. Powers of two round nothing, and keep the
    # variances within float64.
    _, exponents = da.frexp(abs(finite).max(axis=0))
    units = da.ldexp(1.0, -da.maximum(exponents, -1000))
    # Measuring from the first row gives a constant column a variance of exactly 0.
    gaps = finite * units - finite[0] * units
    variance = gaps.var(axis=0, ddof=1) if metric == "seuclidean" else _covariance(gaps)

    options = {**options, "metric_params": {"V": variance}}
    if options.get("box_size") is not None:
        options["box_size"] = units * np.asarray(options["box_size"])
    return data * units, None if queries is None else queries * units, options


def _covariance(rows: da.Array) -> Any:
    deviations = rows - rows.mean(axis=0)
    return deviations.T @ deviations / (len(rows) - 1)
