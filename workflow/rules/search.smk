SEARCH = warpmill.create_step("{analysis}", "subsequences.tsv")


rule search:
    """Search the tiles that no shard has searched, and write the best hits of each query."""
    input:
        SEARCH.list_inputs,
    output:
        SEARCH.output,
    log:
        warpmill.paths.get_log_path("search/{analysis}"),
    conda:
        ENVIRONMENT
    threads: SEARCH.count_threads
    resources:
        **SEARCH.resources,
    params:
        request=SEARCH.format_request,
    shell:
        RUN_STEP
