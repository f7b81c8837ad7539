"""Compute a list of pairs with the dense kernel, which computes only matrices."""

from typing import NamedTuple

import numpy as np

from warpmill.core.arrays import DeviceArray
from warpmill.methods.base import Kernel
from warpmill.methods.nw.kernel import EncodedSequences
from warpmill.methods.pruner import PairList

LIST_SLOWDOWN = 1.5  # The dense kernel is this much slower on one query at a time than on a matrix.
_MAX_MATRIX_SIZE = 1 << 24  # A list is computed as part of one matrix only if that has at most this many elements.


class DenseModel(NamedTuple):
    """The approximate speed of the dense kernel: its cells per second, and the fixed cost of a call."""

    cell_rate: float
    call_seconds: float


class DensePairKernel(NamedTuple):
    """A dense `kernel` with its `model`. Codes above `max_unambiguous_code` are ambiguous."""

    kernel: Kernel[EncodedSequences]
    model: DenseModel
    max_unambiguous_code: int

    def compute_pairs(self, query: EncodedSequences, reference: EncodedSequences, pairs: PairList) -> DeviceArray:
        """Return the values of `pairs`, which must not be empty, from one matrix or from one row for each query."""
        xp = self.kernel.device.xp
        query_indices, reference_indices = (self.kernel.device.to_host(indices) for indices in pairs)
        rows, row_indices = np.unique(query_indices, return_inverse=True)
        columns, column_indices = np.unique(reference_indices, return_inverse=True)
        matrix_cells = float(query.lengths[rows].sum()) * float(reference.lengths[columns].sum())
        list_cells = query.lengths[query_indices].astype(float) @ reference.lengths[reference_indices]
        call_cells = (len(rows) - 1) * self.model.call_seconds * self.model.cell_rate
        if matrix_cells <= list_cells * LIST_SLOWDOWN + call_cells and len(rows) * len(columns) <= _MAX_MATRIX_SIZE:
            matrix = self._compute_submatrix(query, rows, reference, columns)
            return matrix[xp.asarray(row_indices), xp.asarray(column_indices)]
        order = np.argsort(query_indices, kind="stable")
        row_values = [
            self._compute_submatrix(query, query_indices[indices[:1]], reference, reference_indices[indices])[0]
            for indices in np.split(order, np.flatnonzero(np.diff(query_indices[order])) + 1)
        ]
        return xp.concatenate(row_values)[xp.asarray(np.argsort(order))]

    def _compute_submatrix(
        self, query: EncodedSequences, rows: np.ndarray, reference: EncodedSequences, columns: np.ndarray
    ) -> DeviceArray:
        """Return the matrix of the records `rows` of `query` against the records `columns` of `reference`."""
        self.kernel.device.raise_if_cancelled()
        return self.kernel.compute_matrix(self._take_records(query, rows), self._take_records(reference, columns))

    def _take_records(self, sequences: EncodedSequences, indices: np.ndarray) -> EncodedSequences:
        """Return a copy of the records of `sequences` at `indices`."""
        strands = [strand.take_records(indices) for strand in sequences.strands]
        return EncodedSequences(strands, self.max_unambiguous_code)
