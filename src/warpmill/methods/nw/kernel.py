"""Select the fastest exact recurrence for two batches of sequences, and convert its results to the measure."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from warpmill.core.arrays import DeviceArray
from warpmill.core.collection import Collection
from warpmill.core.options import DeviceName
from warpmill.drivers.base import Device, Drivers, DriverTuning
from warpmill.drivers.batch import Batch
from warpmill.drivers.cache import ThreadSafeCache
from warpmill.methods.base import Kernel
from warpmill.methods.nw.arithmetic import INT128, KeyArithmetic, MismatchKeyArithmetic, unpack_int128
from warpmill.methods.nw.bit_profile import build_bit_profile
from warpmill.methods.nw.compact_keys import CompactKeyArithmetic
from warpmill.methods.nw.fractions import convert_counts_to_fractions
from warpmill.methods.nw.scoring import COMMON_DNA_SYMBOLS

if TYPE_CHECKING:
    from warpmill.methods.nw.metric import NwMetric

_COMMON_DNA_CODE_COUNT = 1 + len(COMMON_DNA_SYMBOLS)  # The 1 is the padding code.
_MAX_CACHED_FEATURE_BATCHES = 4  # Overlap features depend on the other batch's lengths, so the variants are limited.
_LENGTH_SIGNIFICANT_BITS = 4


class DriverFactory(Protocol):
    """Creates the drivers of the edit distance and score recurrences on one device."""

    device: Device
    word_sizes: tuple[int, ...]  # The supported bit counts of a bit-profile word, in ascending order.

    def list_cell_dtypes(self, arithmetic: KeyArithmetic) -> list[str]:
        """Return the cell dtypes with which the score drivers support `arithmetic`, fastest first."""

    def get_feature_dtype(self, cell_dtype: str) -> str:
        """Return the dtype of the features that the score drivers take for cells of `cell_dtype`."""

    def create_edit_drivers(self, code_count: int, word_bits: int) -> Drivers:
        """Create the drivers that compute edit distances from bit profiles with `code_count` masks per word."""

    def create_score_drivers(self, arithmetic: KeyArithmetic, cell_dtype: str) -> Drivers:
        """Create the drivers that maximise the keys of `arithmetic` in cells of `cell_dtype`."""

    def create_difference_drivers(self, arithmetic: CompactKeyArithmetic, dtype: str) -> Drivers:
        """Create the drivers that maximise the keys of `arithmetic` as differences of `dtype`, from symbol codes."""


def create_driver_factory(device: DeviceName, thread_count: int, tuning: DriverTuning) -> DriverFactory:
    """Create the factory of `device`. The imports are deferred, because CuPy is optional."""
    if device == "gpu":
        from warpmill.methods.nw.gpu import GpuDriverFactory

        return GpuDriverFactory(tuning)
    from warpmill.methods.nw.cpu import CpuDriverFactory

    return CpuDriverFactory(thread_count, tuning)


class EncodedSequences(ThreadSafeCache):
    """The symbol codes of each strand of some sequences, with a cache of the driver batches built from them."""

    def __init__(self, strands: list[Collection], max_unambiguous_code: int) -> None:
        super().__init__()
        self.strands = strands
        forward_strand = strands[0]
        self.lengths = forward_strand.lengths
        self.max_length = int(self.lengths.max(initial=0))
        self.max_code = max(int(strand.values.max(initial=0)) for strand in strands)
        ambiguous_indices = np.flatnonzero(forward_strand.values > max_unambiguous_code)
        ambiguous_counts = np.diff(np.searchsorted(ambiguous_indices, forward_strand.offsets))
        self.unambiguous_counts = self.lengths - ambiguous_counts


class _NwKernel(Kernel[EncodedSequences]):
    """The input encoding and the driver cache that both kernels use."""

    def __init__(self, metric: "NwMetric", driver_factory: DriverFactory) -> None:
        self.device = driver_factory.device
        self._metric = metric
        self._driver_factory = driver_factory
        self._driver_cache = ThreadSafeCache()

    def load_batch(self, records: Collection) -> EncodedSequences:
        return EncodedSequences(self._metric.encode_strands(records), self._metric.scoring.unambiguous_count)

    def compute_matrix(self, query: EncodedSequences, reference: EncodedSequences | None = None) -> DeviceArray:
        values = self._compute_values(query, reference or query, is_symmetric=reference is None)
        return self.device.xp.asarray(values, self._metric.dtype)

    @abstractmethod
    def _compute_values(self, query: EncodedSequences, reference: EncodedSequences, is_symmetric: bool) -> DeviceArray:
        """Return the measure of `query` against `reference`, in any dtype, on the host or on the device."""


class EditKernel(_NwKernel):
    """Computes edit distances, and the global scores that are a linear function of them."""

    def _compute_values(self, query: EncodedSequences, reference: EncodedSequences, is_symmetric: bool) -> DeviceArray:
        code_count = self._select_code_count(max(query.max_code, reference.max_code))
        word_bits = self._select_word_size(max(query.max_length, reference.max_length))
        drivers = self._driver_cache.get_or_create(
            (code_count, word_bits), partial(self._driver_factory.create_edit_drivers, code_count, word_bits)
        )
        # In a score, the ambiguous symbol has the last code and mismatches itself.
        unmatched_code = code_count - 1 if self._metric.edit_weight else None

        def get_batch(sequences: EncodedSequences, strand_index: int) -> Batch:
            strand = sequences.strands[strand_index]
            return sequences.get_or_create(
                (strand_index, code_count, word_bits),
                lambda: Batch(strand, 0, build_bit_profile(strand, code_count, word_bits, unmatched_code)),
            )

        strand_matrices = _iter_strand_matrices(drivers, get_batch, query, reference, is_symmetric)
        edit_counts = reduce(self.device.xp.minimum, strand_matrices)
        if self._metric.edit_weight:
            return self._convert_edits_to_scores(edit_counts, query.lengths, reference.lengths)
        return edit_counts

    def _select_code_count(self, max_code: int) -> int:
        """Return the number of masks in a bit-profile word, for sequences whose highest code is `max_code`."""
        if self._metric.measure == "edits" and max_code < _COMMON_DNA_CODE_COUNT:
            return _COMMON_DNA_CODE_COUNT
        return len(self._metric.scoring.scores)

    def _select_word_size(self, max_length: int) -> int:
        """Return the smallest word size of at least `max_length` bits, or the largest word size."""
        word_sizes = self._driver_factory.word_sizes
        return next((word_bits for word_bits in word_sizes if max_length <= word_bits), word_sizes[-1])

    def _convert_edits_to_scores(
        self, edit_counts: DeviceArray, query_lengths: np.ndarray, reference_lengths: np.ndarray
    ) -> DeviceArray:
        """Convert `edit_counts`, possibly in place, to scores with the formula of `Scoring.compute_edit_weight`."""
        xp = self.device.xp
        symbol_score = self._metric.edit_weight - self._metric.scoring.gap_extend
        scores = edit_counts.astype(self._metric.dtype, copy=False)
        scores *= -self._metric.edit_weight
        scores += xp.asarray((query_lengths * symbol_score).astype(scores.dtype))[:, None]
        scores += xp.asarray((reference_lengths * symbol_score).astype(scores.dtype))
        return scores


class _ScorePlan(NamedTuple):
    """The key encoding and the drivers for one class of sequence lengths."""

    arithmetic: KeyArithmetic
    drivers: Drivers
    feature_dtype: str | None  # None for a difference recurrence, which reads only the symbol codes.


class ScoreKernel(_NwKernel):
    """Computes every measure but edits. `cell_dtypes`, if not None, overrides the factory's candidates."""

    def __init__(self, metric: "NwMetric", driver_factory: DriverFactory, cell_dtypes: Sequence[str] | None) -> None:
        super().__init__(metric, driver_factory)
        self._cell_dtypes = cell_dtypes

    def _compute_values(self, query: EncodedSequences, reference: EncodedSequences, is_symmetric: bool) -> DeviceArray:
        length_bounds = tuple(sorted((_round_up_length(query.max_length), _round_up_length(reference.max_length))))
        plan = self._driver_cache.get_or_create(length_bounds, partial(self._create_plan, *length_bounds))
        keys = self._compute_keys(plan, query, reference, is_symmetric)
        if isinstance(plan.arithmetic, MismatchKeyArithmetic):
            return plan.arithmetic.decode_mismatches(keys)
        if not isinstance(plan.arithmetic, CompactKeyArithmetic):
            return keys
        xp = self._get_array_module(plan)
        unambiguous_counts = (xp.asarray(query.unambiguous_counts)[:, None], xp.asarray(reference.unambiguous_counts))
        return convert_counts_to_fractions(
            *plan.arithmetic.decode_optimal_counts(keys, *unambiguous_counts),
            *unambiguous_counts,
            min_overlap=self._metric.options.min_overlap,
            measure=self._metric.measure,
        )

    def _create_plan(self, shorter_length: int, longer_length: int) -> _ScorePlan:
        """Return the plan with the fastest cells for sequences of up to `shorter_length` and `longer_length`."""
        scoring = self._metric.scoring
        mode = self._metric.options.mode
        factory = self._driver_factory
        arithmetic: KeyArithmetic
        if self._metric.measure == "mismatches":
            max_difference_count = shorter_length + longer_length
            arithmetic = MismatchKeyArithmetic(scoring, mode, shorter_length, longer_length, max_difference_count)
        elif self._metric.counts_matches:
            arithmetic = CompactKeyArithmetic(scoring, mode, shorter_length, longer_length)
        else:
            arithmetic = KeyArithmetic(scoring, mode, False, shorter_length, longer_length)
        candidate_dtypes = self._cell_dtypes or factory.list_cell_dtypes(arithmetic)
        if isinstance(arithmetic, CompactKeyArithmetic):
            difference_dtype = arithmetic.select_difference_dtype(candidate_dtypes)
            if difference_dtype is not None:
                return _ScorePlan(arithmetic, factory.create_difference_drivers(arithmetic, difference_dtype), None)
        cell_dtype = arithmetic.select_cell_dtype(candidate_dtypes)
        drivers = factory.create_score_drivers(arithmetic, cell_dtype)
        return _ScorePlan(arithmetic, drivers, factory.get_feature_dtype(cell_dtype))

    def _get_array_module(self, plan: _ScorePlan) -> ModuleType:
        """Return the module for the keys of `plan`. 128-bit keys are Python integers, which require NumPy."""
        return np if plan.feature_dtype == INT128 else self.device.xp

    def _compute_keys(
        self, plan: _ScorePlan, query: EncodedSequences, reference: EncodedSequences, is_symmetric: bool
    ) -> DeviceArray:
        """Return the maximum alignment key of each pair of `query` and `reference`, over all strands."""
        xp = self._get_array_module(plan)
        get_batch = partial(_get_feature_batch, plan)
        strand_matrices = _iter_strand_matrices(plan.drivers, get_batch, query, reference, is_symmetric)
        if plan.feature_dtype == INT128:
            strand_matrices = (unpack_int128(self.device.to_host(matrix)) for matrix in strand_matrices)
        keys = reduce(xp.maximum, strand_matrices)
        if plan.feature_dtype is None and plan.arithmetic.mode == "overlap":  # These results have no offset.
            return keys

        def compute_key_offsets(sequences: EncodedSequences) -> DeviceArray:
            offsets = plan.arithmetic.compute_key_offsets(
                sequences.lengths, sequences.unambiguous_counts, plan.drivers.dtype.name
            )
            return xp.asarray(offsets.astype(keys.dtype))

        keys -= compute_key_offsets(query)[:, None]
        keys -= compute_key_offsets(reference)
        if plan.arithmetic.mode == "overlap":  # The empty overlap, with key 0, is always a candidate.
            xp.maximum(keys, 0, out=keys)
        return keys


def _iter_strand_matrices(
    drivers: Drivers,
    get_batch: Callable[[EncodedSequences, int], Batch],
    query: EncodedSequences,
    reference: EncodedSequences,
    is_symmetric: bool,
) -> Iterator[DeviceArray]:
    """Yield the matrix of the forward strand of `query` against each strand of `reference`."""
    for strand_index in range(len(reference.strands)):
        yield drivers.compute_symmetric_matrix(get_batch(query, 0), get_batch(reference, strand_index), is_symmetric)


def _get_feature_batch(plan: _ScorePlan, sequences: EncodedSequences, strand_index: int) -> Batch:
    """Return one strand of `sequences` in the input format of the drivers of `plan`, building it on first use."""
    arithmetic, _, feature_dtype = plan
    strand = sequences.strands[strand_index]
    if feature_dtype is None or arithmetic.mode != "overlap":  # The codes do not depend on the key encoding.
        return sequences.get_or_create((strand_index,), lambda: Batch(strand, 0), _MAX_CACHED_FEATURE_BATCHES)
    return sequences.get_or_create(
        (strand_index, feature_dtype, arithmetic.match_radix, arithmetic.column_radix),
        lambda: Batch(arithmetic.build_features(strand, feature_dtype), 0),
        _MAX_CACHED_FEATURE_BATCHES,
    )


def _round_up_length(length: int) -> int:
    """Round `length` up to `_LENGTH_SIGNIFICANT_BITS` significant bits, so that similar lengths share a plan."""
    granularity = 1 << max(length.bit_length() - _LENGTH_SIGNIFICANT_BITS, 0)
    return -(-length // granularity) * granularity
