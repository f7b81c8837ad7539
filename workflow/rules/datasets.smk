SPLIT = warpmill.create_step("datasets/{dataset}", "collection.zarr")
SPLIT_READS = warpmill.create_step("datasets/{dataset}", "reads.zarr")


rule split:
    """Read or generate a dataset, and store it in chunks."""
    input:
        SPLIT.list_inputs,
    output:
        SPLIT.output,
    log:
        warpmill.paths.get_log_path("split/{dataset}"),
    conda:
        ENVIRONMENT
    threads: SPLIT.count_threads
    resources:
        **SPLIT.resources,
    params:
        request=SPLIT.format_request,
    shell:
        RUN_STEP


rule split_reads:
    """Store reads one block at a time, with their qualities."""
    input:
        SPLIT_READS.list_inputs,
    output:
        SPLIT_READS.output,
    log:
        warpmill.paths.get_log_path("split_reads/{dataset}"),
    conda:
        ENVIRONMENT
    threads: SPLIT_READS.count_threads
    resources:
        **SPLIT_READS.resources,
    params:
        request=SPLIT_READS.format_request,
    shell:
        RUN_STEP
