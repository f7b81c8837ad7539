"""SMILES, SDF and RDKit molecules."""

import io

import pytest

from tests.support.readers import read_text
from warpmill import WarpmillError, read
from warpmill.formats.readers.graph_objects import collect_graph_input

Chem = pytest.importorskip("rdkit.Chem")

SMILES_BY_NAME = {"acetate": "CC(=O)[O-]", "pyridine": "C1=CC=NC=C1", "salt": "[H]C#N.[Fe+2]"}
ATOM_LABELS = ["C", "C", "O", "O-", "c", "c", "c", "n", "c", "c", "C", "N", "Fe+2"]
BOND_LABELS = ["single", "double", "single", *["aromatic"] * 6, "triple"]


def create_molecules():
    return [Chem.MolFromSmiles(f"{smiles} {name}") for name, smiles in SMILES_BY_NAME.items()]


def format_rows(template):
    return "".join(template.format(name=name, smiles=smiles) for name, smiles in SMILES_BY_NAME.items())


def format_sdf():
    text_file = io.StringIO()
    with Chem.SDWriter(text_file) as writer:
        for index, molecule in enumerate(create_molecules()):
            molecule.SetIntProp("active", index % 2)
            writer.write(molecule)
    return text_file.getvalue()


def assert_expected_molecules(graphs):
    assert graphs.are_molecules
    assert graphs.ids == list(SMILES_BY_NAME)
    assert graphs.vertex_labels.to_strings() == ATOM_LABELS
    assert graphs.edge_labels.to_strings() == BOND_LABELS


@pytest.mark.parametrize(
    ("filename", "text", "options"),
    [
        ("x.smi", format_rows("{smiles} {name}\n"), {}),
        ("x.smi.gz", "# note\nSMILES Name\n" + format_rows("{smiles} {name}\r\n"), {}),
        ("x.smiles", format_rows("{smiles}\t{name}\t0.5\n"), {}),
        ("x.csv", "mass,compound,structure\n" + format_rows("1.5,{name},{smiles}\n"), {"format": "smiles"}),
        ("x.sdf", format_sdf() + "\n\n", {}),
        ("x.txt", format_sdf().removesuffix("$$$$\n").replace("\n", "\r\n"), {}),
    ],
    ids=["smi", "header", "tabs", "csv", "sdf", "unterminated_sdf"],
)
def test_formats_parse_to_equal_molecules(tmp_path, filename, text, options):
    assert_expected_molecules(read_text(tmp_path / filename, text, **options))


def test_rdkit_molecules_are_converted():
    assert_expected_molecules(collect_graph_input(iter(create_molecules()), "graph"))
    with pytest.raises(WarpmillError, match=r"index 0: expected an RDKit molecule \(got None"):
        collect_graph_input([None, *create_molecules()], "graph")


def test_label_column_selects_classes(tmp_path):
    assert read_text(tmp_path / "x.sdf", format_sdf(), label_column="active").labels == ["0", "1", "0"]
    assert read_text(tmp_path / "x.smi", "smiles,active\nCCO,1\nCCN,0\n", label_column="active").labels == ["1", "0"]


@pytest.mark.parametrize(
    ("filename", "text", "message"),
    [
        ("x.smi", "CCO a\nC1CC b\n", "line 2: 'C1CC' is not a valid SMILES"),
        ("x.smi", "CCXO a\nCCO b\n", "line 1: 'CCXO' is not a valid SMILES"),
        ("x.sdf", format_sdf()[:-150], "record 3 is truncated"),
        ("x.txt", format_rows("{smiles} {name}\n"), "set format to smiles"),
        ("x.csv", "name,smiles\n" + format_rows("{name},{smiles}\n"), "set format to smiles"),
    ],
    ids=["ring", "first_line", "truncated", "text", "csv"],
)
def test_invalid_or_undeclared_molecules_are_rejected(tmp_path, filename, text, message):
    (tmp_path / filename).write_text(text)
    with pytest.raises(WarpmillError, match=message):
        read(tmp_path / filename, edge_list=filename.endswith(("txt", "csv")))


def test_skipped_molecules_are_logged_and_do_not_shift_ids(tmp_path, caplog):
    assert read_text(tmp_path / "x.smi", "CCO\nC1CC\nCCN\n", skip_invalid=True).ids == ["0", "2"]
    assert "line 2: 'C1CC' is not a valid SMILES for RDKit; it is skipped" in caplog.text
    sdf_text = format_sdf().replace(" N   0", " F   0", 1)
    assert read_text(tmp_path / "x.sdf", sdf_text, skip_invalid=True).ids == ["acetate", "salt"]
    assert "record 2" in caplog.text
