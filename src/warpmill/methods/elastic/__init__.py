"""Elastic distances between time series.

`metric` is the base class of `dtw` and of the other `distances`. Their `recurrence` is in the modules `*_cpu` and in
`kernels/`, with the shapes of `dtw_gpu`. `paths`, `path_tables` and `blocks*` compute paths, and `pruning` finds
neighbours and close pairs without the full matrix. Those, `preprocessing`, `precision`, `band` and `kernel` serve
every recurrence.
"""
