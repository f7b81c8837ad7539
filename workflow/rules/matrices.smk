COMPUTE = warpmill.create_shard_step()
RUN_SHARD = " ".join([RUN_STEP, "--shard={wildcards.shard}"])
MERGE = warpmill.create_step("{analysis}", "matrix.zarr")


rule compute:
    """With several shards, compute one shard of the tiles or reads. Valid checkpoints are reused."""
    input:
        COMPUTE.list_inputs,
    output:
        temp(touch(COMPUTE.output)),
    log:
        warpmill.paths.get_log_path("compute/{analysis}.{shard}"),
    conda:
        ENVIRONMENT
    threads: COMPUTE.count_threads
    resources:
        **COMPUTE.resources,
    params:
        request=COMPUTE.format_request,
    shell:
        RUN_SHARD


rule merge:
    """Compute the tiles that no shard has computed, and merge all tiles into the matrix store."""
    input:
        MERGE.list_inputs,
    output:
        MERGE.output,
    log:
        warpmill.paths.get_log_path("merge/{analysis}"),
    conda:
        ENVIRONMENT
    threads: MERGE.count_threads
    resources:
        **MERGE.resources,
    params:
        request=MERGE.format_request,
    shell:
        RUN_STEP
