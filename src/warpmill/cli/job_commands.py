"""The commands that build a JobRequest from their arguments."""

from argparse import Namespace

from warpmill.cli.flags import collect_values, format_flag
from warpmill.core.errors import WarpmillError
from warpmill.core.options import ComputeOptions
from warpmill.core.read_options import OPTIONS_BY_RECORD_KIND, ReadOptions
from warpmill.core.system import count_available_cores
from warpmill.execution.options import RunOptions
from warpmill.jobs.registry import JOB_SPECS, InputSpec, JobSpec
from warpmill.jobs.request import InputSource, JobRequest
from warpmill.storage.locations import parse_location


def run_job_command(arguments: Namespace, run_options: RunOptions) -> None:
    from warpmill.jobs.runner import estimate_job, run_job

    request = _create_request(JOB_SPECS[arguments.kind], arguments)
    compute = ComputeOptions.parse_values(collect_values(arguments, ComputeOptions, ComputeOptions.model_fields))
    run_options = run_options._replace(compute=compute)
    if arguments.dry_run:
        from warpmill.execution.estimates import format_estimate

        core_count = compute.workers or count_available_cores(quota=True)
        print(format_estimate(estimate_job(request, run_options), core_count, compute.workers or 1))
        return
    result = run_job(request, run_options)
    if not request.outputs:
        print(result)


def _create_request(spec: JobSpec, arguments: Namespace) -> JobRequest:
    options = collect_values(arguments, spec.options_model, spec.options_model.model_fields)
    parsed_options = spec.options_model.parse_values(options)
    inputs: dict[str, InputSource] = {}
    for input_spec in spec.inputs:
        location = getattr(arguments, f"{input_spec.role}_input")
        if location is not None:
            inputs[input_spec.role] = _create_input(input_spec, location, arguments, inputs)
        elif input_spec.inherits_from:
            _reject_prefixed_flags(input_spec.role, arguments)
    outputs = {}
    for output_spec in spec.outputs:
        location = getattr(arguments, f"{output_spec.role}_output")
        if location is None and output_spec.get_default:
            location = output_spec.get_default(dict(parsed_options))
        if location is not None:
            outputs[output_spec.role] = parse_location(location)
    return JobRequest(spec.name, options, inputs, outputs)


def _reject_prefixed_flags(role: str, arguments: Namespace) -> None:
    """Reject the read options in `arguments` for the omitted input `role`."""
    names = list(collect_values(arguments, ReadOptions, ReadOptions.model_fields, f"{role}_"))
    if names:
        raise WarpmillError(f"{format_flag(f'{role}_{names[0]}')} requires a {role} file")


def _create_input(
    input_spec: InputSpec, location: str, arguments: Namespace, previous_inputs: dict[str, InputSource]
) -> InputSource:
    location = parse_location(location) if location else location
    names = OPTIONS_BY_RECORD_KIND.get(input_spec.record_kind or "", ())
    prefix = f"{input_spec.role}_" if input_spec.inherits_from else ""
    read_options = ReadOptions.parse_values(collect_values(arguments, ReadOptions, names, prefix)).model_dump(
        exclude_unset=True
    )
    if input_spec.inherits_from:
        from warpmill.datasets.reference import resolve_reference_options

        query = previous_inputs[input_spec.inherits_from]
        read_options = resolve_reference_options(str(query.location), query.options, location, read_options)
    return InputSource(location, read_options)
