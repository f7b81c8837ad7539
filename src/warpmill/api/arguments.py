"""Convert the arguments of a public function to a job request."""

import inspect
import math
import os
from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from typing import TYPE_CHECKING, Literal

import numpy.typing as npt

from warpmill.core.collection import Collection
from warpmill.core.options import ComputeOptions, DeviceOptions, Options, reject_unknown_keys
from warpmill.execution.options import RunOptions
from warpmill.jobs.registry import JOB_SPECS
from warpmill.jobs.request import InputSource, JobRequest
from warpmill.jobs.runner import run_job

if TYPE_CHECKING:
    from Bio.Seq import Seq
    from Bio.SeqRecord import SeqRecord

type PathLike = str | os.PathLike[str]
type DeviceChoice = Literal["auto", "cpu", "gpu"]
type Alphabet = Literal["auto", "dna", "protein"]
type DtwMode = Literal["global", "open_start", "open_end", "open"]
type DtwNormalization = Literal["auto", "none", "rms", "length"]
type MissingPolicy = Literal["error", "drop", "interpolate"]
type SeriesLike = Collection | npt.ArrayLike | Iterable[npt.ArrayLike]
type SequenceLike = str | bytes | Seq | SeqRecord
type SequencesLike = Collection | Iterable[SequenceLike]


def check_keywords[**Parameters, Result](function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Wrap `function` so that an unknown keyword raises WarpmillError instead of TypeError."""
    parameter_names = list(inspect.signature(function).parameters)

    @wraps(function)
    def call_function(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
        reject_unknown_keys(keywords, parameter_names)
        return function(*arguments, **keywords)

    return call_function


def select_options(model: type[Options], arguments: Mapping[str, object]) -> dict[str, object]:
    """Return those of a function's `arguments` that are fields of `model` and differ from their default."""
    options = {}
    for name, field in model.model_fields.items():
        value = arguments.get(name, field.default)
        if type(value) is not type(field.default) or value != field.default:
            options[name] = value
    return options


def parse_device_options(arguments: Mapping[str, object]) -> ComputeOptions:
    return ComputeOptions.parse_values(select_options(DeviceOptions, arguments))


def run_in_memory(kind: str, arguments: Mapping[str, object], inputs: Mapping[str, InputSource]) -> object:
    """Run the job `kind` on `inputs` with the job and device options in `arguments`, and return its result."""
    request = JobRequest(kind, select_options(JOB_SPECS[kind].options_model, arguments), inputs)
    return run_job(request, RunOptions(parse_device_options(arguments)))


def run_with_outputs(request: JobRequest, arguments: Mapping[str, object]) -> None:
    """Write the outputs of `request` in the threads of this process, with the device options in `arguments`.

    A private cluster would import the caller's main module again, which may lack a `__main__` guard.
    """
    run_job(request, RunOptions(parse_device_options(arguments), min_cluster_seconds=math.inf))
