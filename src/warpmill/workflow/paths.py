"""The location of each dataset, result, manifest and log of the workflow."""

from pathlib import Path
from typing import NamedTuple

from warpmill.storage.locations import parse_location
from warpmill.storage.manifest import get_manifest_location

DATASET_DIRECTORY = "datasets"
LOG_DIRECTORY = "logs"
MATRIX_FILENAME = "matrix.zarr"


class ResultPaths(NamedTuple):
    """`store_directory` is a path or S3 URL for the matrices, if they are not in `output_directory`."""

    output_directory: str
    store_directory: str | None

    def get_result_path(self, directory: str, filename: str) -> str:
        return str(Path(self.output_directory, directory, filename))

    def get_manifest_path(self, directory: str, filename: str) -> str:
        return get_manifest_location(self.get_result_path(directory, filename))

    def get_dataset_store(self, dataset: str, *, is_streamed: bool) -> str:
        return self.get_result_path(
            f"{DATASET_DIRECTORY}/{dataset}", "reads.zarr" if is_streamed else "collection.zarr"
        )

    def get_matrix_store(self, analysis: str) -> str:
        return parse_location(
            f"{(self.store_directory or self.output_directory).rstrip('/')}/{analysis}/{MATRIX_FILENAME}"
        )

    def get_shard_marker(self, analysis: str, shard: object, shard_count: object) -> str:
        return self.get_result_path(analysis, f".shard-{shard}-of-{shard_count}.done")

    def get_log_path(self, name: str) -> str:
        return self.get_result_path(LOG_DIRECTORY, f"{name}.log")
