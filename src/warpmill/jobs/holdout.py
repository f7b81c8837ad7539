"""A split of sequences into a training set and a test set."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from warpmill.analysis.holdout import find_component_roots, reduce_to_forest, select_test_components
from warpmill.analysis.holdout_options import HoldoutOptions
from warpmill.core.errors import WarpmillError
from warpmill.core.estimates import Estimate
from warpmill.execution.options import RunOptions
from warpmill.execution.progress import show_progress
from warpmill.formats.writers.columns import Column, write_columns
from warpmill.formats.writers.records import check_record_format, warn_about_qualities, write_records
from warpmill.jobs.base import PROVENANCE_ATTRIBUTE, Job, JobReport
from warpmill.jobs.outputs import OutputPublisher
from warpmill.jobs.request import JobRequest
from warpmill.jobs.sequence_search import SequenceSearch
from warpmill.storage.sources import read_store_type
from warpmill.storage.workspace import Workspace

if TYPE_CHECKING:
    import pandas

log = logging.getLogger(__name__)

_SET_NAMES = ("train", "test")  # The values of the column `split`, and the roles of the outputs with records.


class HoldoutJob(Job[HoldoutOptions, "pandas.DataFrame"]):
    def __init__(self, request: JobRequest, options: HoldoutOptions, run_options: RunOptions) -> None:
        super().__init__(request, options, run_options)
        location = request.inputs["records"].location
        if location and read_store_type(location) == "matrix":
            raise WarpmillError(f"{location}: split requires the sequences themselves (got a matrix store)")
        for role in request.outputs.keys() & _SET_NAMES:
            check_record_format(Path(request.outputs[role]), "sequences")
            warn_about_qualities(Path(request.outputs[role]))
        self._search = SequenceSearch(request.spec, self.load_dataset("records"), options, run_options)

    def estimate_cost(self, workspace: Workspace) -> Estimate:
        return self._search.estimate_cost()

    def compute_checkpoints(self, workspace: Workspace) -> None:
        records = self._search.records
        groups = self._search.groups
        roots = find_component_roots(self._iter_close_pairs(workspace), len(records))
        _, self._components, self._sizes = np.unique(
            roots[groups.first_members[groups.group_indices]], return_inverse=True, return_counts=True
        )
        is_test_component = select_test_components(
            self._sizes, self.options.test_fraction, self.options.seed, records.source
        )
        self._is_test = is_test_component[self._components]
        log.info("%s", ", ".join(f"{name} {count:,}" for name, count in self._create_summary().items()))

    def load_result(self, workspace: Workspace) -> "pandas.DataFrame":
        import pandas

        table = pandas.DataFrame(self._create_columns())
        table.attrs[PROVENANCE_ATTRIBUTE] = self._search.create_provenance(workspace)
        return table

    def write_outputs(self, workspace: Workspace, publisher: OutputPublisher) -> JobReport:
        with publisher.stage_file("split") as path:
            write_columns(path, self._create_columns())
        for is_test, role in enumerate(_SET_NAMES):
            if publisher.is_requested(role):
                with publisher.stage_file(role) as path:
                    write_records(self._search.records.iter_batches(np.flatnonzero(self._is_test == is_test)), path)
        return JobReport(self._search.create_provenance(workspace), self._create_summary())

    def _iter_close_pairs(self, workspace: Workspace) -> Iterator[np.ndarray]:
        """Yield pair arrays that connect the close distinct records, with checkpoints in `workspace`."""
        indices = self._search.groups.first_members
        with self._search.open_finder(workspace, reduce_to_forest) as finder:
            tile_count = finder.count_symmetric_tiles(indices)
            with show_progress(tile_count, " tiles", visible=workspace.is_persistent) as add_progress:
                for pairs in finder.find_pairs(indices, None, np.full(len(indices), self._search.limit)):
                    add_progress(1)
                    yield pairs

    def _create_columns(self) -> dict[str, Column]:
        set_names = [_SET_NAMES[is_test] for is_test in self._is_test.tolist()]
        return {"id": self._search.records.ids, "component": self._components + 1, "split": set_names}

    def _create_summary(self) -> dict[str, int | float]:
        test_size = int(self._is_test.sum())
        return {
            "components": len(self._sizes),
            "largest_component": int(self._sizes.max()),
            "train": len(self._is_test) - test_size,
            "test": test_size,
        }
