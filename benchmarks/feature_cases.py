"""A benchmark case for each feature, and for each input shape that is hard to parallelise."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from benchmarks.inputs import PROTEIN, generate_collection, generate_graph, generate_sequences, generate_series
from benchmarks.options import AFFINE_GAPS, EDITS, OVERLAP_DISTANCE, READ_ALIGNMENT, SCORE, Options
from benchmarks.peers import (
    AFFINE_SCORING,
    DNA_SCORING,
    PROTEIN_SCORING,
    Peer,
    run_dtaidistance,
    run_parasail_in_threads,
    run_parasail_with_cigars,
    run_rapidfuzz,
)
from warpmill.core.collection import Collection
from warpmill.core.graphs import Records

# A RecordGenerator takes the record lengths and an optional seed.
type RecordGenerator = Callable[..., Collection]
# An InputFactory takes a scale factor, and returns the records of each input of a job.
type InputFactory = Callable[[int], Sequence[Records]]


class Case(NamedTuple):
    """A job of `kind`. `peer` computes the same result on all cores."""

    name: str
    kind: str
    create_inputs: InputFactory
    options: Options
    peer: Peer | None = None


def _create_all_pairs_factory(generate_records: RecordGenerator, record_count: int, length: int) -> InputFactory:
    """Return a factory of one collection with `record_count * scale` records of `length`."""
    return lambda scale: [generate_records([length] * record_count * scale)]


def _create_search_factory(
    generate_records: RecordGenerator, query_count: int, reference_count: int, length: int
) -> InputFactory:
    """Return a factory of `query_count` query and `reference_count * scale` reference records of `length`."""
    return lambda scale: [
        generate_records([length] * query_count, seed=1),
        generate_records([length] * reference_count * scale),
    ]


def _create_outlier_factory(
    generate_records: RecordGenerator, record_count: int, length: int, outlier_length: int
) -> InputFactory:
    """Return a factory of one record of `outlier_length * scale` and `record_count * scale` records of `length`."""
    return lambda scale: [generate_records([outlier_length * scale] + [length] * record_count * scale)]


def _create_long_reference_factory(query_count: int, query_length: int, reference_length: int) -> InputFactory:
    """Return a factory of `query_count` sequences of `query_length` and one of `reference_length * scale`."""
    return lambda scale: [
        generate_sequences([query_length] * query_count, seed=1),
        generate_sequences([reference_length * scale]),
    ]


def _create_pair_factory(generate_records: RecordGenerator, length: int) -> InputFactory:
    """Return a factory of one query and one reference record of about `length * scale`."""
    return lambda scale: [generate_records([length * scale]), generate_records([length * scale + 1], seed=1)]


def _create_read_factory(read_count: int, read_length: int, region_count: int, region_length: int) -> InputFactory:
    """Return a factory of `read_count * scale` reads of `read_length`, and `region_count` reference regions."""
    regions = {"generate": "dna", "count": region_count, "length": region_length}
    reads = {"generate": "reads", "length": read_length, "regions": regions, "indels": 0.004}
    return lambda scale: [generate_collection({**reads, "count": read_count * scale}), generate_collection(regions)]


def _create_graph_inputs(scale: int) -> list[Records]:
    return [generate_graph(10_000 * scale, edges_per_vertex=3)]


def _create_substring_inputs(scale: int) -> list[Records]:
    return [generate_collection({"generate": "dna", "count": 500 * scale, "length": 600, "families": 5})]


def _create_recording_inputs(scale: int) -> list[Records]:
    return [generate_series([100] * 4, seed=1), generate_series([1_000_000 * scale])]


def _create_family_inputs(scale: int) -> list[Records]:
    description = {"generate": "dna", "count": 500 * scale, "length": 300, "families": 50 * scale, "divergence": 0.01}
    return [generate_collection(description)]


def _create_dtw_case(
    name: str, create_inputs: InputFactory, peer: Peer | None = run_dtaidistance, **options: object
) -> Case:
    return Case(f"dtw, {name}", "dtw", create_inputs, options, peer)


def _create_nw_case(name: str, create_inputs: InputFactory, options: Options, peer: Peer | None = None) -> Case:
    return Case(f"nw {options['measure']}, {name}", "nw", create_inputs, options, peer)


def _create_edits_case(name: str, create_inputs: InputFactory) -> Case:
    return _create_nw_case(name, create_inputs, EDITS, run_rapidfuzz)


def _create_align_case(name: str, create_inputs: InputFactory) -> Case:
    return Case(f"align, {name}", "align", create_inputs, READ_ALIGNMENT, run_parasail_with_cigars)


_LOCAL_SCORE: Options = {**SCORE, **AFFINE_GAPS, "mode": "local"}
_LOCAL_SCORE_PEER = partial(run_parasail_in_threads, "sw_striped_16", AFFINE_SCORING)
_DNA_DISTANCE_PEER = partial(run_parasail_in_threads, "sg_stats_scan_16", DNA_SCORING)
_PROTEIN_DISTANCE_PEER = partial(run_parasail_in_threads, "sg_stats_scan_16", PROTEIN_SCORING)
_BANDED_DTW_PEER = partial(run_dtaidistance, window=3)  # dtaidistance's window is the band radius plus 1.

CASES = [
    _create_dtw_case("205 x 129", _create_all_pairs_factory(generate_series, 205, 129)),
    _create_dtw_case("33 x 1,025", _create_all_pairs_factory(generate_series, 33, 1025)),
    _create_dtw_case("float64, 200 x 150", _create_all_pairs_factory(generate_series, 200, 150), dtype="float64"),
    _create_dtw_case(
        "12 channels, 100 x 100", _create_all_pairs_factory(partial(generate_series, channel_count=12), 100, 100)
    ),
    _create_dtw_case(
        "window 2, 200 x 500", _create_all_pairs_factory(generate_series, 200, 500), _BANDED_DTW_PEER, window=2
    ),
    _create_dtw_case(
        "open, znorm, 200 x 150",
        _create_all_pairs_factory(generate_series, 200, 150),
        peer=None,
        mode="open",
        znorm=True,
    ),
    _create_dtw_case("neighbors 5, 1,500 x 24", _create_all_pairs_factory(generate_series, 1500, 24), neighbors=5),
    _create_dtw_case("threshold, 1,500 x 24", _create_all_pairs_factory(generate_series, 1500, 24), threshold=2.5),
    _create_dtw_case("one of 10,000 among 150 x 100", _create_outlier_factory(generate_series, 150, 100, 10_000)),
    _create_dtw_case("one against 100,000 x 50", _create_search_factory(generate_series, 1, 100_000, 50)),
    _create_dtw_case("20 against 100,000 x 5", _create_search_factory(generate_series, 20, 100_000, 5)),
    _create_dtw_case("one pair of 12,000", _create_pair_factory(generate_series, 12_000)),
    _create_nw_case(
        "100 x 257", _create_all_pairs_factory(generate_sequences, 100, 257), OVERLAP_DISTANCE, _DNA_DISTANCE_PEER
    ),
    _create_nw_case(
        "both strands, 70 x 257",
        _create_all_pairs_factory(generate_sequences, 70, 257),
        {**OVERLAP_DISTANCE, "both_strands": True},
    ),
    _create_nw_case(
        "protein, 70 x 300",
        _create_all_pairs_factory(partial(generate_sequences, alphabet=PROTEIN), 70, 300),
        OVERLAP_DISTANCE,
        _PROTEIN_DISTANCE_PEER,
    ),
    _create_nw_case(
        "local, affine, 150 x 257",
        _create_all_pairs_factory(generate_sequences, 150, 257),
        _LOCAL_SCORE,
        _LOCAL_SCORE_PEER,
    ),
    _create_nw_case(
        "local, 128 x 200 in 50,000", _create_long_reference_factory(128, 200, 50_000), _LOCAL_SCORE, _LOCAL_SCORE_PEER
    ),
    _create_edits_case("400 x 257", _create_all_pairs_factory(generate_sequences, 400, 257)),
    _create_edits_case("one of 30,000 among 400 x 100", _create_outlier_factory(generate_sequences, 400, 100, 30_000)),
    _create_edits_case("one against 100,000 x 100", _create_search_factory(generate_sequences, 1, 100_000, 100)),
    _create_edits_case("20 against 100,000 x 12", _create_search_factory(generate_sequences, 20, 100_000, 12)),
    _create_edits_case("one pair of 50,000", _create_pair_factory(generate_sequences, 50_000)),
    _create_nw_case(
        "one pair of 10,000", _create_pair_factory(generate_sequences, 10_000), OVERLAP_DISTANCE, _DNA_DISTANCE_PEER
    ),
    _create_align_case("5,000 x 101 on 5 x 1,000", _create_read_factory(5000, 101, 5, 1000)),
    _create_align_case("10 x 5,000 on 50,000", _create_read_factory(10, 5000, 1, 50_000)),
    Case("patterns, 10,000 vertices", "patterns", _create_graph_inputs, {"min_support": 200, "max_edges": 3}),
    Case("patterns, substrings, 500 x 600", "patterns", _create_substring_inputs, {"min_support": "5%"}),
    Case("elastic, MSM, 205 x 129", "elastic", _create_all_pairs_factory(generate_series, 205, 129), {"metric": "msm"}),
    Case("search, 4 x 100 in 1,000,000", "search", _create_recording_inputs, {"hits": 10}),
    Case("search, window, 4 x 100 in 1,000,000", "search", _create_recording_inputs, {"hits": 10, "window": 5}),
    Case("hits, 3 neighbours, 500 x 300", "nw", _create_family_inputs, {"neighbors": 3, "details": True}),
    Case("cluster, greedy, 500 x 300", "cluster", _create_family_inputs, {"min_identity": 0.97}),
    Case("split, 500 x 300", "split", _create_family_inputs, {"min_identity": 0.9}),
]
