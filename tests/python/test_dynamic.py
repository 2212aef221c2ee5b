"""DynamicIndex answers as a fresh Index of its live rows would, after any changes."""

import pickle
import signal
import threading

import numpy as np
import pandas as pd
import pytest
from ml_dtypes import bfloat16
from scipy import sparse

import nearmost
from children import interrupted, posix_only, under_a_cap
from nearmost import NO_ID, DynamicIndex, Index
from oracle import Oracle, assert_same
from oracle_metrics import BOOLEAN, OF_GAPS, OF_ROWS


class Model:
    """A DynamicIndex, and a dict that is changed in the same way."""

    def __init__(self, first, **options):
        self.index, self.options = DynamicIndex(first, **options), options
        self.live = dict(enumerate(first))

    def add(self, rows, ids=None):
        ids = self.index.add(rows, ids)
        self.live.update(zip(np.ravel(ids).tolist(), np.atleast_2d(rows), strict=True))

    def remove(self, ids):
        self.index.remove(ids)
        for each in np.ravel(ids).tolist():
            del self.live[each]

    def check(self, queries, k, allowed=None, itself=False):
        index, ids = self.index, np.array([*self.live, NO_ID])
        np.testing.assert_array_equal(index.ids, ids[:-1])
        assert len(index) == len(self.live)
        if not self.live:
            assert not index.query(queries, k).found.any()
            assert not index.count_radius(queries, radius=np.inf).any()
            return
        rows = np.array(list(self.live.values()))
        oracle = Oracle(rows, None if itself else queries, **self.options)
        queries = None if itself else queries
        distances, numbers = oracle.query(k, allowed=allowed)
        assert_same(index.query(queries, k, allowed=allowed), (distances, ids[numbers]))
        finite = distances[np.isfinite(distances)]
        radius = max(0, np.median(finite)) if finite.size else 1
        *arrays, numbers = oracle.query_radius(radius, allowed=allowed)
        found = index.query_radius(queries, radius=radius, allowed=allowed)
        assert_same(found, (*arrays, ids[numbers]))
        counts = index.count_radius(queries, radius=radius, allowed=allowed)
        np.testing.assert_array_equal(counts, np.diff(found.offsets))
        if itself:
            lengths, ends = oracle.query_pairs(radius, allowed=allowed)
            assert_same(index.query_pairs(radius=radius, allowed=allowed), (lengths, ids[ends]))
        elif allowed is None:
            one = index.query(queries[0], k)
            assert_same(one, (distances[0], ids[oracle.query(k)[1][0]]))


def churn(rng, model, draw, steps):
    for _ in range(steps):
        live, action = list(model.live), rng.integers(8)
        if action < 3:
            for row in draw(rng.integers(1, 40)):
                model.add(row)
        elif action < 5:
            count = rng.integers(1, 150)
            unused = np.setdiff1d(np.arange(5000), live)
            model.add(draw(count), rng.permutation(unused)[:count] if action == 3 else None)
        elif action < 7 and live:
            share = rng.choice([0.01, 0.1, 0.6, 1], p=[0.4, 0.3, 0.25, 0.05])
            model.remove(rng.permutation(live)[: 1 + int(share * len(live))])
        else:
            model.index = pickle.loads(pickle.dumps(model.index))
        allowed = rng.random(len(model.live)) < 0.7 if rng.random() < 0.3 else None
        model.check(draw(5), rng.choice([1, 3, 20]), allowed, itself=rng.random() < 0.15)


@pytest.mark.parametrize("columns", [1, 3, 6, 12, 40])
@pytest.mark.parametrize("seed", range(3))
def test_random_changes(columns, seed):
    rng = np.random.default_rng([seed, columns])

    def draw(count):
        """Ties, and rows of every width, so that one index holds several."""
        rows = np.round(rng.random((count, columns)) * 20) / [20, 8, 1][seed]
        return rows.astype(rng.choice(["f8", "f4", "f2", "u1"] if seed else ["f8", "f4"]))

    churn(rng, Model(np.float64(draw(30))), draw, 25)


@pytest.mark.parametrize("metric", sorted((OF_GAPS | OF_ROWS).keys()))
def test_every_metric(rng, metric):
    columns = 2 if metric in ("haversine", "great_circle") else 5
    options = {
        "minkowski": {"p": 3, "metric_params": {"w": [1, 2, 0, 1, 4]}},
        "seuclidean": {"metric_params": {"V": np.arange(1.0, 6)}},
        "mahalanobis": {"metric_params": {"VI": np.diag([1.0, 4, 16, 4, 1])}},
        "manhattan": {"box_size": 1},
    }.get(metric, {})

    def draw(count):
        rows = rng.random((count, columns))
        return np.c_[rows[:, 1:] > 0.5, np.ones(count)] if metric in BOOLEAN else rows

    churn(rng, Model(draw(30), metric=metric, **options), draw, 8)


@pytest.mark.parametrize("algorithm", ["brute", "kd_tree", "ball_tree"])
def test_a_chosen_algorithm_runs(rng, algorithm):
    index, stats = DynamicIndex(rng.random((900, 3)), algorithm=algorithm), nearmost.Stats()
    index.add(rng.random((100, 3)))
    index.query(rng.random((4, 3)), stats=stats)
    assert index.algorithm == algorithm
    assert stats.plans & {"kd_tree", "ball_tree"} == {algorithm} - {"brute"}


@pytest.mark.parametrize("metric", ["seuclidean", "mahalanobis"])
def test_estimated_parameters_are_fixed_when_it_is_made(rng, metric):
    first, queries = rng.random((200, 3)), rng.random((9, 3))
    index = DynamicIndex(first, metric=metric)
    index.remove(index.add(rng.random((5000, 3)) * [1, 100, 1e4]))
    index = pickle.loads(pickle.dumps(index))
    assert_same(index.query(queries, 4), Index(first, metric=metric).query(queries, 4))
    with pytest.raises(ValueError, match="V"):
        DynamicIndex(columns=3, metric=metric)


@pytest.mark.parametrize("columns", [2, 24])
@pytest.mark.parametrize("course", ["sorted", "drifting", "growing"])
def test_rows_that_leave_the_first_ones_behind(rng, columns, course):
    model = Model(rng.random((50, columns)))
    for step in range(1, 41):
        rows = rng.random((60, columns))
        rows = {
            "sorted": step + np.sort(rows, axis=0),
            "drifting": rows + 1e4 * step**2,
            "growing": rows * 2.0**step,
        }[course]
        for part in rows if step % 2 else [rows]:
            model.add(part)
        if course == "drifting" and step > 5:
            model.remove(list(model.live)[:60])
        model.check(np.r_[rows[:3] * (1 + 1e-9), rng.random((2, columns))], 4)


@pytest.mark.parametrize("columns", [3, 64])
def test_memory_stays_near_that_of_a_fresh_index(rng, columns):
    index = DynamicIndex(rng.random((20_000, columns), np.float32))
    fresh = Index(index.rows(index.ids).astype(np.float32))
    for _ in range(150):
        index.remove(rng.choice(index.ids, 400, replace=False))
        index.add(rng.random((400, columns), np.float32))
        assert index.nbytes <= 2 * fresh.nbytes
    index.remove(index.ids)
    assert index.nbytes == 0


def test_an_empty_index():
    index = DynamicIndex(columns=2)
    assert_same(index.query([0, 0], 2), (np.full(2, np.inf), np.full(2, NO_ID)))
    assert index.query().indices.shape == (0, 1)
    assert index.query_pairs(radius=1).indices.shape == (0, 2)
    assert index.query_box([0, 0], [1, 1]).offsets.tolist() == [0, 0]
    assert (index.shape, index.add(np.empty((0, 2))).tolist()) == ((0, 2), [])
    with pytest.raises(ValueError, match="NaN"):
        index.query([0, np.nan])
    assert pickle.loads(pickle.dumps(index)).add([1, 2]) == 0


def test_ids_count_up_and_are_not_reused(tmp_path):
    index = DynamicIndex([[0.0], [1.0]])
    assert (index.add([2.0]), index.add([3.0], 70), index.add([[4.0]]).tolist()) == (2, 70, [71])
    index.remove([71, 0])
    index.save(tmp_path / "saved")
    for mmap in False, True:
        loaded = nearmost.load(tmp_path / "saved", mmap)
        assert (loaded.add([5.0]), loaded.add([6.0], ids=0)) == (72, 0)
        assert loaded.ids.tolist() == [1, 2, 70, 72, 0]
        assert loaded.rows([0, 70]).tolist() == [[6], [3]]
        assert [each in loaded for each in (70, 71, -1, "70", 2**70)] == [True] + 4 * [False]
    assert index.add([7.0], NO_ID - 1) == NO_ID - 1
    with pytest.raises(ValueError, match="cannot count up"):
        index.add([8.0])


REFUSED = [
    (lambda index: index.add([[0, 0], [0, np.nan]]), "NaN .* row 1, column 1"),
    (lambda index: index.add(np.array([np.inf, 0])), "infinity"),
    (lambda index: index.add(np.zeros(3)), "3 columns"),
    (lambda index: index.add(np.zeros((2, 2)), [900, 900]), "900 is given twice"),
    (lambda index: index.add(np.zeros((2, 2)), [900, 7]), "already has the id 7"),
    (lambda index: index.add(np.zeros((2, 2)), [900]), "1 ids for 2 rows"),
    (lambda index: index.add([0, 0], -1), "from 0 to"),
    (lambda index: index.add([0, 0], NO_ID), "from 0 to"),
    (lambda index: index.add([0, 0], 2**64), "from 0 to"),
    (lambda index: index.add([0, 0], groups="a"), "no groups"),
    (lambda index: index.add(sparse.csr_array(np.eye(2))), "only dense"),
    (lambda index: index.remove([3, 300, 900]), "no row has the id 900"),
    (lambda index: index.remove([3, 3]), "no row has the id 3"),
    (lambda index: index.rows([900]), "no row has the id 900"),
]


@pytest.mark.parametrize(("change", "message"), REFUSED)
def test_a_refused_change_changes_nothing(rng, change, message):
    model = Model(rng.random((300, 2)))
    model.add(rng.random(2))
    with pytest.raises(ValueError, match=message):
        change(model.index)
    model.remove([4])
    model.check(rng.random((5, 2)), 300)
    assert model.index.add([0, 0]) == 301


def test_ctrl_c_or_a_lack_of_memory_changes_nothing(rng):
    data = rng.random((2_000_000, 3))
    index = DynamicIndex(data[:1_200_000], threads=1)
    expected, leaving = index.query(data[:9], 3), np.arange(300_000)

    def check():
        assert len(index) == 1_200_000
        assert_same(index.query(data[:9], 3), expected)

    def overreach():
        with pytest.raises(MemoryError):
            index.add(np.broadcast_to(data[0], (20_000_000, 3)))
        check()

    under_a_cap(20, overreach)
    for change in lambda: index.add(data), lambda: index.remove(leaving):
        with interrupted():
            change()
        check()
    index.remove(1_000_000)
    assert 0 in index


@pytest.mark.parametrize("columns", [2, 20])
def test_a_search_sees_a_change_whole_or_not_at_all(rng, columns):
    """Every change adds or removes seven rows, so each count is a multiple of seven."""
    index, done, counts = DynamicIndex(rng.random((700, columns))), threading.Event(), []
    rows, origin = rng.random((300, 7, columns)), np.zeros(columns)

    def search():
        while not done.is_set():
            counts.append(index.count_radius(origin, radius=np.inf))
            counts.append(index.query(origin, 2000).found.sum())

    searchers = [threading.Thread(target=search) for _ in range(3)]
    for thread in searchers:
        thread.start()
    for seven in rows:
        index.add(seven)
        index.remove(rng.choice(index.ids, 7, replace=False))
    done.set()
    for thread in searchers:
        thread.join()
    assert counts and set(counts) <= {700, 707}


def test_groups_holes_and_boxes(rng):
    rows, groups = rng.random((600, 3)), rng.choice(["a", "b", "c"], 600)
    rows[::17, 1] = np.nan
    index = DynamicIndex(rows[:500], groups=groups[:500], nan_policy="omit")
    for at in range(500, 600):
        index.add(rows[at], groups=groups[at])
    index.remove(np.arange(0, 600, 11))
    with pytest.raises(ValueError, match="need them too"):
        index.add(rows[1])
    ids, queries, asked = index.ids, rows[:40] + 0.01, groups[:40]
    fresh, names = Index(rows[ids], groups=groups[ids], nan_policy="omit"), np.append(ids, NO_ID)
    for search in (
        lambda each: each.query(queries, 5, query_groups=asked),
        lambda each: each.query_radius(queries, radius=0.2, query_groups=asked, match="other"),
        lambda each: each.query_box(np.zeros(3), [0.5, np.inf, 0.7]),
        lambda each: each.query(k=2, match="other"),
    ):
        *arrays, numbers = search(fresh)
        for each in index, pickle.loads(pickle.dumps(index)):
            assert_same(search(each), (*arrays, names[numbers]))


def test_it_copies_its_rows():
    rows = np.eye(20)
    index = DynamicIndex(rows, copy=False)
    index.add(rows)
    rows[:] = 9
    np.testing.assert_array_equal(index.rows(index.ids), np.tile(np.eye(20), (2, 1)))


def test_a_name_keeps_its_rows_if_ctrl_c_comes_just_after_they_are_added(monkeypatch):
    index = DynamicIndex([[0]], groups="a")

    class InterruptedLate:
        def __getattr__(self, name, core=index._dynamic):
            return getattr(core, name)

        def add(self, *arguments, core=index._dynamic):
            core.add(*arguments)
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(index, "_dynamic", InterruptedLate())
        index.add([1], groups="b")
    index.add([2], groups="c")
    assert index.query([[0]] * 3, query_groups=["a", "b", "c"]).indices.tolist() == [[0], [1], [2]]


@posix_only
def test_ctrl_c_during_a_short_change_is_heard_before_it_takes_effect(rng):
    rows = rng.random((100_000, 3))
    index = DynamicIndex(rows[:9], threads=1)
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        signal.setitimer(signal.ITIMER_REAL, 0.001)
        index.add(rows)
    signal.signal(signal.SIGALRM, before)
    assert len(index) == 9


def test_a_refused_first_label_does_not_settle_their_kind():
    index = DynamicIndex(columns=1)
    with pytest.raises(ValueError, match="NaN"):
        index.add([np.nan], groups="a")
    assert index.add([0], groups=5) == 0


@pytest.mark.parametrize("kind", ["bits", "float16", "int8"])
def test_a_row_in_a_wider_type_does_not_widen_the_index(rng, kind):
    bits = rng.integers(2, size=(3000, 128))
    rows = nearmost.PackedBits(np.packbits(bits, axis=1)) if kind == "bits" else bits.astype(kind)
    index = DynamicIndex(rows, metric="hamming")
    before = index.nbytes
    index.add(bits[:50].tolist())
    index.query()
    assert index.nbytes < 1.1 * before
    unlike = index.add([0.1] * 128)
    index.query()
    assert index.rows(unlike).tolist() == [0.1] * 128
    index.remove(unlike)
    index.query()
    assert index.nbytes < 1.1 * before
    np.testing.assert_array_equal(index.rows(index.ids), np.r_[bits, bits[:50]])


def test_batches_get_the_plan_of_a_fresh_index_and_single_queries_a_tree(rng):
    rows = rng.normal(size=(30_000, 8)).astype(np.float32)
    index = DynamicIndex(rows)
    assert index.algorithm == Index(rows).algorithm == "brute"
    index.query(rows[0])
    index.add(rows)
    assert index.algorithm == "kd_tree"


def test_the_first_frame_names_the_columns():
    index = DynamicIndex(columns=2)
    index.add(pd.DataFrame({"a": [1], "b": [2]}))
    index.add(pd.DataFrame({"b": [4], "a": [3]}))
    assert index.rows([0, 1]).tolist() == [[1, 2], [3, 4]]


def test_named_parameters_need_named_columns():
    frame, periods = pd.DataFrame({"a": [0, 5], "b": [0, 1]}), pd.Series({"b": 10, "a": 0})
    with pytest.raises(ValueError, match=r"box_size has column names.*frame\[:0\]"):
        DynamicIndex(columns=2, box_size=periods)
    with pytest.raises(ValueError, match="V has column names"):
        DynamicIndex(np.empty((0, 2)), metric="seuclidean", metric_params={"V": periods + 1})
    for index in (
        DynamicIndex(frame[:0], box_size=periods),
        DynamicIndex(columns=2, box_size=pd.Series([0, 10])),
    ):
        index.add(frame)
        assert index.query([10, 0]).indices == [1]


def test_a_boolean_metric_keeps_zeros_and_ones():
    index = DynamicIndex([[5, 0]], metric="jaccard")
    index.add(np.array([0, 3.0]))
    index.add(np.array([-2, -0.0], bfloat16))
    assert index.rows([0, 1, 2]).tolist() == [[1, 0], [0, 1], [1, 0]]
    for data in [[5, 1], [np.nan, 0]], np.array([[5, 1]], bfloat16):
        for kind in Index, DynamicIndex:
            index = kind(data, metric="jaccard", nan_policy="omit")
            assert index.query_box([1, 1], [1, 1]).indices.tolist() == [0]
