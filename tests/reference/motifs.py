"""Gapped motifs by plain enumeration and regular expressions."""

import re
from collections import defaultdict

_COMPLEMENT_TABLE = str.maketrans("ACGT", "TGCA")


def reverse_complement(text):
    """Return the reverse complement of the DNA sequence or motif `text`."""
    return text.translate(_COMPLEMENT_TABLE)[::-1]


def find_records(motif, sequences, *, both_strands=False):
    """Return the indices of the `sequences` that match the regular expression `motif`."""
    regex = re.compile(f"{motif}|{reverse_complement(motif)}" if both_strands else motif)
    return [index for index, sequence in enumerate(sequences) if regex.search(sequence)]


def mine_motifs(sequences, min_support, letters, *, max_gap=0, max_length=None, both_strands=False):
    """Return (record indices, closed, maximal) for each frequent motif of `letters` in `sequences`."""
    records_by_motif = defaultdict(set)
    for record_index, sequence in enumerate(sequences):
        for strand in [sequence, reverse_complement(sequence)] if both_strands else [sequence]:
            for start in range(len(strand)):
                for motif in _enumerate_prefix_motifs(strand[start:][:max_length], letters, max_gap):
                    records_by_motif[motif].add(record_index)
    supports = {motif: len(records) for motif, records in records_by_motif.items() if len(records) >= min_support}
    rows = {}
    for motif, support in supports.items():
        if both_strands and reverse_complement(motif) < motif:
            continue
        regex = re.compile(motif)
        larger_supports = [supports[other] for other in filter(regex.search, supports) if other != motif]
        rows[motif] = (sorted(records_by_motif[motif]), support not in larger_supports, not larger_supports)
    return rows


def _enumerate_prefix_motifs(text, letters, max_gap):
    """Yield each motif of `letters`, with runs of up to `max_gap` wildcards, that matches at the start of `text`."""
    if not text or text[0] not in letters:
        return
    yield text[0]
    for gap in range(max_gap + 1):
        for suffix in _enumerate_prefix_motifs(text[gap + 1 :], letters, max_gap):
            yield text[0] + "." * gap + suffix
