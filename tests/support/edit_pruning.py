"""Generate sequences within a few edits of each other, and create edit pruners with given estimates."""

import numpy as np

from tests.reference.nw import reverse_complement
from warpmill.core.collection import create_sequence_collection
from warpmill.methods.nw.edit_pruning.cpu import CpuSearchKernels
from warpmill.methods.nw.metric import create_metric
from warpmill.methods.nw.options import NwOptions

AMINO_ACIDS = "ACDEFGHIKLMNPQRSTVWY"


def generate_variants(seed, record_count, lengths, symbols="ACGT", *, max_edit_count=4, both_strands=False):
    """Return `record_count` sequences over `symbols`, each within `max_edit_count` of an ancestor of one of `lengths`.

    The ancestors do not depend on `seed`. With `both_strands`, about half of the sequences are reverse complements.
    """
    ancestor_rng = np.random.default_rng(0)
    ancestors = [ancestor_rng.choice(list(symbols), length).tolist() for length in lengths]
    rng = np.random.default_rng(seed)
    sequences = []
    for _ in range(record_count):
        variant = list(ancestors[rng.integers(len(ancestors))])
        for _ in range(rng.integers(max_edit_count + 1)):
            start = rng.integers(len(variant) + 1)
            variant[start : start + rng.integers(2)] = rng.choice(list(symbols), rng.integers(2)).tolist()
        sequence = "".join(variant)
        sequences.append(reverse_complement(sequence) if both_strands and rng.integers(2) else sequence)
    return sequences


def collect_sequences(sequences):
    """Return the strings `sequences`, which may be empty, as a collection."""
    return create_sequence_collection([sequence or "-" for sequence in sequences])


def create_edit_metric(sequences, **options):
    """Return the metric of `edits` with `options`, for the strings `sequences`."""
    return create_metric(NwOptions(measure="edits", **{"alphabet": "dna", **options}), [collect_sequences(sequences)])


def create_search_kernels(device_name, device, **overrides):
    """Return the kernels of `device`, with the `times` and `sizes` in `overrides`."""
    if device_name == "cpu":
        return CpuSearchKernels(device, 2, **overrides)
    from warpmill.methods.nw.edit_pruning.gpu import GpuSearchKernels

    return GpuSearchKernels(device, **overrides)


def compute_dense_distances(metric, device_name, query, reference):
    """Return the dense kernel's host matrix of `metric` for the strings `query` and `reference`."""
    kernel = metric.create_dense_kernel(device_name, 1)
    batches = [kernel.load_batch(collect_sequences(sequences)) for sequences in (query, reference)]
    return kernel.device.to_host(kernel.compute_matrix(*batches))
