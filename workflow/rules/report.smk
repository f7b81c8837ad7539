SUMMARY = warpmill.create_step("{analysis}", "summary.tsv")
REPORT = warpmill.create_step("", "report.html")


rule summary:
    """Collect the results of a sweep in one table."""
    input:
        SUMMARY.list_inputs,
    output:
        SUMMARY.output,
    log:
        warpmill.paths.get_log_path("summary/{analysis}"),
    conda:
        ENVIRONMENT
    threads: SUMMARY.count_threads
    resources:
        **SUMMARY.resources,
    params:
        request=SUMMARY.format_request,
    shell:
        RUN_STEP


rule write_report:
    """Write one page about all the results."""
    input:
        REPORT.list_inputs,
    output:
        REPORT.output,
        report(warpmill.report, caption="../report/results.rst", category="Results"),
    log:
        warpmill.paths.get_log_path("report"),
    conda:
        ENVIRONMENT
    threads: REPORT.count_threads
    resources:
        **REPORT.resources,
    params:
        request=REPORT.format_request,
    shell:
        RUN_STEP
