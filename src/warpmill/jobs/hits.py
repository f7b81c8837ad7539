"""The matrix job of sequences, which can add the details of its hits and filter them by coverage."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np
from pydantic import JsonValue

from warpmill.core.estimates import Estimate
from warpmill.execution.options import RunOptions
from warpmill.formats.writers.matrix import HIT_EXTENSIONS
from warpmill.jobs.base import PROVENANCE_ATTRIBUTE
from warpmill.jobs.matrix import MatrixJob
from warpmill.jobs.request import JobRequest
from warpmill.methods.nw.metric import NwMetric
from warpmill.methods.nw.options import NwOptions
from warpmill.pairwise.results import MatrixResult, NeighborArrays, PairArrays
from warpmill.storage.layout import HIT_DIMENSION, TEXT_ARRAYS
from warpmill.storage.locations import get_extension
from warpmill.storage.workspace import Workspace

if TYPE_CHECKING:
    import pandas
    import xarray

    from warpmill.pairwise.hits.stage import HitStage

_DISK_BYTES_PER_HIT = 500  # In a checkpoint, in the store and in an export.
_STAGE_MEMORY_BYTES = 5e8


class SequenceMatrixJob(MatrixJob):
    """A `MatrixJob` whose run that merges the tiles also computes the `HitStage`, if its options require one."""

    def __init__(self, request: JobRequest, options: NwOptions, run_options: RunOptions) -> None:
        if options.is_reduced and get_extension(request.main_output or "") in HIT_EXTENSIONS:
            options = options.model_copy(update={"details": True})
        super().__init__(request, options, run_options)
        self._has_details = options.details
        self._traces_hits = options.details or bool(options.min_coverage)
        self._stage: HitStage | None = None

    def estimate_cost(self, workspace: Workspace) -> Estimate:
        estimate = super().estimate_cost(workspace)
        if not self._traces_hits or estimate.matrix_size is None:
            return estimate
        from warpmill.pairwise.hits.stage import create_time_estimator

        hit_count = estimate.matrix_size.value_count
        return estimate._replace(
            disk_bytes=estimate.disk_bytes + _DISK_BYTES_PER_HIT * hit_count,
            memory_bytes=estimate.memory_bytes + _STAGE_MEMORY_BYTES,
            serial_seconds=estimate.serial_seconds + create_time_estimator(self._plan, hit_count)("cpu"),
        )

    def compute_checkpoints(self, workspace: Workspace) -> None:
        super().compute_checkpoints(workspace)
        if self._traces_hits and not self.run_options.shard:
            from warpmill.pairwise.hits.stage import HitStage

            self._stage = HitStage(cast(NwMetric, self._plan.metric), self._plan, workspace)
            self._stage.compute_blocks(self.run_options)

    def load_result(self, workspace: Workspace) -> "MatrixResult | xarray.Dataset | pandas.DataFrame":
        if self._stage is None or not self._has_details:
            return super().load_result(workspace)
        import pyarrow as pa

        table = pa.concat_tables(self._stage.iter_tables())
        if self.request.is_labelled:
            from warpmill.storage.hit_arrays import convert_hit_columns

            dataset = cast("xarray.Dataset", super().load_result(workspace))
            return dataset.assign({name: (HIT_DIMENSION, array) for name, array in convert_hit_columns(table).items()})
        from warpmill.core.arrow import encode_strings
        from warpmill.formats.writers.hits import join_hit_batches, name_hits

        collections = (self._plan.collections[0], self._plan.collections[-1])
        strings = [*(records.ids for records in collections), *(records.labels for records in collections)]
        texts = {name: encode_strings(items) for name, items in zip(TEXT_ARRAYS, strings, strict=True) if items}
        frame = join_hit_batches([name_hits(table, texts, self._plan.metric.measure)])
        frame.attrs[PROVENANCE_ATTRIBUTE] = self._create_attributes(workspace)
        return frame

    def _load_arrays(self) -> MatrixResult:
        if self._stage is None:
            return super()._load_arrays()
        entries = np.concatenate([batch for batches in self._stage.iter_query_chunks() for batch in batches])
        arrays = [entries[field].copy() for field in entries.dtype.names or ()]
        return NeighborArrays(*arrays) if self._plan.reducer.layout == "neighbors" else PairArrays(*arrays)

    def _merge_checkpoints(
        self, workspace: Workspace, path: Path, attributes: Mapping[str, JsonValue]
    ) -> dict[str, str]:
        if self._stage is None:
            return super()._merge_checkpoints(workspace, path, attributes)
        from warpmill.storage.hit_arrays import write_hit_arrays
        from warpmill.storage.matrix_writer import MatrixWriter

        plan = self._plan
        stage = self._stage
        writer = MatrixWriter(path, attributes, plan.collections, plan.keys)
        if self._has_details:
            write_hit_arrays(writer.group, stage.hit_count, stage.iter_tables())
        writer.write_sparse_arrays(plan.reducer.layout, stage.shape, plan.reducer.dtype, stage.iter_query_chunks())
        return {}
