"""Compute the shapes of directed edges and of chemical bonds. Lengths are in points.

A segment is an array of (endpoint, coordinate), which starts at the source of its edge.
"""

from collections.abc import Sequence

import numpy as np

type Edges = Sequence[tuple[int, int]]

_ANTIPARALLEL_OFFSET = 3.5
_ANTIPARALLEL_LABEL_OFFSET = 9
_ARROWHEAD_LENGTH = 8
_ARROWHEAD_HALF_WIDTH = 3
_MIN_SEGMENT_LENGTH = 1e-9

_BOND_SPACING = 4
_INNER_LINE_INSET = 0.15  # As a fraction of the bond length.
# The style of each line of a bond, by its offset from the axis in units of _BOND_SPACING.
_LINE_STYLES_BY_BOND_LABEL: dict[str | None, dict[float, str]] = {
    "single": {0: "solid"},
    "double": {-0.5: "solid", 0.5: "solid"},
    "triple": {-1: "solid", 0: "solid", 1: "solid"},
    "aromatic": {0: "solid", 1: "dashed"},
}
_OTHER_LINE_STYLES = {0.0: "dotted"}


def separate_antiparallel_edges(segments: np.ndarray, edges: Edges) -> tuple[np.ndarray, np.ndarray]:
    """Return `segments` and their label positions, shifted to the left for those `edges` that have a reverse."""
    antiparallel_mask = np.array([(target, source) in edges for source, target in edges])
    _, normals = _compute_unit_vectors(segments)
    normals *= antiparallel_mask[:, None]
    label_positions = segments.mean(axis=1) + _ANTIPARALLEL_LABEL_OFFSET * normals
    return segments + _ANTIPARALLEL_OFFSET * normals[:, None], label_positions


def compute_arrowheads(segments: np.ndarray, vertex_radius: float) -> np.ndarray:
    """Return a triangle for each of `segments`, whose tip is `vertex_radius` before the target."""
    directions, normals = _compute_unit_vectors(segments)
    tips = segments[:, 1] - vertex_radius * directions
    bases = tips - _ARROWHEAD_LENGTH * directions
    return np.stack([tips, bases + _ARROWHEAD_HALF_WIDTH * normals, bases - _ARROWHEAD_HALF_WIDTH * normals], axis=1)


def compute_bond_lines(
    positions: np.ndarray, edges: Edges, bond_labels: Sequence[str | None]
) -> tuple[list[np.ndarray], list[str]]:
    """Return the segments and the line styles of the bonds `edges` with `bond_labels` between atoms at `positions`."""
    segments = positions[np.array(edges)]
    _, normals = _compute_unit_vectors(segments)
    aromatic_edges = [edge for edge, label in zip(edges, bond_labels, strict=True) if label == "aromatic"]
    lines = []
    line_styles = []
    for edge, segment, normal, label in zip(edges, segments, normals, bond_labels, strict=True):
        # The second line of an aromatic bond is on the side of the adjacent aromatic bonds, which is inside the ring.
        ring_atoms = [atom for other_edge in aromatic_edges if set(other_edge) & set(edge) for atom in other_edge]
        side = -1 if (positions[ring_atoms] - segment[0]).sum(axis=0) @ normal < 0 else 1
        for offset, line_style in _LINE_STYLES_BY_BOND_LABEL.get(label, _OTHER_LINE_STYLES).items():
            inset = _INNER_LINE_INSET if abs(offset) == 1 else 0
            lines.append(segment + inset * (segment[::-1] - segment) + side * offset * _BOND_SPACING * normal)
            line_styles.append(line_style)
    return lines, line_styles


def _compute_unit_vectors(segments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the direction of each of `segments`, and its normal to the left."""
    vectors = segments[:, 1] - segments[:, 0]
    directions = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(_MIN_SEGMENT_LENGTH)
    return directions, directions[:, ::-1] * (-1, 1)
