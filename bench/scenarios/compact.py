"""Packed bits beside popcount libraries, and narrow types beside float32."""

from functools import partial
from importlib import import_module

import numpy as np

from bench.data.distributions import Points
from bench.scenarios.scenario import Scenario, Trial, timed

K = 10


def _codes(rows: int, queries: int, bits: int, density: float) -> tuple[Points, Points]:
    rng = np.random.default_rng(0)
    packed = np.packbits(
        rng.integers(256, size=(rows + queries, bits), dtype=np.uint8) < 256 * density, axis=1
    )
    return packed[:rows], packed[rows:]


def _bits(library: str, metric: str, sizes: tuple[int, int, int, float]) -> Trial:
    (rows, queries), module = _codes(*sizes), import_module(library)
    if library == "nearmost":
        arguments = module.PackedBits(rows), module.PackedBits(queries), K
        seconds, found = timed(lambda: module.knn(*arguments, metric=metric))
        return Trial(seconds, found.distances * (sizes[2] if metric == "hamming" else 1))
    if library == "faiss":
        return Trial(*timed(lambda: module.knn_hamming(queries, rows, K)[0]))
    kind = module.MetricKind.Tanimoto
    return Trial(*timed(lambda: module.search(rows, queries, K, kind, exact=True).distances))


def _narrow(dtype: str, widens: bool, batch: int) -> Trial:
    kind = import_module("ml_dtypes").bfloat16 if dtype == "bfloat16" else dtype
    values = (30 * np.random.default_rng(0).standard_normal((101_000, 384), np.float32)).astype(
        kind
    )
    rows, queries = np.split(values.astype(np.float32) if widens else values, [100_000])
    index = import_module("nearmost").Index(rows, metric="cosine")
    calls = np.split(queries, 1_000 // batch)[:50]
    seconds, found = timed(lambda: [index.query(call, K).distances for call in calls])
    return Trial(seconds, np.array(found), f"{index.nbytes / rows.size:.2f} bytes a value")


SCENARIOS = [
    Scenario(
        "compact/hamming",
        "1,000,000 codes of 256 bits, 1,000 queries, k=10",
        {
            name: partial(_bits, name, "hamming", (1_000_000, 1_000, 256, 0.5))
            for name in ("nearmost", "faiss")
        },
    ),
    Scenario(
        "compact/jaccard",
        "200,000 fingerprints of 2,048 bits, 5% set, 200 queries, k=10",
        {
            name.partition(".")[0]: partial(_bits, name, "jaccard", (200_000, 200, 2_048, 0.05))
            for name in ("nearmost", "usearch.index")
        },
    ),
    *(
        Scenario(
            f"compact/{dtype}{suffix}",
            f"100,000 x 384, cosine, k=10, {calls}",
            {
                "nearmost": partial(_narrow, dtype, False, batch),
                "the same as float32": partial(_narrow, dtype, True, batch),
            },
        )
        for dtype in ("float16", "bfloat16", "int8")
        for suffix, batch, calls in [("", 1_000, "1,000 queries"), ("-single", 1, "50 calls")]
    ),
]
