"""Select the miner or the matcher for a dataset."""

from collections.abc import Mapping
from dataclasses import replace

from warpmill.core.collection import Collection, check_record_kind
from warpmill.core.errors import WarpmillError
from warpmill.core.graphs import Records
from warpmill.methods.patterns.matcher import Matcher
from warpmill.methods.patterns.miner import DEFAULT_TUNING, Miner, MiningTuning
from warpmill.methods.patterns.options import MatchOptions, PatternOptions


def create_miner(
    records: Records,
    options: PatternOptions,
    names: Mapping[str, Mapping[str, str]],
    tuning: MiningTuning = DEFAULT_TUNING,
) -> Miner:
    """Validate `records` and `options`, and return their miner, whose options have every "auto" resolved.

    `names` is as for `rename_labels`. The type parameters of the result depend on `records`, and are opaque to the
    caller.
    """
    check_record_kind(records, "patterns", "graphs", "sequences")
    records = rename_labels(records, names)
    # The miners are imported on demand, because they load Arrow and, for subgraphs, Numba.
    if isinstance(records, Collection):
        return _create_sequence_miner(records, options, tuning)
    for name in ("max_gap", "both_strands"):
        if value := getattr(options, name):
            raise WarpmillError(f"{name} ({value}) applies to sequences, not to graphs")
    from warpmill.methods.patterns.subgraphs import SubgraphMiner

    return SubgraphMiner(records, options, tuning)


def _create_sequence_miner(sequences: Collection, options: PatternOptions, tuning: MiningTuning) -> Miner:
    """Return the miner with `tuning` for `sequences`. `SubstringMiner` is faster where it supports `options`."""
    from warpmill.methods.patterns.long_substrings import has_long_substrings
    from warpmill.methods.patterns.motifs import MotifMiner
    from warpmill.methods.patterns.substrings import SubstringMiner

    if options.max_gap or options.both_strands:
        return MotifMiner(sequences, options, tuning)
    miner = SubstringMiner(sequences, options, tuning)
    min_support = options.resolve_min_support(len(sequences))
    if options.keep != "all" and has_long_substrings(miner.text, min_support, options.max_length):
        return MotifMiner(sequences, miner.options, tuning)
    return miner


def create_matcher(
    patterns: list[str], source: str, records: Records, options: MatchOptions, tuning: MiningTuning = DEFAULT_TUNING
) -> Matcher:
    """Validate `patterns`, which come from `source`, `records` and `options`, and return their matcher."""
    check_record_kind(records, "match", "graphs", "sequences")
    if isinstance(records, Collection):
        from warpmill.methods.patterns.motif_matching import MotifMatcher

        return MotifMatcher(patterns, source, records, options, tuning)
    from warpmill.methods.patterns.subgraph_matching import SubgraphMatcher

    return SubgraphMatcher(patterns, source, records, options, tuning)


def rename_labels(records: Records, names: Mapping[str, Mapping[str, str]]) -> Records:
    """Return `records` with the labels in `names`, which maps "vertex", "edge" or "class" to new names for that kind.

    Labels with the same new name are merged. Renamed atoms or bonds have no SMARTS, so they are no longer molecules.
    """
    if records.labels and "class" in names:
        records = replace(records, labels=[names["class"].get(label, label) for label in records.labels])
    if isinstance(records, Collection):
        return records
    if "vertex" in names:
        vertex_labels = records.vertex_labels.rename_labels(names["vertex"])
        records = replace(records, vertex_labels=vertex_labels, are_molecules=False)
    if "edge" in names and records.edge_labels:
        records = replace(records, edge_labels=records.edge_labels.rename_labels(names["edge"]), are_molecules=False)
    return records
