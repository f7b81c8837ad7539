EXPORT = warpmill.create_step("{analysis}", "matrix.{extension}")
EXPORT_BAM = warpmill.create_step("{analysis}", "alignments.bam")


rule export:
    """Write a matrix in another format."""
    input:
        EXPORT.list_inputs,
    output:
        EXPORT.output,
    log:
        warpmill.paths.get_log_path("export/{analysis}.{extension}"),
    wildcard_constraints:
        extension="(?!zarr)[a-z0-9]+",
    conda:
        ENVIRONMENT
    threads: EXPORT.count_threads
    resources:
        **EXPORT.resources,
    params:
        request=EXPORT.format_request,
    shell:
        RUN_STEP


rule export_bam:
    """Write the alignments as BAM."""
    input:
        EXPORT_BAM.list_inputs,
    output:
        EXPORT_BAM.output,
    log:
        warpmill.paths.get_log_path("export_bam/{analysis}"),
    conda:
        ENVIRONMENT
    threads: EXPORT_BAM.count_threads
    resources:
        **EXPORT_BAM.resources,
    params:
        request=EXPORT_BAM.format_request,
    shell:
        RUN_STEP
