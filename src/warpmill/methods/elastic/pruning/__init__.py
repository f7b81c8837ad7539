"""The pruner of the elastic distances, for neighbours and thresholds in global mode.

`bounds` computes the features of the lower bound, `filter_*` compare them for all pairs, and `pairs_*` compute the
remaining pairs, with `tables_cpu` and the GPU's `shapes`. `pruner` combines them, and `factory` selects those of a
device. The filters and the pair kernels do not depend on each other.
"""
