"""Every native metric in NumPy, with the contract's order of summation and its rescaling.

Each function measures one float64 query against all rows, and gives the library's bits. Calls
that round differently from one implementation to the next go to libm, never to NumPy's own.
"""

import math
from functools import partial

import numpy as np

EARTH_RADIUS = 6371008.8


def libm(function):
    def guarded(*arguments):
        try:
            return function(*arguments)
        except OverflowError:
            return math.inf

    return np.vectorize(guarded, otypes=[float])


sin, cos, asin, power = map(libm, (math.sin, math.cos, math.asin, math.pow))


def total(terms):
    """Sums the last axis in order up to 16 columns, and above that by column mod 8."""
    if terms.shape[-1] <= 16:
        return np.cumsum(terms, axis=-1)[..., -1] + 0.0
    p = [np.cumsum(terms[..., lane::8], axis=-1)[..., -1] + 0.0 for lane in range(8)]
    return ((p[0] + p[1]) + (p[2] + p[3])) + ((p[4] + p[5]) + (p[6] + p[7]))


def is_safe(sums, largest_weight=1.0):
    return (sums >= 1e-280 * max(largest_weight, 1.0)) & (sums <= 1e300)


def rescaled(gaps, raised=np.square, root=np.sqrt):
    largest = np.abs(gaps).max(axis=-1)
    norms = largest * root(total(raised(np.abs(gaps) / largest[..., None])))
    return np.where((largest == 0) | np.isinf(largest), largest, norms)


def length(gaps):
    sums = total(gaps * gaps)
    norms, unsafe = np.sqrt(sums), ~is_safe(sums)
    norms[unsafe] = rescaled(gaps[unsafe])
    return norms


def sqeuclidean(gaps):
    sums = total(gaps * gaps)
    return np.where(is_safe(sums), sums, length(gaps) ** 2)


def minkowski(gaps, p=2, w=None):
    plain = {1: "manhattan", 2: "euclidean", math.inf: "chebyshev"}
    if w is None and p in plain:
        return OF_GAPS[plain[p]](gaps)

    def raised(values):
        return math.prod([values] * int(p)) if p in range(17) else power(values, p)

    def root(sums):
        return np.sqrt(sums) if p == 2 else power(sums, 1 / p)

    w = np.ones(gaps.shape[1]) if w is None else np.asarray(w, float)
    scaled = np.where(w > 0, gaps * root(w), 0)
    if p == math.inf:
        return scaled.max(axis=1)
    sums = total(w * raised(gaps))
    return np.where(is_safe(sums, w.max()), root(sums), rescaled(scaled, raised, root))


def seuclidean(gaps, V):
    variances = np.asarray(V, float)
    sums = total(gaps * gaps / variances)
    safe = is_safe(sums, 1 / variances.min())
    return np.where(safe, np.sqrt(sums), rescaled(gaps * (1 / np.sqrt(variances))))


def cholesky(matrix):
    """The upper triangle, with a row of zeros for each column that depends on earlier ones."""
    rest = np.array(matrix, float)
    upper = np.zeros_like(rest)
    for r in range(len(rest)):
        if rest[r, r] > 0:
            upper[r] = rest[r] / math.sqrt(rest[r, r])
            rest -= np.outer(upper[r], upper[r])
    return upper


def mahalanobis(query, rows, VI):
    """Bit for bit only where the Cholesky factor involves no rounding."""
    return length(total(cholesky(VI) * (query - rows)[:, None, :]))


def unit_vectors(rows):
    """NaN for a row of zeros."""
    safe = is_safe(total(rows * rows))
    rows = np.where(safe[:, None], rows, rows / np.abs(rows).max(axis=1, keepdims=True))
    return rows / np.sqrt(total(rows * rows))[:, None]


def angular(rows):
    """From the first row to the others."""
    units = unit_vectors(rows)
    return np.minimum(total((units[0] - units[1:]) ** 2) / 2, 2)


def cosine(query, rows):
    return np.nan_to_num(angular(np.vstack([query, rows])), nan=1)


def correlation(query, rows):
    rows = np.vstack([query, rows])
    rows = rows - rows[:, :1]
    return angular(rows - (total(rows) / rows.shape[1])[:, None])


def inner_product(query, rows):
    sums = total(query * rows)
    shrunk = total((query * 2.0**-540) * (rows * 2.0**-540))
    return 0.0 - np.where(np.isfinite(sums), sums, np.ldexp(shrunk, 1080))


def spherical(query, rows, half_turn, radius):
    """For longitudes within a full turn of 0."""
    unit = math.pi / half_turn
    turn = np.abs(query[1] - rows[:, 1])
    turn = np.where(turn > half_turn, turn - 2 * half_turn, turn)
    north, east = sin((query[0] - rows[:, 0]) * unit / 2), sin(turn * unit / 2)
    narrowing = math.cos(query[0] * unit) * cos(rows[:, 0] * unit)
    sums = north * north + narrowing * east * east
    tiny = np.hypot(north, np.sqrt(np.abs(narrowing)) * east)
    return 2 * radius * asin(np.where(is_safe(np.abs(sums)), np.sqrt(np.clip(sums, 0, 1)), tiny))


def ratio(part, whole):
    return np.where(whole == 0, 0.0, part / whole)


def canberra(query, rows):
    scale = np.where(np.isinf(np.abs(query) + np.abs(rows)), 0.5, 1)
    a, b = query * scale, rows * scale
    return total(ratio(np.abs(a - b), np.abs(a) + np.abs(b)))


def braycurtis(query, rows):
    sizes = total(np.abs(query)) + total(np.abs(rows))
    a, b = query * 2.0**-64, rows * 2.0**-64
    shrunk = total(np.abs(a - b)) / total(np.abs(a) + np.abs(b))
    return np.where(sizes < 1e300, ratio(total(np.abs(query - rows)), sizes), shrunk)


def nan_euclidean(query, rows):
    missing = np.isnan(query - rows)
    gaps = np.where(missing, 0, query - rows)
    weight = len(query) / (~missing).sum(axis=1)
    sums = total(gaps * gaps)
    return np.where(is_safe(sums), np.sqrt(sums * weight), rescaled(gaps) * np.sqrt(weight))


def boolean(formula):
    """`formula` takes the counts of true-true, true-false, false-true and false-false columns."""

    def measure(query, rows):
        a, b = query != 0, rows != 0
        return formula(*(both.sum(axis=1) for both in (a & b, a & ~b, ~a & b, ~a & ~b)))

    return measure


# These see only the absolute gaps, so they also work in a periodic box.
OF_GAPS = {
    "euclidean": length,
    "sqeuclidean": sqeuclidean,
    "manhattan": total,
    "chebyshev": lambda gaps: gaps.max(axis=1),
    "minkowski": minkowski,
    "seuclidean": seuclidean,
}

BOOLEAN = {
    "jaccard": boolean(lambda tt, tf, ft, ff: ratio(tf + ft, tt + tf + ft)),
    "dice": boolean(lambda tt, tf, ft, ff: (tf + ft) / (2 * tt + tf + ft)),
    "rogerstanimoto": boolean(lambda tt, tf, ft, ff: 2 * (tf + ft) / (tt + ff + 2 * (tf + ft))),
    "russellrao": boolean(lambda tt, tf, ft, ff: (tf + ft + ff) / (tt + tf + ft + ff)),
    "sokalsneath": boolean(lambda tt, tf, ft, ff: 2 * (tf + ft) / (tt + 2 * (tf + ft))),
    "yule": boolean(lambda tt, tf, ft, ff: ratio(2 * tf * ft, tt * ff + tf * ft)),
}

OF_ROWS = BOOLEAN | {
    "mahalanobis": mahalanobis,
    "cosine": cosine,
    "correlation": correlation,
    "inner_product": inner_product,
    "haversine": partial(spherical, half_turn=math.pi, radius=1),
    "great_circle": partial(spherical, half_turn=180, radius=EARTH_RADIUS),
    "canberra": canberra,
    "braycurtis": braycurtis,
    "nan_euclidean": nan_euclidean,
    "hamming": lambda query, rows: (query != rows).sum(axis=1) / len(query),
}
