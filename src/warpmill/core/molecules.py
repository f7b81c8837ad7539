"""Convert RDKit molecules to labelled graphs.

An atom's label is its element symbol, in lower case if the atom is aromatic, followed by any formal charge: `C`, `n`,
`O-`, `Fe+2`. A bond's label is one of BOND_LABELS, or OTHER_BOND_LABEL. Hydrogen counts, isotopes and stereochemistry
are ignored. Each label thus corresponds to one SMARTS expression, which matches exactly the items that have it.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from warpmill.core.graphs import GraphBuilder, Graphs

if TYPE_CHECKING:
    from rdkit.Chem import Atom, Mol

BOND_LABELS = ("single", "double", "triple", "aromatic")
OTHER_BOND_LABEL = "other"
SMARTS_BY_BOND_LABEL = {"single": "-", "double": "=", "triple": "#", "aromatic": ":", OTHER_BOND_LABEL: "!-&!=&!#&!:"}

_PERIODIC_TABLE = (
    "* H He Li Be B C N O F Ne Na Mg Al Si P S Cl Ar K Ca Sc Ti V Cr Mn Fe Co Ni Cu Zn Ga Ge As Se Br Kr Rb Sr Y Zr "
    "Nb Mo Tc Ru Rh Pd Ag Cd In Sn Sb Te I Xe Cs Ba La Ce Pr Nd Pm Sm Eu Gd Tb Dy Ho Er Tm Yb Lu Hf Ta W Re Os Ir "
    "Pt Au Hg Tl Pb Bi Po At Rn Fr Ra Ac Th Pa U Np Pu Am Cm Bk Cf Es Fm Md No Lr Rf Db Sg Bh Hs Mt Ds Rg Cn Nh Fl "
    "Mc Lv Ts Og"
)
_ELEMENT_SYMBOLS = _PERIODIC_TABLE.split()  # Indexed by atomic number. The first is a dummy atom.
_ATOM_LABEL = re.compile(r"([A-Za-z]+|\*)([+-][0-9]*)?")


class MoleculeRecord(NamedTuple):
    """A molecule with its id, which may be empty, and any class label."""

    molecule: "Mol"
    record_id: str
    label: str | None


def convert_molecules(records: Iterable[MoleculeRecord], source: str) -> Graphs:
    """Return one graph for each of `records`, whose vertex ids are RDKit's atom indices."""
    from rdkit import Chem

    label_by_bond_type = {Chem.BondType.names[label.upper()]: label for label in BOND_LABELS}
    builder = GraphBuilder(source, "index")
    for index, (molecule, record_id, label) in enumerate(records):
        builder.start_graph(record_id, label)
        # Indexing is several times faster than RDKit's sequences of atoms and bonds.
        for atom_index in range(molecule.GetNumAtoms()):
            atom = molecule.GetAtomWithIdx(atom_index)
            builder.add_vertex(str(atom_index), _format_atom_label(atom), index)
        for bond in map(molecule.GetBondWithIdx, range(molecule.GetNumBonds())):
            bond_label = label_by_bond_type.get(bond.GetBondType(), OTHER_BOND_LABEL)
            builder.add_edge(str(bond.GetBeginAtomIdx()), str(bond.GetEndAtomIdx()), bond_label, index)
    return replace(builder.build_graphs(), are_molecules=True)


def format_atom_smarts(label: str) -> str | None:
    """Return the SMARTS expression that matches exactly the atoms with `label`, or None if no atom can have it."""
    match = _ATOM_LABEL.fullmatch(label)
    if match is None or match[1].capitalize() not in _ELEMENT_SYMBOLS:
        return None
    symbol, charge = match.groups("+0")
    atomic_number = _ELEMENT_SYMBOLS.index(symbol.capitalize())
    if not atomic_number:  # The label of a dummy atom does not show its aromaticity.
        return f"[#0;{charge}]"
    return f"[#{atomic_number};{'a' if symbol.islower() else 'A'};{charge}]"


def _format_atom_label(atom: "Atom") -> str:
    """Return the label of `atom`."""
    symbol = _ELEMENT_SYMBOLS[atom.GetAtomicNum()]
    label = symbol.lower() if atom.GetIsAromatic() else symbol
    charge = atom.GetFormalCharge()
    if not charge:
        return label
    return label + (f"{charge:+d}" if abs(charge) > 1 else f"{charge:+d}"[0])
