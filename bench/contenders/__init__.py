"""Every library and setting that can be timed."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib import import_module
from types import ModuleType

from bench.contenders import abilities, cpp, estimators, mirrors, ours, scans, trees
from bench.contenders.job import Adapter, Job
from bench.data.inputs import Inputs
from bench.workload import Workload

US = "nearmost"


@dataclass(frozen=True)
class Contender:
    name: str  # The library, then a colon and the setting if it has several.
    module: str
    package: str
    adapter: Adapter | None  # None for nearmost, and for C++.
    suits: Callable[[Workload], bool] = lambda _: False
    algorithm: str = "auto"
    starts_threads: bool = False  # For each call, as opposed to keeping a pool.
    serial: bool = False
    takes_mask: bool = False


_SKLEARN = Contender("sklearn", "sklearn.neighbors", "scikit-learn", estimators.nearest_neighbors)
_INTELEX = replace(
    _SKLEARN, name="intelex", module="sklearnex.neighbors", package="scikit-learn-intelex"
)
_PYKDTREE = Contender("pykdtree", "pykdtree.kdtree", "pykdtree", trees.pykdtree, abilities.pykdtree)
_THREAD_STARTERS = [
    Contender("flannrust", "flannrust", "flannrust", trees.flannrust, abilities.flannrust),
    Contender("napf", "napf", "napf", trees.napf, abilities.napf),
    Contender("scipy", "scipy.spatial", "scipy", trees.scipy, abilities.scipy),
    replace(_SKLEARN, suits=abilities.sklearn),
]
# The likely winners come first, since the best time so far sets the cutoff for the rest.
_ALL = [
    Contender(US, US, US, None),
    Contender("nearmost:brute", US, US, None, algorithm="brute"),
    Contender("nearmost:kd_tree", US, US, None, algorithm="kd_tree"),
    replace(_INTELEX, suits=abilities.intelex),
    replace(_INTELEX, name="intelex:brute", suits=abilities.intelex_brute, algorithm="brute"),
    Contender("faiss", "faiss", "faiss-cpu", scans.faiss, abilities.faiss),
    Contender("usearch", "usearch.index", "usearch", scans.usearch, abilities.usearch),
    Contender(
        "sparse_dot_topn",
        "sparse_dot_topn",
        "sparse-dot-topn",
        scans.sparse_dot_topn,
        abilities.sparse_dot_topn,
    ),
    Contender("nanoflann", "ctypes", "nanoflann", None),
    _PYKDTREE,
    replace(_PYKDTREE, name="pykdtree:mask", suits=abilities.pykdtree_mask, takes_mask=True),
    *(replace(each, starts_threads=True) for each in _THREAD_STARTERS),
    *(replace(each, name=f"{each.name}:serial", serial=True) for each in _THREAD_STARTERS),
    replace(_SKLEARN, name="sklearn:brute", suits=abilities.sklearn_brute, algorithm="brute"),
]
CONTENDERS = {contender.name: contender for contender in _ALL}


def library_of(name: str) -> str:
    return name.partition(":")[0]


def peers_for(workload: Workload) -> list[str]:
    if workload.peers is not None:
        return list(workload.peers)
    return [
        contender.name
        for contender in _ALL
        if contender.suits(workload)
        and not (contender.serial and not abilities.is_brief(workload))
        and not (contender.starts_threads and workload.batch == 1)
    ]


def import_library(contender: Contender, workload: Workload) -> ModuleType:
    is_our_mirror = contender.adapter is None and workload.is_mirror
    return import_module(f"{US}.{workload.task}" if is_our_mirror else contender.module)


def make_job(contender: Contender, workload: Workload, inputs: Inputs, threads: int) -> Job:
    if workload.cpp:
        return cpp.job(contender.name, workload)
    module = import_library(contender, workload)
    threads = 1 if contender.serial else threads
    if workload.task == "spatial":
        return mirrors.spatial(module, workload, inputs, threads)
    if workload.task == "neighbors":
        return mirrors.neighbors(module, workload, inputs, threads if contender.adapter else None)
    if contender.name != US:
        workload = replace(workload, algorithm=contender.algorithm)
    if contender.adapter is None:
        return ours.job(module, workload, inputs)
    return _peer_job(contender, contender.adapter, module, workload, inputs, threads)


def _peer_job(
    contender: Contender,
    adapter: Adapter,
    module: ModuleType,
    workload: Workload,
    inputs: Inputs,
    threads: int,
) -> Job:
    """Fill in what a peer lacks, the way that its users would."""
    if inputs.queries is None:
        plain = adapter(module, replace(workload, k=workload.k + 1), inputs, threads)
        return Job(plain.build, lambda index, _: plain.search(index, inputs.rows))
    if inputs.allowed is None or contender.takes_mask:
        return adapter(module, workload, inputs, threads)
    subset = adapter(module, workload, replace(inputs, allowed=None), threads)
    return Job(
        lambda rows: rows,
        lambda rows, queries: subset.search(subset.build(rows[inputs.allowed]), queries),
    )
