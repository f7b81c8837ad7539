"""A Newick tree of a matrix."""

from warpmill.analysis.distances import DistanceMatrix
from warpmill.analysis.options import TreeOptions
from warpmill.analysis.trees import build_newick_tree
from warpmill.core.estimates import Estimate
from warpmill.jobs.base import Job, JobReport
from warpmill.jobs.matrix_input import estimate_clustering, get_input_size, open_input_matrix
from warpmill.jobs.outputs import OutputPublisher
from warpmill.storage.workspace import Workspace

_JOINING_STEPS_PER_SECOND = 5e9
_JOINING_BYTES_PER_VALUE = 8  # Neighbour joining stores the square matrix, as float64.


class TreeJob(Job[TreeOptions, str]):
    def estimate_cost(self, workspace: Workspace) -> Estimate:
        size = get_input_size(self.request)
        if self.options.method != "nj":
            return estimate_clustering(size)
        estimate = estimate_clustering(size, _JOINING_BYTES_PER_VALUE)
        joining_seconds = size.record_count**3 / _JOINING_STEPS_PER_SECOND
        return estimate._replace(serial_seconds=estimate.serial_seconds + joining_seconds)

    def load_result(self, workspace: Workspace) -> str:
        return build_newick_tree(DistanceMatrix(open_input_matrix(self.request), "a tree"), self.options.method)

    def write_outputs(self, workspace: Workspace, publisher: OutputPublisher) -> JobReport:
        with publisher.stage_file("tree") as path:
            path.write_text(self.load_result(workspace), "utf-8")
        return JobReport({"options": self.options.model_dump(mode="json")})
