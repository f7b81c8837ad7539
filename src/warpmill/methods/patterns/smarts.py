"""Format the DFS codes of molecular patterns as SMARTS.

Both notations list a depth-first traversal, so the atoms of the SMARTS have the order of the pattern's vertices. A
forward edge is a bond and an atom, in parentheses unless it is the last branch, and a backward edge is a ring closure.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from warpmill.core.arrow import encode_strings, join_string_runs, wrap_numbers
from warpmill.core.graphs import Graphs
from warpmill.core.molecules import SMARTS_BY_BOND_LABEL, format_atom_smarts

_ANY_BOND = "~"
_BRANCH_TEXTS = ("", "(", ")", ")(")  # Indexed by (1 if a later branch follows) + (2 if an earlier branch precedes).
_MAX_ONE_DIGIT_RING = 9
_MAX_TWO_DIGIT_RING = 99


class SmartsFormatter:
    """Format DFS codes whose labels are indices into the SMARTS expressions `atom_texts` and `bond_texts`."""

    def __init__(self, atom_texts: Sequence[str], bond_texts: Sequence[str]) -> None:
        self._atom_texts = atom_texts
        self._bond_texts = bond_texts

    def format_codes(self, codes: np.ndarray) -> pa.Array:
        """Return the SMARTS of each of `codes`."""
        pattern_count, edge_count = codes.shape[:2]
        from_vertices, to_vertices, from_labels, edge_labels, to_labels = np.moveaxis(codes, 2, 0)
        forward_mask = from_vertices < to_vertices
        ring_numbers = (~forward_mask).cumsum(axis=1, dtype=np.int32)
        # The tokens are indices into `texts`, in which token 0 is empty.
        texts = [branch + bond for branch in _BRANCH_TEXTS for bond in ("", *self._bond_texts)]
        first_atom_token = len(texts)
        texts += self._atom_texts
        first_ring_token = len(texts)
        texts += map(_format_ring_number, range(ring_numbers.max(initial=0) + 1))

        # A row has a bond and then an atom or a ring number. A backward edge also puts that number after its target.
        bond_tokens = _classify_branches(from_vertices, forward_mask) * (len(self._bond_texts) + 1) + edge_labels + 1
        target_tokens = np.where(forward_mask, first_atom_token + to_labels, first_ring_token + ring_numbers)
        root_tokens = first_atom_token + from_labels[:, :1]
        row_tokens = np.stack([bond_tokens, target_tokens], axis=2).reshape(pattern_count, 2 * edge_count)
        tokens = np.hstack([root_tokens, row_tokens, np.where(forward_mask, 0, target_tokens)])
        row_vertices = np.maximum(from_vertices, to_vertices).repeat(2, axis=1)
        token_vertices = np.hstack([np.zeros_like(root_tokens), row_vertices, to_vertices]).astype(np.uint8)
        tokens = np.take_along_axis(tokens, token_vertices.argsort(axis=1, kind="stable"), axis=1)
        token_texts = encode_strings(texts).take(wrap_numbers(tokens))
        return join_string_runs(token_texts, np.arange(pattern_count + 1) * tokens.shape[1], "")


def create_smarts_formatter(graphs: Graphs) -> SmartsFormatter | None:
    """Return the formatter for the labels of `graphs`, or None unless they are those of atoms and bonds."""
    if not graphs.are_molecules:
        return None
    atom_texts = list(filter(None, map(format_atom_smarts, graphs.vertex_labels.names)))
    if len(atom_texts) < len(graphs.vertex_labels.names):
        return None
    bond_texts = [SMARTS_BY_BOND_LABEL[name] for name in graphs.edge_labels.names] if graphs.edge_labels else []
    return SmartsFormatter(atom_texts, bond_texts or [_ANY_BOND])


def _classify_branches(from_vertices: np.ndarray, forward_mask: np.ndarray) -> np.ndarray:
    """Return an index into `_BRANCH_TEXTS` for each row with `from_vertices`, which is 0 outside `forward_mask`."""
    source_masks = forward_mask.astype(np.int64) << from_vertices
    earlier_masks = np.zeros_like(source_masks)
    later_masks = np.zeros_like(source_masks)
    earlier_masks[:, 1:] = np.bitwise_or.accumulate(source_masks[:, :-1], axis=1)
    later_masks[:, -2::-1] = np.bitwise_or.accumulate(source_masks[:, :0:-1], axis=1)
    return ((later_masks & source_masks) != 0) + 2 * ((earlier_masks & source_masks) != 0)


def _format_ring_number(ring_number: int) -> str:
    """Return the SMARTS ring closure `ring_number`."""
    if ring_number <= _MAX_ONE_DIGIT_RING:
        return str(ring_number)
    return f"%{ring_number}" if ring_number <= _MAX_TWO_DIGIT_RING else f"%({ring_number})"
