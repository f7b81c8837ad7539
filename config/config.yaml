# A warpmill config. Run it with: warpmill run config.yaml
# Relative paths start at the working directory, and a misspelt key is an error.

output: results # with a directory for each analysis, and report.html
stores: null # a directory or s3:// URL for the matrices, if not the output
seed: 0 # of generated datasets and samples

compute:
  device: auto # auto, cpu or gpu
  workers: null # the maximum number of GPUs or CPU cores; null is all that --cores allows
  scheduler: null # the address of a running Dask scheduler; null starts a private cluster when one is needed
  shards: 1 # the jobs that share each matrix or alignment

# A dataset is read from a path, or generated. The example files are synthetic.
datasets:
  pulses: {path: examples/pulses_TRAIN.tsv}
  genes: {path: examples/genes.fa}
  reads: {generate: reads, regions: genes, count: 500, length: 80}
  network: {generate: graph, count: 500, length: 2}

# An analysis takes the options that `warpmill KIND --help` lists, with _ for -.
analyses:
  # Every series against every other, three clusters, and the average series of each.
  shapes: {kind: dtw, query: pulses, window: "10%", cluster: {clusters: 3}, consensus: true}
  # The fraction of differing sites between genes, and their tree.
  similarity: {kind: nw, query: genes, tree: nj}
  # The best alignment of each read, as SAM.
  mapping: {kind: align, reads: reads, regions: genes}
  # Every subgraph that occurs at 35 or more vertices.
  motifs: {kind: patterns, graph: network, min_support: 35, max_edges: 3}
