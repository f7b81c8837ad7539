from snakemake.utils import min_version

min_version("9.27")


report: "workflow/report/workflow.rst"


include: "workflow/rules/common.smk"
include: "workflow/rules/datasets.smk"
include: "workflow/rules/matrices.smk"
include: "workflow/rules/patterns.smk"
include: "workflow/rules/align.smk"
include: "workflow/rules/search.smk"
include: "workflow/rules/clustering.smk"
include: "workflow/rules/holdout.smk"
include: "workflow/rules/exports.smk"
include: "workflow/rules/report.smk"


rule all:
    default_target: True
    input:
        warpmill.list_final_outputs(),
