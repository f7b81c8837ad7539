"""Build the indices of the bounds on the CPU, and divide their computation into tasks."""

from functools import partial
from itertools import product

import numpy as np

from warpmill.core.collection import Collection
from warpmill.core.thread_pool import run_in_pool
from warpmill.drivers.base import Device
from warpmill.drivers.rounding import divide_rounding_up, round_up_to_multiple
from warpmill.methods.nw.bit_profile import build_bit_profile
from warpmill.methods.nw.identity_pruning import cpu_edits, cpu_qgrams
from warpmill.methods.nw.identity_pruning.bounds import GLOBAL_MODE, BoundSettings, EditBounds, Strand
from warpmill.methods.nw.identity_pruning.cpu_qgrams import GROUP_SIZE

_QGRAM_TASK_SYMBOLS = 1 << 18  # The scanned symbols of a task.
_QGRAM_TASK_COLUMNS = 16 * GROUP_SIZE
_EDIT_TASK_CELLS = 1 << 29


class CpuBoundKernels:
    """The `BoundKernels` of `settings` on `thread_count` cores of `device`."""

    qgram_rate = 2.5e10
    edit_rate = 6e10
    edit_pair_rate = edit_rate

    def __init__(self, settings: BoundSettings, device: Device, thread_count: int) -> None:
        self._settings = settings
        self._device = device
        self._thread_count = thread_count

    def compute_qgram_bounds(
        self,
        scanned: Strand,
        rows: slice,
        indexed: Strand,
        columns: slice,
        slacks: np.ndarray,
        mode: int,
        min_identities: tuple[np.ndarray, ...],
    ) -> np.ndarray:
        index = indexed.get_or_create("qgrams", partial(self._build_qgram_index, indexed))[
            columns.start // GROUP_SIZE :
        ]
        column_count = columns.stop - columns.start
        padded_count = round_up_to_multiple(column_count, GROUP_SIZE)
        row_ratios, column_ratios = map(cpu_qgrams.compute_error_ratios, min_identities)
        lane_counts, lane_slacks, lane_ratios = (
            np.pad(array, (0, padded_count - column_count), "edge")
            for array in (indexed.unambiguous_counts[columns].astype(np.int32), slacks[columns], column_ratios)
        )
        bounds = np.zeros((rows.stop - rows.start, padded_count), np.float32)
        settings = (mode, indexed.qgram_length, np.float32(self._settings.min_overlap))
        task_row_count = max(int(_QGRAM_TASK_SYMBOLS / (scanned.mean_length + 1)), 1)

        def run_task(first_row: int, first_column: int) -> None:
            self._device.raise_if_cancelled()
            offsets = scanned.offsets[first_row : min(first_row + task_row_count, rows.stop) + 1]
            qgrams = self._encode_qgrams(scanned, offsets, indexed.qgram_length)
            scanned_arrays = (
                qgrams,
                offsets,
                scanned.unambiguous_counts[first_row:],
                row_ratios[first_row - rows.start :],
            )
            checkpoint_count = cpu_qgrams.count_checkpoints(int(np.diff(offsets).max()))
            counts = np.empty((checkpoint_count, GROUP_SIZE), np.int32)
            excluded_counts, max_counts, segment_count = np.empty((3, GROUP_SIZE), np.int32)
            scratch = (counts, excluded_counts, np.empty(GROUP_SIZE, np.float32), max_counts, segment_count)
            task_bounds = bounds[first_row - rows.start :]
            for column in range(first_column, min(first_column + _QGRAM_TASK_COLUMNS, padded_count), GROUP_SIZE):
                indexed_arrays = (
                    index[column // GROUP_SIZE],
                    lane_counts[column:],
                    lane_slacks[column:],
                    lane_ratios[column:],
                )
                cpu_qgrams.bound_group(scanned_arrays, indexed_arrays, settings, scratch, task_bounds, column)

        corners = product(range(rows.start, rows.stop, task_row_count), range(0, padded_count, _QGRAM_TASK_COLUMNS))
        run_in_pool(self._thread_count, [partial(run_task, *corner) for corner in corners])
        return bounds[:, :column_count]

    def compute_edit_bounds(
        self,
        owners: Strand,
        owner_indices: np.ndarray,
        partners: Strand,
        partner_indices: np.ndarray,
        min_identities: np.ndarray,
    ) -> EditBounds:
        profiles = partners.get_or_create("profiles", partial(self._build_profiles, partners))
        texts = (owners.codes, owners.offsets, owners.unambiguous_counts)
        patterns = (
            profiles.values.view(np.int64),
            profiles.offsets,
            partners.records.lengths,
            partners.unambiguous_counts,
        )
        settings = (self._settings.mode == GLOBAL_MODE, self._settings.min_overlap)
        identities = np.empty(len(owner_indices), np.float32)
        group_cell_count = (owners.mean_length + 1) * (partners.mean_length + 1) * cpu_edits.LANE_COUNT
        task_pair_count = divide_rounding_up(_EDIT_TASK_CELLS, int(group_cell_count)) * cpu_edits.LANE_COUNT

        def run_task(start: int) -> int:
            self._device.raise_if_cancelled()
            selection = slice(start, start + task_pair_count)
            pairs = (owner_indices[selection], partner_indices[selection], min_identities[selection])
            max_word_count = int(profiles.lengths[partner_indices[selection]].max(initial=1))
            workspace = cpu_edits.allocate_workspace(max_word_count, self._settings.code_count)
            return cpu_edits.bound_pairs(texts, patterns, pairs, settings, workspace, identities[selection])

        tasks = [partial(run_task, start) for start in range(0, len(identities), task_pair_count)]
        return EditBounds(identities, sum(run_in_pool(self._thread_count, tasks)))

    def _encode_qgrams(self, strand: Strand, offsets: np.ndarray, qgram_length: int) -> np.ndarray:
        """Return the q-grams of `qgram_length` that end at each position of the records `offsets` of `strand`."""
        qgrams = np.empty(offsets[-1] - offsets[0], np.uint32)
        settings = self._settings
        cpu_qgrams.encode_qgrams(
            strand.codes, offsets, qgram_length, settings.alphabet_size, settings.symbol_bits, qgrams
        )
        return qgrams

    def _build_qgram_index(self, strand: Strand) -> np.ndarray:
        """Return a word for each group of records of `strand` and each q-gram, with the bits of those that have it."""
        group_count = divide_rounding_up(len(strand.records), GROUP_SIZE)
        index = np.zeros((group_count, (1 << strand.qgram_length * self._settings.symbol_bits) + 1), np.int64)

        def index_group(group: int) -> None:
            offsets = strand.offsets[group * GROUP_SIZE : (group + 1) * GROUP_SIZE + 1]
            cpu_qgrams.index_group(self._encode_qgrams(strand, offsets, strand.qgram_length), offsets, index[group])

        run_in_pool(self._thread_count, [partial(index_group, group) for group in range(group_count)])
        return index

    def _build_profiles(self, strand: Strand) -> Collection:
        """Return the bit profiles of `strand`, in which the ambiguous symbol matches nothing."""
        code_count = self._settings.code_count
        return build_bit_profile(strand.records, code_count, cpu_edits.WORD_BITS, code_count - 1)
