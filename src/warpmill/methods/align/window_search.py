"""Score queries in all regions or in candidate windows."""

from collections.abc import Iterator

import numpy as np

from warpmill.core.arrays import expand_counts
from warpmill.methods.align.chunk import Hits, Queries, ReadChunk
from warpmill.methods.align.tables import (
    BEST_KEY,
    FIRST_END,
    FIRST_RANGE_END,
    LAST_END,
    LAST_RANGE_END,
    LENGTH,
    OFFSET,
    SLACK,
    KeyUnits,
    compute_key_units,
)
from warpmill.methods.align.windows import FORWARD_STRAND, REVERSE_STRAND, compute_max_span, split_windows

_MAX_PAIRS_PER_CALL = 1 << 22


def search_regions(
    chunk: ReadChunk, queries: Queries, query_indices: np.ndarray, cutoffs: np.ndarray
) -> Iterator[Hits]:
    """Yield the best hits in all regions of the queries `query_indices`, which are sorted longest first.

    Also yield the hits within the score range of the best that reach their read's element of `cutoffs`.
    """
    if len(query_indices) == 0:
        return
    kernels = chunk.kernels
    xp = kernels.device.xp
    region_offsets = chunk.regions.offsets
    max_read_length = int(queries.table[query_indices[0], LENGTH])
    target_segment_count = kernels.concurrent_pair_count / len(query_indices)
    segments, _ = split_windows(
        region_offsets[:-1], np.diff(region_offsets), max_read_length, target_segment_count, chunk.options
    )
    segments = segments[np.argsort(-segments[:, LENGTH], kind="stable")]
    device_segments = xp.asarray(segments)
    units, cell_bits = compute_key_units(chunk.options, max_read_length, start_count=None)

    batch_count = min(len(query_indices) * len(segments) // _MAX_PAIRS_PER_CALL + 1, len(query_indices))
    for batch_indices in np.array_split(query_indices, batch_count):
        batch_size = len(batch_indices)
        pair_indices = xp.arange(len(segments) * batch_size, dtype=np.int32)
        segment_indices, table_indices = xp.divmod(pair_indices, np.int32(batch_size))
        read_table = xp.asarray(queries.table[batch_indices])
        results = kernels.compute_best_keys(
            chunk.device_bases, read_table, device_segments, table_indices, segment_indices, units, cell_bits
        )
        # Only the best pairs of each query are copied from the device.
        keys = results[:, BEST_KEY].reshape(len(segments), batch_size)
        best_keys = keys.max(axis=0)
        cutoff_keys = xp.asarray(cutoffs[queries.read_indices[batch_indices]] + units.zero)
        min_keys = xp.minimum(xp.maximum(cutoff_keys, best_keys - units.key_range), best_keys)
        device_best_pairs = xp.flatnonzero(keys >= min_keys)
        best_results = kernels.device.to_host(results[device_best_pairs])
        best_pairs = kernels.device.to_host(device_best_pairs)
        best_queries = batch_indices[best_pairs % batch_size]
        yield _create_hits(chunk, queries, best_queries, segments[best_pairs // batch_size], best_results, units)


def search_candidates(
    chunk: ReadChunk,
    queries: Queries,
    query_indices: np.ndarray,
    candidates: np.ndarray,
    slacks: np.ndarray | None = None,
) -> Iterator[Hits]:
    """Yield a hit for each of the queries `query_indices`, sorted longest first, in each segment of its candidates.

    With `slacks`, one for each candidate, a path that leaves the band of that slack may be missed.
    """
    sorted_queries, first_ranks, query_counts = _match_candidates(queries, query_indices, candidates)
    matched_indices = np.flatnonzero(query_counts)
    _, region_indices, starts, ends, _ = candidates.T
    window_offsets = (chunk.regions.offsets[region_indices] + starts)[matched_indices]
    window_lengths = (ends - starts)[matched_indices]

    max_read_length = int(queries.table[query_indices[0], LENGTH])
    windows_per_pair = len(matched_indices) / max(query_counts.sum(), 1)
    target_segment_count = chunk.kernels.concurrent_pair_count * windows_per_pair + 1
    segments, window_indices = split_windows(
        window_offsets, window_lengths, max_read_length, target_segment_count, chunk.options
    )
    candidate_indices = matched_indices[window_indices]
    pair_counts = query_counts[candidate_indices]
    if slacks is not None:
        is_unsplit = segments[:, LENGTH] == window_lengths[window_indices]
        segments[is_unsplit, SLACK] = slacks[candidate_indices[is_unsplit]]

    batch_count = pair_counts.sum() // _MAX_PAIRS_PER_CALL + 1
    for batch_indices in np.array_split(np.arange(len(segments)), batch_count):
        indices_in_batch, ordinals = expand_counts(pair_counts[batch_indices])
        segment_indices = batch_indices[indices_in_batch]
        pair_queries = sorted_queries[first_ranks[candidate_indices[segment_indices]] + ordinals]
        pair_windows = segments[segment_indices]
        results, units = chunk.compute_best_keys(queries.table[pair_queries], pair_windows, break_ties=False)
        yield _create_hits(chunk, queries, pair_queries, pair_windows, results, units)


def search_windows(
    chunk: ReadChunk,
    queries: Queries,
    query_indices: np.ndarray,
    starts: np.ndarray,
    lengths: np.ndarray,
    min_scores: np.ndarray,
) -> Hits:
    """Return the hit of each of `query_indices` in its window of `starts` and `lengths`, if it reaches `min_scores`."""
    read_table = queries.table[query_indices]
    windows = np.stack([starts, lengths, read_table[:, LENGTH] - min_scores // chunk.options.match], axis=1)
    results, units = chunk.compute_best_keys(read_table, windows, break_ties=False)
    hits = _create_hits(chunk, queries, query_indices, windows, results, units)
    return hits.select_rows(hits.scores >= min_scores)


def _match_candidates(
    queries: Queries, query_indices: np.ndarray, candidates: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return `query_indices` sorted by read and strand, and each candidate's first rank and query count."""
    query_keys = 2 * queries.read_indices[query_indices] + queries.is_reverse[query_indices]
    order = np.argsort(query_keys, kind="stable")
    sorted_keys = query_keys[order]
    read_indices, _, _, _, strands = candidates.T
    first_ranks = np.searchsorted(sorted_keys, 2 * read_indices + (strands == REVERSE_STRAND))
    stop_ranks = np.searchsorted(sorted_keys, 2 * read_indices + (strands != FORWARD_STRAND), "right")
    return query_indices[order], first_ranks, stop_ranks - first_ranks


def _create_hits(
    chunk: ReadChunk,
    queries: Queries,
    query_indices: np.ndarray,
    windows: np.ndarray,
    results: np.ndarray,
    units: KeyUnits,
) -> Hits:
    """Narrow each of `windows` to the columns that can contain the paths that its row of `results` bounds."""
    scores = results[:, BEST_KEY] - units.zero
    read_lengths = queries.table[query_indices, LENGTH]

    def compute_range(min_scores: np.ndarray, first_field: int, last_field: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the bounds of the paths from `min_scores` on that end between `first_field` and `last_field`."""
        max_spans = compute_max_span(read_lengths, min_scores, chunk.options)
        starts = windows[:, OFFSET] + np.maximum(results[:, first_field] - max_spans, 0)
        return starts, windows[:, OFFSET] + np.minimum(results[:, last_field], windows[:, LENGTH])

    outer_range = compute_range(scores - units.key_range, FIRST_RANGE_END, LAST_RANGE_END)
    return Hits(query_indices, *compute_range(scores, FIRST_END, LAST_END), scores, *outer_range)
