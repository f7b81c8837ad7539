CLUSTER = warpmill.create_step("{analysis}", "clusters.tsv")
CLASSIFY = warpmill.create_step("{analysis}", "predictions.tsv")
TREE = warpmill.create_step("{analysis}", "tree.nwk")
CONSENSUS = warpmill.create_step("{analysis}", "consensus.tsv")


rule cluster:
    """Write the clusters, and their medoids as representatives."""
    input:
        CLUSTER.list_inputs,
    output:
        CLUSTER.output,
    log:
        warpmill.paths.get_log_path("cluster/{analysis}"),
    conda:
        ENVIRONMENT
    threads: CLUSTER.count_threads
    resources:
        **CLUSTER.resources,
    params:
        request=CLUSTER.format_request,
    shell:
        RUN_STEP


rule classify:
    """Predict the label or cluster of each query."""
    input:
        CLASSIFY.list_inputs,
    output:
        CLASSIFY.output,
    log:
        warpmill.paths.get_log_path("classify/{analysis}"),
    conda:
        ENVIRONMENT
    threads: CLASSIFY.count_threads
    resources:
        **CLASSIFY.resources,
    params:
        request=CLASSIFY.format_request,
    shell:
        RUN_STEP


rule tree:
    """Write a Newick tree."""
    input:
        TREE.list_inputs,
    output:
        TREE.output,
    log:
        warpmill.paths.get_log_path("tree/{analysis}"),
    conda:
        ENVIRONMENT
    threads: TREE.count_threads
    resources:
        **TREE.resources,
    params:
        request=TREE.format_request,
    shell:
        RUN_STEP


rule consensus:
    """Average the series of each cluster."""
    input:
        CONSENSUS.list_inputs,
    output:
        CONSENSUS.output,
    log:
        warpmill.paths.get_log_path("consensus/{analysis}"),
    conda:
        ENVIRONMENT
    threads: CONSENSUS.count_threads
    resources:
        **CONSENSUS.resources,
    params:
        request=CONSENSUS.format_request,
    shell:
        RUN_STEP
