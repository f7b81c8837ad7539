"""The pruning stage, which computes only the pairs that a neighbour or threshold result can contain."""
