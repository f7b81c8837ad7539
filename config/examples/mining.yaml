# Frequent subgraphs of a network, and of the graph that joins each series to its nearest neighbours.
output: results/mining
seed: 1
datasets:
  network: {generate: graph, count: 5000, length: 3, families: 6}
  series: {generate: cbf, count: 300, length: 128}
analyses:
  motifs: {kind: patterns, graph: network, min_support: 400, max_edges: 4, keep: closed, occurrences: true}
  shapes: {kind: dtw, query: series, window: "5%", cluster: {clusters: 3}}
  neighbours: {kind: patterns, graph: shapes, graph_neighbors: 3, label_by: cluster, min_support: 10, max_edges: 3}
