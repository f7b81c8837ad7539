"""Level-wise (Apriori) mining of frequent subgraphs and substrings.

Level k holds the frequent patterns with k edges or k symbols. `miner` defines the interface through which a caller
computes one level from the previous one, `factory` selects its implementation, and `table` formats the result.
`substrings` enumerates contiguous patterns. `motifs` adds wildcards, both strands and pruning, through `motif_worker`
and `motif_domains`. Both search the text of `motif_text`, and `long_substrings` chooses between them. `subgraphs`
combines these modules, which are best read in this order:

- `dfs_codes`: the canonical form of a pattern.
- `extensions`, `candidates` and `level_index`: candidate generation by rightmost extension, and the lookup of parents.
- `graph_index` and `adjacency`: the layout of the data graph, and queries on it.
- `search_batch`, `domains` and `plans`: the input of the embedding search, and the supports that follow from it.
- `cpu` and `gpu`: the embedding search. `work_queue` distributes it among CPU threads.
- `notation` and `smarts`: the text of a pattern.
- `precompile`: parallel compilation on first use.

`matcher` defines the interface for finding given patterns. `subgraph_matching` implements it with the same search, on
the patterns that `code_trie` parses. `motif_matching` implements it for sequences, with `motif_trie`.

Numba compiles a function once for each combination of argument types, and it treats each literal as a distinct type.
The casts to `np.int64` and `np.bool_` in the compiled functions keep every callee at one specialisation.
"""
