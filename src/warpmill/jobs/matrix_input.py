"""The `store` input of the jobs that read a matrix."""

from typing import TYPE_CHECKING, cast

import numpy.typing as npt

from warpmill.core.collection import has_declared_attribute
from warpmill.core.errors import WarpmillError
from warpmill.core.estimates import Estimate, MatrixSize
from warpmill.jobs.base import PendingResult
from warpmill.jobs.request import JobRequest
from warpmill.storage.matrix_reader import MatrixReader
from warpmill.storage.matrix_store import MatrixStore

if TYPE_CHECKING:
    import xarray

_CLUSTERED_VALUES_PER_SECOND = 1e7
_CONDENSED_BYTES_PER_VALUE = 4  # Linkage stores the condensed matrix (half of the values) as float64.
_BAND_BYTES_PER_VALUE = 0.5  # One row band of the store is in memory too.
_OUTPUT_BYTES_PER_RECORD = 40


def open_input_store(request: JobRequest) -> MatrixStore:
    return MatrixStore(request.inputs["store"].location or "")


def open_input_matrix(request: JobRequest) -> "MatrixReader | npt.ArrayLike":
    """Return the input `store` of `request`: a matrix store, or a labelled result or an array from the Python API."""
    source = request.inputs["store"]
    if source.location is not None:
        return MatrixStore(source.location)
    if has_declared_attribute(source.value, "data_vars"):
        from warpmill.storage.labelled_matrix import LabelledMatrix

        return LabelledMatrix(cast("xarray.Dataset", source.value))
    return cast(npt.ArrayLike, source.value)


def open_input_reader(request: JobRequest) -> MatrixReader:
    """Return the input `store` of `request`, which must be a matrix store or a labelled result."""
    matrix = open_input_matrix(request)
    if not isinstance(matrix, MatrixReader):
        raise WarpmillError(
            f"expected the path of a matrix store, or a result of labelled=True (got {type(matrix).__name__})"
        )
    return matrix


def get_input_size(request: JobRequest) -> MatrixSize:
    value = request.inputs["store"].value
    if isinstance(value, PendingResult) and value.matrix_size:
        return value.matrix_size
    store = open_input_store(request)
    return MatrixSize(store.shape[0], store.value_count, store.dtype.itemsize)


def estimate_clustering(size: MatrixSize, bytes_per_value: int = _CONDENSED_BYTES_PER_VALUE) -> Estimate:
    """Estimate the cost of clustering a matrix of `size`, with `bytes_per_value` bytes of memory per value."""
    return Estimate(
        pair_count=min(size.value_count, size.record_count * (size.record_count - 1) // 2),
        disk_bytes=_OUTPUT_BYTES_PER_RECORD * size.record_count,
        memory_bytes=(bytes_per_value + _BAND_BYTES_PER_VALUE) * size.value_count,
        serial_seconds=size.value_count / _CLUSTERED_VALUES_PER_SECOND,
    )
