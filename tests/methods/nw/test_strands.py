"""`both_strands: auto` is true exactly if some DNA records have opposite orientations."""

import logging

import numpy as np
import pytest

from tests.reference.nw import reverse_complement
from tests.support.similar_sequences import PROTEIN, generate_random_sequence, mutate_sequence
from warpmill.core.collection import create_sequence_collection
from warpmill.methods.nw.metric import create_metric
from warpmill.methods.nw.options import NwOptions


def resolve_both_strands(*sequence_lists, **options):
    collections = list(map(create_sequence_collection, sequence_lists))
    return create_metric(NwOptions(**options), collections).options.both_strands


def generate_unrelated_sequences(record_count, length):
    symbols = np.frombuffer(b"ACGT", np.uint8)[np.random.default_rng(length).integers(4, size=(record_count, length))]
    return [row.tobytes().decode() for row in symbols]


@pytest.mark.parametrize(("record_count", "length"), [(1, 60), (3000, 250), (500, 1500), (3, 30_000)])
def test_one_reversed_variant_is_detected(record_count, length, caplog):
    sequences = generate_unrelated_sequences(record_count, length)
    variant = mutate_sequence(np.random.default_rng(0), sequences[-1], length // 100)
    assert resolve_both_strands([*sequences, variant]) is False
    assert resolve_both_strands([variant], sequences) is False
    reversed_variant = reverse_complement(variant)
    assert resolve_both_strands([*sequences, reversed_variant]) is True
    with caplog.at_level(logging.INFO, "warpmill"):
        assert resolve_both_strands([reversed_variant.lower().replace("t", "u")], sequences) is True
    assert "both_strands: true, because" in caplog.text


def test_every_kmer_of_a_small_input_is_checked():
    # These 24 bases have no AT, TA, CG or GC, so no sample contains their k-mers.
    shared_bases = "AACAGGAGTTCCTGTCAAGACTGG"
    first_flank, second_flank = generate_unrelated_sequences(2, 60)
    reference = second_flank + reverse_complement(shared_bases)
    assert resolve_both_strands([first_flank + shared_bases], [reference]) is True


def test_orientations_within_the_reference_are_ignored():
    query, sequence = generate_unrelated_sequences(2, 200)
    assert resolve_both_strands([query], [query, sequence, reverse_complement(sequence)]) is False


def test_inverted_repeats_and_homopolymers_are_not_opposite():
    repeat, spacer = generate_unrelated_sequences(2, 300)
    genome = repeat + spacer + reverse_complement(repeat)
    assert resolve_both_strands([genome, genome, "A" * 90, "T" * 90, "N" * 90, "C" * 90, "AT" * 50, ""]) is False


def test_hairpin_record_does_not_hide_other_records():
    (read,) = generate_unrelated_sequences(1, 200)
    assert resolve_both_strands([read + reverse_complement(read), read, reverse_complement(read)]) is True


def test_alignment_gaps_are_ignored():
    (gene,) = generate_unrelated_sequences(1, 200)
    assert resolve_both_strands(["-".join(gene), reverse_complement(gene)]) is True


def test_explicit_value_and_protein_skip_the_check():
    (gene,) = generate_unrelated_sequences(1, 200)
    pair = [gene, reverse_complement(gene)]
    assert resolve_both_strands(pair, both_strands=False) is False
    assert resolve_both_strands(pair, alphabet="protein") is False
    assert resolve_both_strands([generate_random_sequence(np.random.default_rng(0), 200, PROTEIN)]) is False
