"""The Needleman-Wunsch implementation of the `Metric` interface."""

import hashlib
from collections.abc import Sequence
from copy import copy
from typing import TYPE_CHECKING, Self

import numpy as np
from pydantic import JsonValue

from warpmill.core import alphabets
from warpmill.core.collection import Collection
from warpmill.core.options import DeviceName
from warpmill.drivers.base import DEFAULT_TUNING, DriverTuning
from warpmill.methods.base import Kernel, Metric
from warpmill.methods.nw.edit_pruning import factory as edit_pruning
from warpmill.methods.nw.identity_pruning import factory as identity_pruning
from warpmill.methods.nw.options import COUNTING_MEASURES, NwOptions
from warpmill.methods.nw.scoring import Scoring, create_scoring, resolve_options
from warpmill.methods.pruner import Pruner

if TYPE_CHECKING:
    from warpmill.methods.nw.similar.kernel import SimilarityKernel

# Approximate cells per second of one CPU core or one GPU, and each recurrence's speed relative to that rate.
_BASE_CELL_RATES = {"cpu": 1.5e10, "gpu": 5e12}
_BIT_PARALLEL_SPEED = 8.0
_SCORE_SPEED = 2.0
_IDENTITY_SPEED = 1.2
_LOCAL_IDENTITY_SPEED = 0.5  # Local keys have no bounded differences, so they require wider cells.
_MISMATCH_SPEED = 0.4
_INT128_SPEED = 0.05
_MAX_64_BIT_MISMATCH_LENGTH = 24_576  # With the default scores of DNA.
_AFFINE_SLOWDOWN = 2
_MIN_BANDED_LENGTH = 4096  # From this length on, the band of a similar pair is a small part of its table.


class NwMetric(Metric):
    """An alignment measure with resolved `options`, for sequences of up to `max_length` symbols.

    Identities and distances are float64. The other measures are int32, or int64 if a value could overflow int32.
    """

    options: NwOptions
    has_frequent_duplicates = True

    def __init__(self, options: NwOptions, scoring: Scoring, max_length: int) -> None:
        self.options = options
        self.scoring = scoring
        self.measure = options.measure
        self.higher_is_closer = options.measure in ("identity", "score")
        self.counts_matches = options.measure in COUNTING_MEASURES
        # `edit_weight` is nonzero if the score is a linear function of the edit distance, which is faster to compute.
        self.edit_weight = 0
        if options.measure == "score" and options.mode == "global":
            self.edit_weight = scoring.compute_edit_weight()
        self.is_bit_parallel = options.measure == "edits" or self.edit_weight > 0
        self.skips_cells = max_length >= _MIN_BANDED_LENGTH
        self._max_length = max_length
        self.dtype = self._select_dtype(max_length)

    def create_variant(self, neighbor_count: int | None, measure: str | None = None) -> Self:
        """Return a copy that stores `neighbor_count` neighbours, or the full matrix if that is None.

        If this metric counts matches, `measure` may be "columns": the column count of the same alignments.
        """
        variant = copy(self)
        variant.options = self.options.model_copy(update={"neighbors": neighbor_count})
        variant.measure = measure or self.measure
        return variant

    def encode_strands(self, sequences: Collection, *, is_forward_only: bool = False) -> list[Collection]:
        """Return the codes of `sequences` and, with `both_strands` unless `is_forward_only`, of their other strands."""
        strands = [alphabets.remove_gap_symbols(sequences)]
        if self.options.both_strands and not is_forward_only:
            strands.append(alphabets.reverse_complement(strands[0]))
        return [alphabets.encode_symbols(strand, self.scoring.codes) for strand in strands]

    def create_kernel(
        self, device: DeviceName, thread_count: int, tuning: DriverTuning = DEFAULT_TUNING
    ) -> "SimilarityKernel":
        from warpmill.methods.nw.similar.kernel import create_similarity_kernel

        dense_kernel = self.create_dense_kernel(device, thread_count, tuning)
        return create_similarity_kernel(self, dense_kernel, thread_count, tuning)

    def create_dense_kernel(
        self,
        device: DeviceName,
        thread_count: int,
        tuning: DriverTuning = DEFAULT_TUNING,
        *,
        cell_dtypes: Sequence[str] | None = None,
    ) -> Kernel:
        """Create a kernel that fills every table. `cell_dtypes` overrides the dtypes of its score cells."""
        from warpmill.methods.nw.kernel import EditKernel, ScoreKernel, create_driver_factory

        driver_factory = create_driver_factory(device, thread_count, tuning)
        if self.is_bit_parallel:
            return EditKernel(self, driver_factory)
        return ScoreKernel(self, driver_factory, cell_dtypes)

    def estimate_pruner_load_cost(self, mean_length: float) -> float | None:
        if self.measure in ("score", "mismatches"):
            return None
        pruning = identity_pruning if self.counts_matches else edit_pruning
        return pruning.estimate_load_cost(self, mean_length)

    def create_pruner(self, device: DeviceName, thread_count: int, tuning: DriverTuning = DEFAULT_TUNING) -> Pruner:
        pruning = identity_pruning if self.counts_matches else edit_pruning
        return pruning.create_pruner(self, device, thread_count, tuning)

    def get_cell_rate(self, device: DeviceName) -> float:
        if self.is_bit_parallel:
            return _BASE_CELL_RATES[device] * _BIT_PARALLEL_SPEED
        relative_speed = _SCORE_SPEED
        if self.measure == "mismatches":
            relative_speed = _INT128_SPEED if self._max_length > _MAX_64_BIT_MISMATCH_LENGTH else _MISMATCH_SPEED
        elif self.counts_matches:
            relative_speed = _LOCAL_IDENTITY_SPEED if self.options.mode == "local" else _IDENTITY_SPEED
        if self.scoring.gap_open > self.scoring.gap_extend:
            relative_speed /= _AFFINE_SLOWDOWN
        return _BASE_CELL_RATES[device] * relative_speed

    def count_cells(self, query_lengths: np.ndarray, reference_lengths: np.ndarray | None = None) -> float:
        strand_count = 2 if self.options.both_strands else 1
        return super().count_cells(query_lengths, reference_lengths) * strand_count

    def get_key_fields(self) -> dict[str, JsonValue]:
        key_fields = super().get_key_fields()
        # These options affect no value. A store with `min_coverage` lacks pairs, so only that value may reuse it.
        del key_fields["min_identity"], key_fields["details"]
        if not self.options.min_coverage:
            del key_fields["min_coverage"]
        # The name of a matrix file does not identify its content.
        key_fields["scores"] = hashlib.sha256(self.scoring.scores.tobytes()).hexdigest()
        if self.options.mode == "local" and self.measure in ("identity", "distance"):
            key_fields["revision"] = 2  # Revision 1 could miscount the columns of short sequences on a GPU.
        return key_fields

    def _select_dtype(self, max_length: int) -> np.dtype:
        if self.counts_matches:
            return np.dtype(np.int32 if self.measure == "mismatches" else np.float64)
        max_column_magnitude = max(int(np.abs(self.scoring.scores).max()), self.scoring.gap_open)
        max_score_magnitude = 2 * (max_length + 1) * max_column_magnitude
        return np.dtype(np.int32 if max_score_magnitude < np.iinfo(np.int32).max else np.int64)


def create_metric(options: NwOptions, collections: Sequence[Collection]) -> NwMetric:
    """Validate the sequences of `collections`, and resolve `options` for their alphabet and orientations."""
    symbol_counts = [alphabets.count_symbols(sequences) for sequences in collections]
    alphabet = alphabets.guess_alphabet(symbol_counts) if options.alphabet == "auto" else options.alphabet
    resolved_options = resolve_options(options, alphabet, collections)
    max_length = max(int(sequences.lengths.max()) for sequences in collections)
    return NwMetric(resolved_options, create_scoring(resolved_options), max_length)
