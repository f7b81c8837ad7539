"""Compute a matrix with a specific driver."""

import math

from warpmill.core.collection import create_sequence_collection, create_series_collection
from warpmill.drivers.base import DriverTuning
from warpmill.methods.registry import METRIC_SPECS

# "many" and "long" send every pair to one driver, and "mixed" sends only row records longer than 40 to the long-pair
# driver. The row blocks are small, so that short records span several.
DRIVER_TUNINGS = {
    "many": DriverTuning(many_pairs_max_row_length=math.inf, row_block_steps=32),
    "long": DriverTuning(many_pairs_max_row_length=-1, row_block_steps=32),
    "mixed": DriverTuning(many_pairs_max_row_length=40, row_block_steps=4),
}


def compute_matrix_with_driver(kind, query, reference, device, driver, *, thread_count=2, **options):
    """Return the matrix of the metric `kind`, computed with `DRIVER_TUNINGS[driver]`. `reference` may be None."""
    spec = METRIC_SPECS[kind]
    create_collection = create_series_collection if spec.record_kind == "series" else create_sequence_collection
    collections = [create_collection(records) for records in (query, reference) if records is not None]
    metric = spec.create_metric(spec.options_model.parse_values(options), collections)
    create_kernel = metric.create_dense_kernel if kind == "nw" else metric.create_kernel
    kernel = create_kernel(device, thread_count, DRIVER_TUNINGS[driver])
    with kernel.device.open_session():
        batches = [kernel.load_batch(collection) for collection in collections]
        return kernel.device.to_host(kernel.compute_matrix(*batches))
