from snakemake.common.configfile import load_configfile
from snakemake.settings.enums import Quietness
from snakemake.settings.types import DeploymentMethod

from warpmill.workflow.config import load_example_config
from warpmill.workflow.rules import SnakemakeSettings, Workflow

# A `configfile:` directive would merge the example's analyses into the user's.
if not workflow.overwrite_configfiles:
    config = {**load_example_config(load_configfile), **config}

warpmill = Workflow(
    config,
    SnakemakeSettings(
        config_files=workflow.overwrite_configfiles or (),
        count_cores=lambda: workflow.cores or 1,
        uses_conda=DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method,
        is_dry_run=workflow.output_settings.dryrun,
        is_quiet=Quietness.ALL in (workflow.output_settings.quiet or ()),
        is_submitting=lambda: workflow.non_local_exec and not workflow.remote_exec,
        is_cluster_job=workflow.remote_exec,
    ),
)
ENVIRONMENT = f"../../envs/{warpmill.environment}.yaml"
# The request goes to standard input, because that of a large sweep exceeds the limit of an argument.
RUN_STEP = (
    "{resources.command} --log={log:q} --compute={resources.compute:q} --cores={threads} --parent=$PPID"
    " <<< {params.request:q}"
)


wildcard_constraints:
    analysis="[^/]+(/[^/]+=[^/]*)?",
    dataset="[^/]+",
    shard=r"\d+",
