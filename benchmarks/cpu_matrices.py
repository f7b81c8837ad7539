"""Time `dtw_matrix` and `nw_matrix` on one core, and their peers on the same core."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.inputs import (
    GENE_FILENAME,
    PROTEIN,
    PROTEIN_FILENAME,
    count_cells,
    draw_ragged_lengths,
    generate_sequences,
    generate_series,
    read_public_sequences,
)
from benchmarks.options import AFFINE_GAPS, EDITS, OVERLAP_DISTANCE, SCORE, Options
from benchmarks.peers import (
    AFFINE_SCORING,
    DNA_SCORING,
    PROTEIN_SCORING,
    Peer,
    Scoring,
    run_dtaidistance,
    run_parasail_serially,
    run_pyopal,
    run_rapidfuzz,
)
from benchmarks.reporting import Row
from benchmarks.timing import measure_seconds
from warpmill import Collection, dtw_matrix, nw_matrix

# Approximate number of DP cells per peer run. The peers are slower, so their input is truncated to this cell count.
_DTW_PEER_CELLS = 1e8
_EDIT_PEER_CELLS = 2e10
_SCORE_PEER_CELLS = 3e9
_DISTANCE_PEER_CELLS = 3e8

_TRIAL_QUERY_COUNT = 4
_TRIAL_REFERENCE_COUNT = 64
_GENE_COUNT = 256
_PROTEIN_DISTANCE_RECORD_COUNT = 400
_PARASAIL_SCORE_FUNCTIONS = ("nw_scan_profile_16", "nw_striped_profile_16")
_PARASAIL_DISTANCE_FUNCTIONS = ("sg_stats_scan_16", "sg_stats_striped_16")


def measure_dtw(data_directory: Path | None) -> Iterator[Row]:
    """Time `dtw_matrix` and dtaidistance on one core, and yield the rows of the `cpu-dtw` group."""
    peer = partial(run_dtaidistance, parallel=False)
    lengths_by_title = {
        "length 128": [128] * 1500,
        "length 1,024": [1024] * 256,
        "lengths 64 to 2,048": draw_ragged_lengths(64, 2048, cell_count=3e10).tolist(),
    }
    for title, lengths in lengths_by_title.items():
        yield title, *_compare_with_peer(dtw_matrix, generate_series(lengths), "dtaidistance", peer, _DTW_PEER_CELLS)


def measure_nw(data_directory: Path | None) -> Iterator[Row]:
    """Time `nw_matrix` on generated sequences and the files in `data_directory`, and yield the `cpu-nw` rows."""
    dna_inputs = {"length 128": generate_sequences([128] * 2000), "length 1,024": generate_sequences([1024] * 384)}
    for filename, genes in read_public_sequences(data_directory, GENE_FILENAME).items():
        dna_inputs[filename] = genes.slice_records(0, _GENE_COUNT)
    protein_inputs = {"length 300": generate_sequences([300] * 1000, alphabet=PROTEIN)}
    protein_inputs |= read_public_sequences(data_directory, PROTEIN_FILENAME)
    yield from _measure_scores(dna_inputs, protein_inputs)
    yield from _measure_distances(dna_inputs, protein_inputs)


def _measure_scores(dna_inputs: Mapping[str, Collection], protein_inputs: Mapping[str, Collection]) -> Iterator[Row]:
    peers: dict[str, Peer] = {"RapidFuzz cdist": partial(run_rapidfuzz, workers=1)}
    for name, records in dna_inputs.items():
        for options in (EDITS, SCORE):
            title = f"{options['measure']}, DNA defaults, {name}"
            yield title, *_compare_with_fastest_peer(records, options, peers, _EDIT_PEER_CELLS)

    peers = _create_parasail_peers(_PARASAIL_SCORE_FUNCTIONS, AFFINE_SCORING) | {"PyOpal": run_pyopal}
    for name, records in dna_inputs.items():
        speeds = _compare_with_fastest_peer(records, {**SCORE, **AFFINE_GAPS}, peers, _SCORE_PEER_CELLS)
        yield f"score, DNA, affine, {name}", *speeds

    peers = _create_parasail_peers(_PARASAIL_SCORE_FUNCTIONS, PROTEIN_SCORING) | {"PyOpal": run_pyopal}
    for name, records in protein_inputs.items():
        yield f"score, protein, {name}", *_compare_with_fastest_peer(records, SCORE, peers, _SCORE_PEER_CELLS)


def _measure_distances(dna_inputs: Mapping[str, Collection], protein_inputs: Mapping[str, Collection]) -> Iterator[Row]:
    peers = _create_parasail_peers(_PARASAIL_DISTANCE_FUNCTIONS, DNA_SCORING)
    for name, records in dna_inputs.items():
        subset = records.slice_records(0, len(records) // 2)
        speeds = _compare_with_fastest_peer(subset, OVERLAP_DISTANCE, peers, _DISTANCE_PEER_CELLS)
        yield f"distance, DNA defaults, {name}", *speeds

    peers = _create_parasail_peers(_PARASAIL_DISTANCE_FUNCTIONS, PROTEIN_SCORING)
    for name, records in protein_inputs.items():
        subset = records.slice_records(0, _PROTEIN_DISTANCE_RECORD_COUNT)
        speeds = _compare_with_fastest_peer(subset, OVERLAP_DISTANCE, peers, _DISTANCE_PEER_CELLS)
        yield f"distance, protein, {name}", *speeds


def _create_parasail_peers(function_names: Sequence[str], scoring: Scoring) -> dict[str, Peer]:
    return {f"parasail {name}": partial(run_parasail_serially, name, scoring) for name in function_names}


def _compare_with_fastest_peer(
    records: Collection, options: Options, peers: Mapping[str, Peer], peer_cell_count: float
) -> tuple[str, str]:
    """Compare `nw_matrix` with `options` against the fastest of `peers`, selected on a prefix of `records`."""
    trial_reference = list(records.slice_records(0, _TRIAL_REFERENCE_COUNT))
    trial_query = trial_reference[:_TRIAL_QUERY_COUNT]
    peer_name = min(peers, key=lambda name: measure_seconds(partial(peers[name], trial_query, trial_reference), 1))
    return _compare_with_peer(partial(nw_matrix, **options), records, peer_name, peers[peer_name], peer_cell_count)


def _compare_with_peer(
    compute_matrix: Callable[..., object], records: Collection, peer_name: str, peer: Peer, peer_cell_count: float
) -> tuple[str, str]:
    """Return the formatted GCUPS of `compute_matrix` on `records`, and of `peer` on about `peer_cell_count` cells."""
    gcups = count_cells(records) / measure_seconds(partial(compute_matrix, records, device="cpu", workers=1)) / 1e9
    peer_record_count = max(int(np.searchsorted(records.offsets, peer_cell_count**0.5)), 2)
    subset = records.slice_records(0, peer_record_count)
    peer_gcups = count_cells(subset, subset) / measure_seconds(partial(peer, list(subset), list(subset))) / 1e9
    return f"{gcups:.1f} GCUPS, {gcups / peer_gcups:.1f}x", f"{peer_name} {peer_gcups:.2f}"
