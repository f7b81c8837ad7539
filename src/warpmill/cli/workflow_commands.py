"""The commands that start the workflow."""

import logging
import os
import re
import shutil
import signal
import subprocess
import sys
from argparse import ArgumentError, ArgumentParser, Namespace
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from warpmill.cli.step_commands import STEPS_REMAIN_STATUS
from warpmill.core.errors import WarpmillError
from warpmill.execution.options import RunOptions
from warpmill.share import SHARE

log = logging.getLogger(__name__)

_TERMINATION_POLL_SECONDS = 0.1
# The settings of profiles/default. Snakemake announces a profile with a line that no option suppresses.
_DEFAULT_PROFILE_FLAGS = ("--workflow-profile=none", "--rerun-incomplete", "--nolock", "--rerun-triggers=mtime")


def run_workflow(arguments: Namespace, run_options: RunOptions) -> None:
    """Run the workflow of `arguments.config` in child processes, and exit with their status.

    Without any Snakemake option but the core count and quietness, one process first runs the small steps, and
    Snakemake prints only its errors.
    """
    if not arguments.config.is_file():
        raise WarpmillError(f"{arguments.config}: no such file; warpmill init writes a starter config")
    parent_id = str(os.getpid())
    batch_flags = _translate_to_batch_flags(arguments)
    if batch_flags is not None:
        status = _run_module("warpmill", "batch", str(arguments.config.resolve()), "--parent", parent_id, *batch_flags)
        if status != STEPS_REMAIN_STATUS:
            raise SystemExit(status)
    verbosity = "verbose"
    snakemake_arguments = _build_snakemake_arguments(arguments)
    if batch_flags is not None:
        verbosity = "concise"
        snakemake_arguments += _DEFAULT_PROFILE_FLAGS
        if "--quiet" in batch_flags:
            snakemake_arguments += ["--quiet", "all"]
    raise SystemExit(_run_module("warpmill.cli.snakemake_process", parent_id, verbosity, *snakemake_arguments))


def initialize_directory(arguments: Namespace, run_options: RunOptions) -> None:
    directory = arguments.directory
    source_directory = SHARE / "config"
    example_names = sorted(path.relative_to(source_directory) for path in (source_directory / "examples").iterdir())
    names = [Path("config.yaml"), *example_names]
    for name in names:
        if (directory / name).exists():
            raise WarpmillError(f"{directory / name}: file exists; init does not overwrite files")
    (directory / "examples").mkdir(parents=True, exist_ok=True)
    for name in names:
        shutil.copyfile(source_directory / name, directory / name)
    log.info("wrote %s; in its directory, run: warpmill run config.yaml", directory / "config.yaml")


def _run_module(*module_arguments: str) -> int:
    """Run `python -m` with `module_arguments`, and return its exit status as a shell would."""
    with subprocess.Popen([sys.executable, "-m", *module_arguments]) as process:
        try:
            status = process.wait()
        except KeyboardInterrupt:
            _stop_process(process)
            raise
    return status if status >= 0 else 128 - status


def _translate_to_batch_flags(arguments: Namespace) -> list[str] | None:
    """Return the flags of the command `batch` for `arguments`, or None if they require Snakemake to run every step."""
    parser = ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("-c", "--cores", default="all")
    parser.add_argument("-q", "--quiet", nargs="?", choices=["all"], const="all")
    try:
        flags, other_arguments = parser.parse_known_args(arguments.snakemake_arguments)
    except ArgumentError:
        return None
    has_profile = "SNAKEMAKE_PROFILE" in os.environ or Path("profiles", "default").exists()
    if arguments.dry_run or other_arguments or has_profile or not re.fullmatch(r"all|[1-9][0-9]*", flags.cores):
        return None
    batch_flags = [] if flags.cores == "all" else ["--cores", flags.cores]
    return [*batch_flags, "--quiet"] if arguments.quiet or flags.quiet else batch_flags


def _build_snakemake_arguments(arguments: Namespace) -> list[str]:
    user_arguments = [_resolve_profile(flag, value) for flag, value in pairwise(["", *arguments.snakemake_arguments])]
    user_flags = {argument.partition("=")[0] for argument in user_arguments}
    defaults = ["--snakefile", str(SHARE / "Snakefile"), "--configfile", str(arguments.config.resolve())]
    if arguments.dry_run:
        defaults.append("--dry-run")
    if arguments.quiet:
        defaults += ["--quiet", "all"]
    if "--profile" not in user_flags:  # A profile sets its own cores.
        defaults += ["--cores", "all"]
    return [*defaults, *user_arguments]


def _resolve_profile(flag: str, value: str) -> str:
    """Return the bundled profile path if `flag` and `value` are `--profile slurm`, and otherwise `value`.

    A user profile with that name on Snakemake's search path takes precedence.
    """
    if (flag, value) != ("--profile", "slurm"):
        return value
    from snakemake.cli import get_profile_dir

    return value if get_profile_dir(value) else str(SHARE / "profiles" / value)


def _stop_process(parent: subprocess.Popen) -> None:
    """Interrupt `parent`, and terminate its local steps until it exits. Snakemake cancels only cluster jobs itself."""
    import psutil

    parent.send_signal(signal.SIGINT)
    while parent.poll() is None:
        with suppress(psutil.Error):
            for process in psutil.Process(parent.pid).children(recursive=True):
                with suppress(psutil.Error):
                    if process.cmdline()[1:4] == ["-m", "warpmill", "step"]:
                        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            parent.wait(_TERMINATION_POLL_SECONDS)
