"""The columns of data frames are matched by name, and read as latitude and longitude by name."""

import copy
import pickle

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import nearmost
import nearmost.dask
from nearmost import Index, knn, neighbors, spatial
from oracle import assert_same
from saved_cases import points
from saved_format import pack, unpack

DATA, QUERIES = points(40, 3), points(6, 3, start=1000)
EXPECTED = knn(DATA, QUERIES, 3)
PLACES, VISITS = points(40, 2) * [10, 60] + [45, 0], points(6, 2, start=1000) * [10, 60] + [45, 0]
NEAREST_PLACES = knn(PLACES, VISITS, 3, metric="great_circle")
LIBRARIES = [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch]


def frame(values, names, order=None, library=pd.DataFrame):
    return library({names[at]: values[:, at] for at in order or range(len(names))})


def dask_frame(columns):
    return dd.from_pandas(pd.DataFrame(columns), npartitions=3)


def sharded(*arguments, **options):
    return dask.compute(*nearmost.dask.knn(*arguments, **options), scheduler="sync")


@pytest.mark.parametrize("query_library", LIBRARIES)
@pytest.mark.parametrize("library", LIBRARIES)
def test_the_same_names_in_another_order(library, query_library):
    data, queries = (
        frame(DATA, "abc", None, library),
        frame(QUERIES, "abc", [1, 2, 0], query_library),
    )
    for search in knn, sharded:
        assert_same(search(data, queries, 3), EXPECTED)
    index = Index(data)
    assert_same(index.query(queries, 3), EXPECTED)
    assert_same(index.query_radius(queries, radius=0.3), index.query_radius(QUERIES, radius=0.3))
    counts = index.count_radius(queries, radius=0.3)
    assert counts.tolist() == index.count_radius(QUERIES, radius=0.3).tolist()


def test_dask_frames():
    data, queries = (
        frame(DATA, "abc", None, dask_frame),
        frame(QUERIES, "abc", [1, 2, 0], dask_frame),
    )
    assert_same(sharded(data, queries, 3), EXPECTED)


@pytest.mark.parametrize("search", [knn, sharded])
def test_one_row_of_a_frame(search):
    row = frame(QUERIES, "abc", [2, 0, 1]).iloc[4]
    assert_same(search(frame(DATA, "abc"), row, 3), [part[4] for part in EXPECTED])


@pytest.mark.parametrize("names", ["bad", "uvw", [2, 1, 0]])
def test_other_names_go_by_position(names):
    assert_same(knn(frame(DATA, "abc"), frame(QUERIES, names), 3), EXPECTED)
    assert_same(knn(DATA, frame(QUERIES, names), 3), EXPECTED)
    assert_same(knn(frame(DATA, names), QUERIES, 3), EXPECTED)


def test_repeated_names_must_keep_their_order():
    index = Index(pd.DataFrame(DATA, columns=list("aab")))
    assert_same(index.query(pd.DataFrame(QUERIES, columns=list("aab")), 3), EXPECTED)
    with pytest.raises(ValueError, match="2 of them are named 'a'"):
        index.query(pd.DataFrame(QUERIES, columns=list("baa")))


@pytest.mark.parametrize(
    "names",
    [
        ["Höhe", "東京", "a\0b"],
        ["column_names", "to_series", "column"],
        [7, 0, 2**62],
        [1, "1", 1.5],
        [("a", 1), ("a", 2), ("b", 1)],
        [0.5, np.inf, np.nan],
        pd.date_range("2020-01-01", periods=3),
    ],
    ids=str,
)
def test_names_survive_every_way_of_copying(names, tmp_path):
    data = pd.DataFrame(DATA, columns=pd.Index(names))
    queries = pd.DataFrame(QUERIES, columns=data.columns).iloc[:, [1, 2, 0]]
    index = Index(data)
    index.save(tmp_path / "saved")
    nearmost.load(tmp_path / "saved").save(tmp_path / "saved again")
    for twin in (
        index,
        nearmost.load(tmp_path / "saved", mmap=True),
        nearmost.load(tmp_path / "saved again"),
        pickle.loads(pickle.dumps(index)),
        copy.deepcopy(index),
    ):
        assert_same(twin.query(queries, 3), EXPECTED)


@pytest.mark.parametrize("damaged", [b'["a"]', b'"abc"', b"\xff", b"[" * 100_000], ids=len)
def test_the_saved_section(damaged, tmp_path):
    path = tmp_path / "saved"
    Index(frame(DATA, ["a", 2, "c"])).save(path)
    sections = unpack(path.read_bytes())
    assert sections["columns"] == b'["a", 2, "c"]'
    path.write_bytes(pack(sections | {"columns": damaged}))
    with pytest.raises(ValueError, match="saved: the saved index is damaged: section 'columns'"):
        nearmost.load(path)


@pytest.mark.parametrize(
    "names",
    [
        ("latitude", "longitude"),
        ("Lat", "Lon"),
        ("LAT", "LNG"),
        ("lat", "long"),
        ("y", "x"),
        ("POINT_Y", "POINT_X"),
        ("decimalLatitude", "decimalLongitude"),
        ("pickupLat", "pickupLng"),
        ("stop_lat", "stop_lon"),
        ("lat_x", "lon_y"),
        ("Latitude (deg)", "Longitude (deg)"),
        ("lat2", "east"),
        ("latDeg", "lonDeg"),
        ("LatDeg", "LngDeg"),
        ("lat_rad", "lonRad"),
        ("latE7", "lngE7"),
        ("GPSLat", "GPSLon"),
        ("YCoordinate", "XCoordinate"),
        ("INTPTLAT", "INTPTLON"),
        ("XLAT", "XLONG"),
        ("LATDD", "LONDD"),
        ("startlat", "startlon"),
        ("glat", "glon"),
        ("platformlat", "platformlong"),
    ],
    ids=" ".join,
)
@pytest.mark.parametrize("order", [[0, 1], [1, 0]])
def test_latitude_and_longitude_in_their_usual_spellings(names, order):
    data, queries = frame(PLACES, names, order), frame(VISITS, names, order)
    for pair in (data, queries), (data, VISITS), (PLACES, queries):
        assert_same(knn(*pair, 3, metric="great_circle"), NEAREST_PLACES)


@pytest.mark.parametrize("names", [("longest", "latency"), ("max", "day"), (1, 0)])
def test_other_names_hold_latitude_first(names):
    found = knn(frame(PLACES, names), frame(VISITS, names), 3, metric="great_circle")
    assert_same(found, NEAREST_PLACES)


@pytest.mark.parametrize("library", [*LIBRARIES, dask_frame])
def test_places_in_every_library_and_interface(library, tmp_path):
    places, visits = np.radians(PLACES), np.radians(VISITS)
    data = frame(places, ["lat", "lon"], [1, 0], library)
    queries = frame(visits, "yx", [1, 0], library)
    expected = knn(places, visits, 3, metric="haversine")
    assert_same(sharded(data, queries, 3, metric="haversine"), expected)
    Index(data, metric="haversine").save(tmp_path / "saved")
    assert_same(nearmost.load(tmp_path / "saved").query(queries, 3), expected)


def test_the_mirrors_treat_names_as_their_originals_do():
    data, queries = frame(DATA, "abc"), frame(QUERIES, "cba")
    for tree in neighbors.KDTree, spatial.KDTree:
        assert_same(tree(data).query(queries, 3), EXPECTED)
    with pytest.raises(ValueError, match="feature names should match"):
        neighbors.NearestNeighbors().fit(data).kneighbors(queries)
    places = np.radians(PLACES)
    mislabelled = frame(places, ["lon", "lat"])
    for search in (
        neighbors.BallTree(mislabelled, metric="haversine").query,
        neighbors.NearestNeighbors(metric="haversine").fit(mislabelled).kneighbors,
    ):
        assert_same(search(mislabelled, 3), knn(places, places, 3, metric="haversine"))


def test_other_metrics_do_not_reorder_x_and_y():
    assert_same(knn(frame(PLACES, "xy"), VISITS, 3), knn(PLACES, VISITS, 3))


@pytest.mark.parametrize("search", [knn, sharded])
def test_each_pandas_row_in_a_list_goes_by_its_own_names(search):
    def rows(values, names, orders):
        return [frame(values, names, orders[at % 2]).iloc[at] for at in range(len(values))]

    data, queries = rows(DATA, "abc", [None, [1, 0, 2]]), rows(QUERIES, "abc", [[2, 0, 1], None])
    assert_same(search(frame(DATA, "abc"), queries, 3), EXPECTED)
    assert_same(search(data, tuple(queries), 3), EXPECTED)
    assert_same(search(data, [QUERIES[0], *queries[1:]], 3), EXPECTED)
    assert_same(search(data, [queries[0], *QUERIES[1:]], 3), EXPECTED)
    places, visits = (rows(part, ["lat", "lon"], [[1, 0], None]) for part in (PLACES, VISITS))
    for pair in (places, visits), (places, VISITS), (PLACES, visits):
        assert_same(search(*pair, 3, metric="great_circle"), NEAREST_PLACES)


WEIGHTS, MATRIX = np.array([3.0, 5, 40]), np.array([[2.0, 1, 0], [1, 9, 2], [0, 2, 30]])
SERIES = pd.Series(WEIGHTS, list("abc"))[list("cab")]
SQUARE = pd.DataFrame(MATRIX, list("abc"), list("abc")).loc[list("cab"), list("cab")]
LABELLED = {
    "series": ("seuclidean", "V", SERIES, WEIGHTS),
    "weights": ("minkowski", "w", SERIES, WEIGHTS),
    "one row": ("seuclidean", "V", pl.from_pandas(SERIES.to_frame().T), WEIGHTS),
    "one column": ("seuclidean", "V", SERIES.to_frame(), WEIGHTS),
    "lazy": ("seuclidean", "V", dd.from_pandas(SERIES, 1, sort=False), WEIGHTS),
    "other names": ("seuclidean", "V", pd.Series(WEIGHTS, list("cax")), WEIGHTS),
    "square": ("mahalanobis", "V", SQUARE, MATRIX),
    "two orders": ("mahalanobis", "VI", SQUARE.loc[list("abc")], MATRIX),
    "named columns": ("mahalanobis", "V", pl.from_pandas(SQUARE), MATRIX),
    "named rows": ("mahalanobis", "V", SQUARE.set_axis(range(3), axis=1), MATRIX),
}


@pytest.mark.parametrize("search", [knn, sharded])
@pytest.mark.parametrize("case", LABELLED)
def test_labelled_parameters_go_by_name(case, search):
    metric, key, labelled, plain = LABELLED[case]
    found = search(frame(DATA, "abc"), QUERIES, 3, metric=metric, metric_params={key: labelled})
    assert_same(found, knn(DATA, QUERIES, 3, metric=metric, metric_params={key: plain}))


@pytest.mark.parametrize("search", [knn, sharded])
def test_labelled_periods_go_by_name(search):
    data = np.array([[0.0, 0, 0], [2.5, 0, 0], [0, 4, 0], [0, 0, 38]])
    distances, _ = search(frame(data, "abc"), data[0], 4, box_size=SERIES)
    assert distances.tolist() == [0, 0.5, 1, 2]
