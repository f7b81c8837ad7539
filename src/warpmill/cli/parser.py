"""The commands and their arguments. Those of the jobs are generated from JOB_SPECS."""

import argparse
from pathlib import Path
from typing import get_args

from warpmill.cli.flags import add_flags, format_flag
from warpmill.core.read_options import OPTIONS_BY_RECORD_KIND, ReadOptions
from warpmill.core.version import __version__
from warpmill.jobs.registry import JOB_SPECS, InputSpec, JobSpec

_DRY_RUN_HELP = "print pairs, cells, disk, memory and time, and write nothing"
_QUIET_HELP = "print only warnings and errors"


def build_parser() -> argparse.ArgumentParser:
    """Return the parser. Each command sets `handler` to "module:function", which is imported only to run it."""
    parser = argparse.ArgumentParser("warpmill", description="Compare every sequence with every other, exactly.")
    parser.add_argument("--version", action="version", version=f"warpmill {__version__}")
    parser.set_defaults(quiet=False, is_concise=False, exits_on_timeout=True)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def add_command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)

    for spec in JOB_SPECS.values():
        if spec.summary:
            _add_job_arguments(add_command(spec.name, spec.summary), spec)

    run = add_command("run", "run the workflow on a config")
    run.set_defaults(
        handler="workflow_commands:run_workflow", exits_on_timeout=False
    )  # Snakemake must cancel its cluster jobs.
    run.add_argument("-n", "--dry-run", action="store_true", help=_DRY_RUN_HELP)
    run.add_argument("-q", "--quiet", action="store_true", help=_QUIET_HELP)
    run.add_argument("config", metavar="FILE", type=Path)
    snakemake_help = "Snakemake options (--cores all, unless --profile)"
    run.add_argument("snakemake_arguments", nargs=argparse.REMAINDER, metavar="...", help=snakemake_help)

    init = add_command("init", "write a starter config, with example data")
    init.set_defaults(handler="workflow_commands:initialize_directory")
    init.add_argument("directory", metavar="DIRECTORY", type=Path)

    step = commands.add_parser("step", description="Run the request on standard input. The workflow's rules call this.")
    step.set_defaults(handler="step_commands:run_step")
    step.add_argument("--log")
    step.add_argument("--compute")
    step.add_argument("--equal-result")
    step.add_argument("--shard", type=int)

    batch = commands.add_parser("batch", description="Run the small steps of a config. The command run calls this.")
    batch.set_defaults(handler="step_commands:run_small_steps")
    batch.add_argument("config", type=Path)
    for command in (step, batch):
        command.set_defaults(is_concise=True)
        command.add_argument("--quiet", action="store_true")
        command.add_argument("--cores", type=int)
        command.add_argument("--parent", type=int)
    return parser


def _add_job_arguments(command: argparse.ArgumentParser, spec: JobSpec) -> None:
    command.set_defaults(handler="job_commands:run_job_command", kind=spec.name)
    command.add_argument("-n", "--dry-run", action="store_true", help=_DRY_RUN_HELP)
    if spec.positional_option:
        field = spec.options_model.model_fields[spec.positional_option]
        choices = [choice for member in get_args(field.annotation) for choice in get_args(member)]
        metavar = "KIND" if choices else spec.positional_option.upper()
        description = ", ".join(choices) or field.description
        command.add_argument(spec.positional_option, metavar=metavar, choices=choices or None, help=description)
    for input_spec in spec.inputs:
        _add_input_arguments(command, input_spec)
    for index, output_spec in enumerate(spec.outputs):
        description = output_spec.description
        if output_spec.extensions:
            description += f": {' '.join(output_spec.extensions)}"
        flags = [format_flag(output_spec.role)] if index else ["-o", "--output"]
        is_required = not index and not output_spec.get_default
        destination = f"{output_spec.role}_output"
        command.add_argument(*flags, dest=destination, metavar="FILE", required=is_required, help=description)
    if spec.outputs:
        command.add_argument("-q", "--quiet", action="store_true", help=_QUIET_HELP)
    add_flags(command.add_argument_group(f"{spec.name} options"), spec.options_model, _list_flag_options(spec))
    if spec.compute_model:
        add_flags(command.add_argument_group("hardware"), spec.compute_model, spec.compute_model.model_fields)


def _list_flag_options(spec: JobSpec) -> list[str]:
    """Return the options of `spec` that are flags of its command."""
    excluded_names = (*spec.hidden_options, spec.positional_option)
    return [name for name in spec.options_model.model_fields if name not in excluded_names]


def _add_input_arguments(command: argparse.ArgumentParser, input_spec: InputSpec) -> None:
    role = input_spec.role
    destination = f"{role}_input"
    if input_spec.flag:
        command.add_argument(
            format_flag(input_spec.flag), dest=destination, metavar="FILE", help=input_spec.description
        )
    else:
        nargs = "?" if input_spec.is_optional else None
        command.add_argument(destination, metavar=role.upper(), nargs=nargs, help=input_spec.description)
    if input_spec.record_kind:
        description = None
        prefix = ""
        if input_spec.inherits_from:
            description = f"Each defaults to the flag of the {input_spec.inherits_from}. The value none resets it."
            prefix = f"{role}_"
        group = command.add_argument_group(f"reading the {role}", description)
        add_flags(group, ReadOptions, OPTIONS_BY_RECORD_KIND[input_spec.record_kind], prefix)
