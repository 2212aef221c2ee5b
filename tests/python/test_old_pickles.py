"""Pickles written by a released version load, and answer as a new object does."""

import pickle

import numpy as np
import pytest

from nearmost import neighbors
from pickle_cases import PICKLES
from saved_cases import SAVED


def load(name):
    return pickle.loads((SAVED / "pickles-0.1.0" / f"{name}.pickle").read_bytes())


@pytest.mark.parametrize("name", PICKLES)
def test_a_released_pickle_answers_as_a_new_object_does(name):
    make, read = PICKLES[name]
    old, new = load(name), make()
    assert type(old) is type(new)
    for copy in old, pickle.loads(pickle.dumps(old)):
        for found, expected in zip(read(copy), read(new), strict=True):
            if np.asarray(expected).dtype.kind == "f":
                # The order of a density's sum depends on the SIMD level that built its tree.
                np.testing.assert_allclose(found, expected, rtol=1e-12)
            else:
                np.testing.assert_array_equal(found, expected)


def test_every_class_of_nearmost_neighbors_has_a_pickle():
    members = [getattr(neighbors, name) for name in neighbors.__all__]
    classes = {m for m in members if isinstance(m, type) and m.__module__.startswith("nearmost")}
    assert classes <= {type(load(name)) for name in PICKLES}
