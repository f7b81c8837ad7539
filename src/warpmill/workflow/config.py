"""Parse and validate the config."""

import re
from collections.abc import Callable, Mapping
from itertools import product
from pathlib import Path
from typing import NamedTuple

from pydantic import Field, JsonValue

from warpmill.core.errors import WarpmillError
from warpmill.core.options import ComputeOptions, Integer, Options, PathText
from warpmill.datasets.options import DatasetOptions
from warpmill.jobs.registry import JOB_SPECS
from warpmill.methods.registry import METRIC_SPECS
from warpmill.report.ownership import REPORT_FILENAME
from warpmill.share import SHARE
from warpmill.workflow.analyses import (
    ANALYSIS_KINDS,
    Analysis,
    AnalysisConfig,
    AnalysisContext,
    create_analysis_model,
    warn_about_shared_records,
)
from warpmill.workflow.config_text import restore_config_text
from warpmill.workflow.paths import DATASET_DIRECTORY, LOG_DIRECTORY, ResultPaths

_MAX_COMBINATION_COUNT = 1000
_RESERVED_NAMES = (DATASET_DIRECTORY, LOG_DIRECTORY, REPORT_FILENAME)

# The option values of each combination of a sweep, by the name of its subdirectory.
type Combinations = dict[str, dict[str, JsonValue]]


class ComputeConfig(ComputeOptions):
    shards: Integer = Field(1, ge=1, description="the number of jobs that share a matrix or an alignment")


class ConfigSections(Options):
    output: PathText = Field("results", min_length=1, description="the directory of the results")
    stores: PathText | None = Field(
        None, min_length=1, description="a directory or s3:// URL for the matrices, if not output"
    )
    seed: Integer = Field(0, ge=0, lt=2**64, description="the random seed of generated datasets and samples")
    compute: ComputeConfig | None = None
    datasets: dict[str, DatasetOptions]
    analyses: dict[str, dict[str, object]] = Field(min_length=1)


class WorkflowConfig(NamedTuple):
    """`analyses` has every combination of a sweep, and each follows the analyses that it refers to."""

    paths: ResultPaths
    compute: ComputeConfig
    datasets: dict[str, DatasetOptions]
    analyses: dict[str, Analysis]
    sweeps: dict[str, Combinations]

    @property
    def context(self) -> AnalysisContext:
        return AnalysisContext(self.paths, self.datasets, self.analyses, self.sweeps)

    def describe_dataset(self, name: str) -> dict[str, object]:
        """Return the `description` argument of `load_dataset` for the dataset `name`."""
        options = self.datasets[name]
        description = options.model_dump(exclude_defaults=True)
        if options.regions:
            description["regions"] = self.describe_dataset(options.regions)
        return description


def parse_config(values: Mapping[str, object]) -> WorkflowConfig:
    sections = ConfigSections.parse_values(values, "config")
    if re.search("[{}]", sections.output):
        raise WarpmillError(
            f"config: output must not contain braces, which are Snakemake wildcard syntax (got {sections.output!r})"
        )
    if "://" in sections.output:
        raise WarpmillError(
            f"config: output must be a local directory (got {sections.output!r}); set stores to write matrices to S3"
        )
    _check_names("datasets", list(sections.datasets))
    _check_names("analyses", list(sections.analyses))
    paths = ResultPaths(sections.output, sections.stores)
    config = WorkflowConfig(
        paths, sections.compute or ComputeConfig.parse_values({}), _resolve_datasets(sections), {}, {}
    )
    ordered_analyses = sorted(sections.analyses.items(), key=lambda item: str(item[1].get("kind")) not in METRIC_SPECS)
    for name, raw_options in ordered_analyses:
        try:
            _add_analysis(config, name, dict(raw_options))
        except WarpmillError as error:
            raise WarpmillError(f"config: analyses.{name}: {error}") from None
    return config


def load_config(path: Path) -> WorkflowConfig:
    """Read and validate the config file `path`, as the Snakefile does."""
    from snakemake.common.configfile import load_configfile
    from snakemake_interface_common.exceptions import WorkflowError

    try:
        values = load_configfile(path)
    except WorkflowError as error:
        raise WarpmillError(f"{path}: {error}") from None
    return parse_config(restore_config_text(values, [path]))


def load_example_config(load_config_file: Callable[[str], dict]) -> dict:
    """Load the example config with `load_config_file`, and make its dataset paths absolute."""
    values = load_config_file(str(SHARE / "config" / "config.yaml"))
    for dataset in values["datasets"].values():
        if "path" in dataset:
            dataset["path"] = str(SHARE / "config" / dataset["path"])
    return values


def _check_names(section: str, names: list[str]) -> None:
    lowercase_names = [name.lower() for name in names]
    for name in names:
        if not re.fullmatch(r"\w[\w.+-]*", name):
            raise WarpmillError(
                f"config: {section}: {name!r} is not a valid directory name; use letters, digits and _ . + -"
            )
        if lowercase_names.count(name.lower()) > 1:
            raise WarpmillError(f"config: {section}: {name!r} differs only in case from another name")


def _resolve_datasets(sections: ConfigSections) -> dict[str, DatasetOptions]:
    """Return the datasets of `sections` with the global seed applied, after validating each `regions`."""
    datasets = {}
    for name, dataset in sections.datasets.items():
        if dataset.regions:
            regions = sections.datasets.get(dataset.regions)
            if regions is None or regions.generate == "reads":
                raise WarpmillError(
                    f"config: datasets.{name}: regions must name a dataset other than generated reads "
                    f"(got {dataset.regions!r})"
                )
        uses_global_seed = (dataset.generate or dataset.sample) and "seed" not in dataset.model_fields_set
        datasets[name] = dataset.model_copy(update={"seed": sections.seed}) if uses_global_seed else dataset
    return datasets


def _add_analysis(config: WorkflowConfig, name: str, raw_options: dict[str, object]) -> None:
    kind = str(raw_options.pop("kind", None))
    if kind not in ANALYSIS_KINDS:
        raise WarpmillError(f"kind must be {' or '.join(ANALYSIS_KINDS)} (got {kind})")
    if name.lower() in _RESERVED_NAMES:
        raise WarpmillError(f"the name {name!r} is reserved in the output directory; rename the analysis")
    variants: Combinations = {name: {}}
    if sweep := AnalysisConfig.parse_known_options(raw_options).sweep:
        config.sweeps[name] = _expand_sweep(sweep, raw_options)
        variants = {f"{name}/{subdirectory}": values for subdirectory, values in config.sweeps[name].items()}
    spec = JOB_SPECS[kind]
    for directory, values in variants.items():
        options, analysis_config = spec.options_model.parse_split_options(
            create_analysis_model(kind), {**raw_options, **values}
        )
        analysis = Analysis(directory, spec, options, analysis_config)
        analysis_config.check_consistency(analysis, config.context)
        config.analyses[directory] = analysis
    analyses_by_inputs = {str(config.analyses[key].list_input_names()): config.analyses[key] for key in variants}
    for analysis in analyses_by_inputs.values():
        warn_about_shared_records(analysis, config.datasets)


def _expand_sweep(sweep: Mapping[str, list[JsonValue]], raw_options: Mapping[str, object]) -> Combinations:
    for key, values in sweep.items():
        if not values:
            raise WarpmillError(f"sweep: {key} has no values")
        if key in raw_options:
            raise WarpmillError(f"sweep: {key} is also set outside the sweep")
    combinations: Combinations = {}
    for combination in product(*sweep.values()):
        options = dict(zip(sweep, combination, strict=True))
        subdirectory = ",".join(f"{key}={_format_sweep_value(value)}" for key, value in options.items())
        if subdirectory in combinations:
            raise WarpmillError(f"sweep: two combinations would share the directory {subdirectory}")
        combinations[subdirectory] = options
        if len(combinations) > _MAX_COMBINATION_COUNT:
            raise WarpmillError(f"sweep: the combination count exceeds the limit of {_MAX_COMBINATION_COUNT:,}")
    return combinations


def _format_sweep_value(value: object) -> str:
    return re.sub(r"[^A-Za-z0-9.%+-]+", "_", str(value).lower())
