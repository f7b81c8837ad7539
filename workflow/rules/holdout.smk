HOLDOUT = warpmill.create_step("{analysis}", "split.tsv")


rule holdout:
    """Split sequences into a training set and a test set. Completed tiles are reused."""
    input:
        HOLDOUT.list_inputs,
    output:
        HOLDOUT.output,
    log:
        warpmill.paths.get_log_path("holdout/{analysis}"),
    conda:
        ENVIRONMENT
    threads: HOLDOUT.count_threads
    resources:
        **HOLDOUT.resources,
    params:
        request=HOLDOUT.format_request,
    shell:
        RUN_STEP
