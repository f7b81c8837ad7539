from benchmarks.search_inputs import generate_outbreak
from tests.support.tiles import assert_pruned_equals_dense
from warpmill import nw_matrix


def test_neighbors_of_long_similar_sequences_use_the_full_matrix(caplog):
    genomes = generate_outbreak(24)
    expected = assert_pruned_equals_dense("nw", genomes, measure="edits", neighbors=1, device="cpu")
    caplog.set_level("INFO", "warpmill")
    actual = nw_matrix(genomes, measure="edits", neighbors=1, device="cpu")
    assert actual.index.tolist() == expected.index.tolist()
    assert "computed 276 pairs" in caplog.text
