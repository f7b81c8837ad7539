"""Collect the input of pattern mining from Python objects, without importing NetworkX or RDKit."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Literal, cast

from warpmill.core.collection import Collection, create_sequence_collection, has_declared_attribute
from warpmill.core.errors import WarpmillError
from warpmill.core.graphs import Graphs, Records, convert_networkx_graphs
from warpmill.core.molecules import MoleculeRecord, convert_molecules
from warpmill.core.read_options import ReadOptions
from warpmill.core.series_arrays import is_record_iterable


def collect_graph_input(value: object, source: str, directed: Literal["auto"] | bool = "auto") -> Records:
    """Collect `value`: records, or one or more NetworkX graphs or RDKit molecules, or sequences.

    `directed` is the read option of that name.
    """
    directed = ReadOptions.parse_values({"directed": directed}, source).directed
    records = value if isinstance(value, Collection | Graphs) else _convert_objects(value, source, directed)
    if isinstance(records, Graphs) and records.directed:
        return records if directed else replace(records, directed=False).simplify_edges()
    if directed is True:
        raise WarpmillError(
            f"{source}: directed is true, but the input has no directed edges; for a file, pass directed to read"
        )
    return records


def _convert_objects(value: object, source: str, directed: Literal["auto"] | bool) -> Records:
    """Convert `value`, a NetworkX graph, an RDKit molecule, or an iterable of those or of sequences."""
    if _is_networkx_graph(value) or _is_molecule(value):
        value = [value]
    if not is_record_iterable(value) or has_declared_attribute(value, "columns"):
        return create_sequence_collection(value, source=source)
    items: list = list(cast(Iterable, value))
    if items and all(map(_is_networkx_graph, items)):
        return convert_networkx_graphs(items, source, directed)
    if _is_molecule(next((item for item in items if item is not None), None)):
        return convert_molecules(_iterate_molecules(items, source), source)
    return create_sequence_collection(items, source=source)


def _iterate_molecules(molecules: list, source: str) -> Iterator[MoleculeRecord]:
    """Yield `molecules` with the property `_Name` as their ids, and the property `label` as their classes."""
    for index, molecule in enumerate(molecules):
        if not _is_molecule(molecule):
            raise WarpmillError(f"{source}: index {index}: expected an RDKit molecule (got {molecule!r})")
        name, label = (molecule.GetProp(key) if molecule.HasProp(key) else None for key in ("_Name", "label"))
        yield MoleculeRecord(molecule, name or "", label)


def _is_networkx_graph(value: object) -> bool:
    return has_declared_attribute(value, "nodes") and has_declared_attribute(value, "edges")


def _is_molecule(value: object) -> bool:
    return has_declared_attribute(value, "GetAtomWithIdx")
