# Find gene families by identity, with a representative of each, a tree, and the substrings that many genes share.
output: results/gene_families
seed: 1
datasets:
  genes: {generate: dna, count: 200, length: 600, families: 5, divergence: 0.03}
analyses:
  families: {kind: nw, query: genes, measure: identity, cluster: {threshold: 0.9}, tree: nj}
  motifs: {kind: patterns, graph: genes, min_support: "15%", min_length: 12, keep: maximal}
