"""Connected components, and their selection for a test set."""

import numpy as np
import pytest
from scipy import sparse

from warpmill import WarpmillError
from warpmill.analysis.holdout import find_component_roots, select_test_components
from warpmill.pairwise.close_pairs import create_pair_array


def test_roots_equal_the_first_record_of_each_component():
    edges = np.tile(np.random.default_rng(0).integers(100, size=(2, 60)), 10)
    _, labels = sparse.csgraph.connected_components(sparse.coo_array((np.ones(600), tuple(edges)), (100, 100)), False)
    roots = find_component_roots(np.array_split(create_pair_array(*edges, 0), 30), 100)
    assert roots.tolist() == [labels.tolist().index(label) for label in labels]


@pytest.mark.parametrize(
    ("sizes", "test_fraction", "expected_size"),
    [
        ([15, 10, 10, 65], 0.2, 20),
        ([1] * 10, 0.001, 1),
        ([1] * 10, 0.999, 9),
        ([95, 3, 2], 0.2, 5),
        ([45, 55], 0.2, 45),
        ([2, 21, 77], 0.2, 23),
        ([45, 55], 0.9, 55),
    ],
)
def test_size_is_close_to_the_fraction_and_a_deviation_is_logged(sizes, test_fraction, expected_size, caplog):
    sizes = np.array(sizes)
    assert sizes[select_test_components(sizes, test_fraction, 0, "input")].sum() == expected_size
    is_deviating = abs(expected_size - test_fraction * sizes.sum()) > 1
    assert (f"the largest has {sizes.max()} records" in caplog.text) == is_deviating


def test_single_component_is_rejected():
    with pytest.raises(WarpmillError, match="close pairs connect all 7 records"):
        select_test_components(np.array([7]), 0.2, 0, "input")
