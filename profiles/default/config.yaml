# A killed run resumes with the same command. warpmill locks each result with an OS lock, which a kill cannot leave
# behind, so Snakemake's own lock file is not needed.
rerun-incomplete: true
nolock: true
# The manifests decide what is stale. Snakemake's own records miss the steps that `warpmill run` has batched.
rerun-triggers: [mtime]
