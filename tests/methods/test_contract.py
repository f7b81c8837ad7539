"""The contract of a metric, for every entry of METRIC_SPECS."""

import json
import pickle

import numpy as np
import pytest

from tests.support.sequences import generate_related_sequences
from warpmill.core.collection import create_sequence_collection, create_series_collection
from warpmill.core.errors import WarpmillError
from warpmill.methods.registry import METRIC_SPECS

LENGTHS = [5, 40, 17, 33, 8]
COLLECTIONS = {
    "series": create_series_collection([np.random.default_rng(length).normal(size=length) for length in LENGTHS]),
    "sequences": create_sequence_collection(generate_related_sequences(0, LENGTHS, "ACGT")),
}


@pytest.fixture(params=METRIC_SPECS)
def spec(request):
    return METRIC_SPECS[request.param]


def create_metric(spec, **options):
    return spec.create_metric(spec.options_model.parse_values(options), [COLLECTIONS[spec.record_kind]])


def test_metric_is_resolved_and_picklable(spec):
    metric = create_metric(spec)
    key_fields = json.loads(json.dumps(metric.get_key_fields()))
    assert "auto" not in key_fields.values()
    assert pickle.loads(pickle.dumps(metric)).get_key_fields() == key_fields
    assert create_metric(spec, neighbors=2).get_key_fields() == key_fields


def test_cell_count_covers_every_pair(spec):
    metric = create_metric(spec)
    lengths = np.array(LENGTHS)
    assert metric.count_cells(lengths, lengths[:2]) == np.outer(lengths, lengths[:2]).sum()
    assert metric.count_cells(lengths) == np.triu(np.outer(lengths, lengths)).sum()
    assert 0 < metric.get_cell_rate("cpu") < metric.get_cell_rate("gpu")


def test_value_depends_only_on_its_pair(spec, device):
    metric = create_metric(spec)
    records = COLLECTIONS[spec.record_kind]
    kernel = metric.create_kernel(device, 2)
    with kernel.device.open_session():
        batch = kernel.load_batch(records)
        full_matrix = kernel.device.to_host(kernel.compute_matrix(batch))
        columns = kernel.device.to_host(kernel.compute_matrix(batch, kernel.load_batch(records.slice_records(1, 3))))
    assert full_matrix.dtype == metric.dtype
    np.testing.assert_array_equal(full_matrix, full_matrix.T)
    np.testing.assert_array_equal(columns, full_matrix[:, 1:3])


def test_other_record_kind_is_rejected(spec):
    (other_kind,) = COLLECTIONS.keys() - {spec.record_kind}
    with pytest.raises(WarpmillError, match=spec.record_kind):
        spec.create_metric(spec.options_model.parse_values({}), [COLLECTIONS[other_kind]])
