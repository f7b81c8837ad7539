"""The column `smarts`, compared with RDKit's substructure search."""

import json

import pytest

from warpmill import mine_patterns

Chem = pytest.importorskip("rdkit.Chem")

SMILES = (
    "CC(=O)Oc1ccccc1C(=O)[O-]",
    "Cn1cnc2c1c(=O)n(C)c(=O)n2C",
    "C12C3C4C1C5C2C3C45",
    "c1ccccc1-c1cc[nH+]cc1",
    "N#CC(F)(Cl)[2H]",
    "N->[Fe+2]<-N",
    "*c1cc[se]c1",
    "c1cc*cc1",
)


@pytest.mark.parametrize("edge_labels", [True, False])
def test_rdkit_finds_smarts_in_exactly_the_supporting_molecules(edge_labels):
    molecules = list(map(Chem.MolFromSmiles, SMILES))
    table = mine_patterns(molecules, 1, edge_labels=edge_labels, occurrences=True, keep="closed")
    small_table = mine_patterns(molecules, 1, edge_labels=edge_labels, occurrences=True, max_edges=6)
    for row in (*table.itertuples(), *small_table.itertuples()):
        query = Chem.MolFromSmarts(row.smarts)
        actual_edges = {frozenset((bond.GetBeginAtomIdx(), bond.GetEndAtomIdx())) for bond in query.GetBonds()}
        assert actual_edges == {frozenset(edge[:2]) for edge in json.loads(row.edge_list)}
        actual_ids = [str(index) for index, molecule in enumerate(molecules) if molecule.HasSubstructMatch(query)]
        assert actual_ids == json.loads(row.occurrences)


def test_smarts_states_element_aromaticity_and_charge():
    table = mine_patterns([Chem.MolFromSmiles("O=C[O-]")] * 2, 2, keep="maximal")
    assert table.smarts.tolist() == ["[#6;A;+0](=[#8;A;+0])-[#8;A;-]"]
    assert "smarts" in mine_patterns([Chem.MolFromSmiles("CO")] * 2, 3)


def test_renamed_atoms_have_no_smarts(tmp_path):
    (tmp_path / "names.tsv").write_text("Cl\tF\n")
    assert "smarts" not in mine_patterns(Chem.MolFromSmiles("CCl"), 1, label_names=tmp_path / "names.tsv")
