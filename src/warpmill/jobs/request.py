"""The description of one job. This module is importable without NumPy."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Self

from warpmill.core.options import Options
from warpmill.core.version import __version__
from warpmill.datasets.options import list_dataset_files
from warpmill.jobs.registry import JOB_SPECS, JobSpec


@dataclass(frozen=True)
class InputSource:
    """A file or store at `location`, a generator, or a `value` in memory. `options` are those of a dataset."""

    location: str | None = None
    options: Mapping[str, object] = field(default_factory=dict)
    value: object = None

    def describe_dataset(self) -> dict[str, object]:
        """Return the `description` argument of `load_dataset` for this input."""
        return {"path": self.location, **self.options}


@dataclass(frozen=True)
class JobRequest:
    """Everything that determines a result. `inputs` and `outputs` are keyed by role, and the first output is the main.

    Without outputs, the job returns its result. Only a workflow step sets `manifest`, which is the output of its
    rule, and `dependent_manifests`: those of results that are deleted when they no longer match this job's result.
    """

    kind: str
    options: Mapping[str, object] = field(default_factory=dict)
    inputs: Mapping[str, InputSource] = field(default_factory=dict)
    outputs: Mapping[str, str] = field(default_factory=dict)
    manifest: str | None = None
    dependent_manifests: tuple[str, ...] = ()
    equal_result: str | None = None  # The main output of another step that differs only in its locations.
    is_labelled: bool = False  # Without outputs, return a matrix with its ids, labels and provenance.

    @classmethod
    def parse_json(cls, text: str) -> Self:
        fields = json.loads(text)
        fields["inputs"] = {role: InputSource(**source) for role, source in fields["inputs"].items()}
        fields["dependent_manifests"] = tuple(fields["dependent_manifests"])
        return cls(**fields)

    def format_json(self) -> str:
        return json.dumps(asdict(self))

    @property
    def spec(self) -> JobSpec:
        return JOB_SPECS[self.kind]

    @property
    def main_output(self) -> str | None:
        return next(iter(self.outputs.values()), None)

    @property
    def is_workflow_step(self) -> bool:
        return self.manifest is not None

    @property
    def uses_device(self) -> bool:
        """Whether the job of this workflow step has tasks for all cores or GPUs."""
        roles = {input_spec.role for input_spec in self.spec.inputs if input_spec.replaces_computation}
        return self.spec.compute_model is not None and roles.isdisjoint(self.inputs)

    def parse_options(self) -> Options:
        return self.spec.options_model.parse_values(self.options)

    def list_input_locations(self) -> dict[str, str]:
        """Return every file, store, directory and glob that the job reads, each under a unique key."""
        locations = {}
        for role, source in self.inputs.items():
            for key, location in list_dataset_files(source.describe_dataset()).items():
                locations[role if key == "path" else f"{role}.{key}"] = location
        for index, location in enumerate(self.parse_options().list_input_files()):
            locations[f"options.{index}"] = location
        return locations

    def compute_digest(self) -> str:
        """Return the SHA-256 digest of the versions, kind, resolved options, input descriptions and outputs."""
        fields = [
            __version__,
            self.kind,
            self.spec.version,
            self.parse_options().model_dump(mode="json"),
            {role: source.describe_dataset() for role, source in self.inputs.items()},
            self.outputs,
        ]
        # The keys are not sorted, because the order of the inputs is that of a summary's rows and a report's sections.
        return hashlib.sha256(json.dumps(fields).encode()).hexdigest()
