PATTERNS = warpmill.create_step("{analysis}", "patterns.tsv")
MATCHES = warpmill.create_step("{analysis}", "matches.npz")


rule patterns:
    """Mine frequent patterns, one level at a time. Completed levels are reused."""
    input:
        PATTERNS.list_inputs,
    output:
        PATTERNS.output,
    log:
        warpmill.paths.get_log_path("patterns/{analysis}"),
    conda:
        ENVIRONMENT
    threads: PATTERNS.count_threads
    resources:
        **PATTERNS.resources,
    params:
        request=PATTERNS.format_request,
    shell:
        RUN_STEP


rule match:
    """Find which records contain each pattern. Completed ranges of records are reused."""
    input:
        MATCHES.list_inputs,
    output:
        MATCHES.output,
    log:
        warpmill.paths.get_log_path("match/{analysis}"),
    conda:
        ENVIRONMENT
    threads: MATCHES.count_threads
    resources:
        **MATCHES.resources,
    params:
        request=MATCHES.format_request,
    shell:
        RUN_STEP
