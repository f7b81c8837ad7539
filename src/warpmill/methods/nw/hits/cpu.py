"""Divide the tables of a trace into tasks for the CPU's threads."""

from functools import partial
from itertools import pairwise

import numpy as np

from warpmill.core.thread_pool import run_in_pool
from warpmill.drivers.base import Device
from warpmill.drivers.cpu.vectors import allocate_aligned
from warpmill.drivers.rounding import round_up_to_multiple
from warpmill.methods.nw.hits import cpu_tables
from warpmill.methods.nw.hits.backend import PathFields, TableFields, TraceScheme
from warpmill.methods.nw.hits.cpu_rows import BLOCK_COLUMNS, CARRY_COUNT

_TASK_CELLS = 1 << 24
_MIN_ROW_CELLS = 32  # A row takes at least the time of this many cells.


class CpuBackend:
    """The `Backend` of `thread_count` cores of `device`. Each stores the moves of up to `max_cell_count` cells."""

    def __init__(self, device: Device, thread_count: int, max_cell_count: int) -> None:
        self._device = device
        self._thread_count = thread_count
        self._max_block_count = max_cell_count // BLOCK_COLUMNS

    def trace_tables(
        self,
        scheme: TraceScheme,
        query_codes: np.ndarray,
        reference_codes: np.ndarray,
        tables: np.ndarray,
        runs: np.ndarray,
    ) -> np.ndarray:
        paths = np.zeros((len(tables), len(PathFields._fields)), np.int64)
        constants = (scheme.table, scheme.extension_costs, scheme.max_scores)
        codes = (query_codes, reference_codes)

        def run_task(start: int, stop: int) -> None:
            self._device.raise_if_cancelled()
            buffers = self._allocate_buffers(scheme, TableFields(*tables[start:stop].T))
            arguments = (scheme.settings, constants, codes, tables[start:stop], paths[start:stop], runs)
            cpu_tables.trace_tables(buffers, *arguments)

        fields = TableFields(*tables.T)
        widths = np.minimum(fields.slack, fields.high_diagonal - fields.low_diagonal)
        costs = fields.query_length * (widths + _MIN_ROW_CELLS)
        starts = np.flatnonzero(np.diff((costs.cumsum() - costs) // _TASK_CELLS, prepend=-1)).tolist()
        run_in_pool(self._thread_count, [partial(run_task, *bounds) for bounds in pairwise([*starts, len(tables)])])
        return paths

    def _allocate_buffers(self, scheme: TraceScheme, fields: TableFields[np.ndarray]) -> cpu_tables.Buffers:
        """Return the buffers for the tables of `fields` under `scheme`."""
        row_count = int(fields.query_length.max()) + 1
        column_count = round_up_to_multiple(int(fields.reference_length.max()), BLOCK_COLUMNS) + BLOCK_COLUMNS
        cells = allocate_aligned(column_count, scheme.dtype)
        return cpu_tables.Buffers(
            cells=cells,
            gaps=allocate_aligned(column_count, scheme.dtype) if scheme.settings.opening_cost else cells,
            profiles=allocate_aligned(len(scheme.table) * column_count, scheme.dtype).reshape(-1, column_count),
            column_costs=allocate_aligned(column_count, scheme.dtype),
            carries=np.empty(CARRY_COUNT, scheme.dtype),
            column_bounds=np.empty(column_count, np.int64),
            move_offsets=np.empty(row_count, np.int64),
            moves=np.empty(min(row_count * column_count // BLOCK_COLUMNS, self._max_block_count), np.int32),
        )
