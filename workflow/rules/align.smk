ALIGN = warpmill.create_step("{analysis}", "alignments.sam")


rule align:
    """Align the reads that no shard has aligned, and write all alignments."""
    input:
        ALIGN.list_inputs,
    output:
        ALIGN.output,
    log:
        warpmill.paths.get_log_path("align/{analysis}"),
    conda:
        ENVIRONMENT
    threads: ALIGN.count_threads
    resources:
        **ALIGN.resources,
    params:
        request=ALIGN.format_request,
    shell:
        RUN_STEP
