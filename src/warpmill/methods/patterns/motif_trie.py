"""Find all occurrences of given motifs in a text, by advancing every text position through a trie at once.

A state is a trie node with a text position. It follows the edge of the letter at that position, and also the wildcard
edge. The trie ends where only one motif remains, whose suffix is then compared in blocks.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from warpmill.core.arrays import DeviceArray, compute_offsets
from warpmill.drivers.base import Device
from warpmill.methods.patterns.motif_text import NO_LETTER

_ROOT = 0  # No edge leads to the root, so this value also marks a missing edge.
_NO_MOTIF = -1
_BLOCK_GROWTH_FACTOR = 4
_CPU_BATCH_SIZE = 1 << 16  # The temporary arrays of a batch of this many elements stay in the CPU cache.


class MotifTrie(NamedTuple):
    """The trie of a list of distinct motifs. Its arrays are all on the host or all on one device."""

    letter_edges: DeviceArray  # (node, code): the child
    wildcard_edges: DeviceArray  # (node,): the child
    node_motifs: DeviceArray  # (node,): the motif that ends at the node or is the only one below it, or _NO_MOTIF
    codes: DeviceArray  # the concatenated motifs
    bounds: DeviceArray  # (motif + 1,): the range of each motif in `codes`


def build_trie(codes: np.ndarray, lengths: np.ndarray, code_count: int) -> MotifTrie:
    """Return the trie of the distinct motifs with the concatenated `codes`, below `code_count`, and `lengths` > 0."""
    bounds = compute_offsets(lengths)
    motifs = np.arange(len(lengths))
    nodes = np.full(len(lengths), _ROOT)
    node_motifs = [np.array([_NO_MOTIF])]
    edge_keys = [np.empty(0, np.int64)]  # parent * code_count + code, for each node after the root
    node_count = 1
    depth = 0
    while len(motifs):
        keys = nodes * code_count + codes[bounds[motifs] + depth]
        distinct_keys, children, motif_counts = np.unique(keys, return_inverse=True, return_counts=True)
        depth += 1
        terminal_mask = (lengths[motifs] == depth) | (motif_counts[children] == 1)
        child_motifs = np.full(len(distinct_keys), _NO_MOTIF)
        child_motifs[children[terminal_mask]] = motifs[terminal_mask]
        node_motifs.append(child_motifs)
        edge_keys.append(distinct_keys)
        motifs = motifs[~terminal_mask]
        nodes = children[~terminal_mask] + node_count
        node_count += len(distinct_keys)
    edges = np.full((node_count, code_count), _ROOT, np.int32)
    edges.ravel()[np.concatenate(edge_keys)] = np.arange(1, node_count)
    wildcard_edges = edges[:, NO_LETTER].copy()
    edges[:, NO_LETTER] = _ROOT
    return MotifTrie(edges, wildcard_edges, np.concatenate(node_motifs), codes, bounds)


class MotifSearch:
    """The search for the motifs of `trie` on `device`, with about `batch_size` states at a time.

    It must be created and used in a session of `device`.
    """

    def __init__(self, trie: MotifTrie, device: Device, batch_size: int) -> None:
        self._has_wildcards = bool(trie.wildcard_edges.any())
        self._trie = MotifTrie(*map(device.xp.asarray, trie))
        self._lengths = device.xp.asarray(np.diff(trie.bounds))
        self._device = device
        self._batch_size = batch_size

    def find_occurrences(self, text_codes: DeviceArray) -> Iterator[tuple[DeviceArray, DeviceArray]]:
        """Yield the motif indices and start positions of the occurrences in `text_codes`, in unordered batches."""
        xp = self._device.xp
        for first_position in range(0, len(text_codes), self._batch_size):
            starts = xp.arange(first_position, min(first_position + self._batch_size, len(text_codes)))
            stack = [(0, xp.full(len(starts), _ROOT, np.int64), starts)]
            while stack:
                self._device.raise_if_cancelled()
                depth, nodes, starts = stack.pop()
                nodes, starts = self._advance_states(nodes, starts, text_codes[depth:].take(starts))
                motifs = self._trie.node_motifs.take(nodes)
                terminal_indices = xp.flatnonzero(motifs != _NO_MOTIF)
                yield from self._compare_suffixes(
                    text_codes, motifs.take(terminal_indices), starts.take(terminal_indices), depth + 1
                )
                batches = (slice(start, start + self._batch_size) for start in range(0, len(nodes), self._batch_size))
                stack.extend((depth + 1, nodes[batch], starts[batch]) for batch in batches)

    def _advance_states(
        self, nodes: DeviceArray, starts: DeviceArray, codes: DeviceArray
    ) -> tuple[DeviceArray, DeviceArray]:
        """Return the nodes and starts of the states that follow `nodes` and `starts` on reading `codes`."""
        xp = self._device.xp
        letter_edges = self._trie.letter_edges
        children = letter_edges.ravel().take(nodes * letter_edges.shape[1] + codes)
        if self._has_wildcards:
            children = xp.concatenate([children, self._trie.wildcard_edges.take(nodes)])
            starts = xp.concatenate([starts, starts])
        state_indices = xp.flatnonzero(children != _ROOT)
        return children.take(state_indices).astype(np.int64), starts.take(state_indices)

    def _compare_suffixes(
        self, text_codes: DeviceArray, motifs: DeviceArray, starts: DeviceArray, depth: int
    ) -> Iterator[tuple[DeviceArray, DeviceArray]]:
        """Yield those of `motifs` that occur at `starts` in `text_codes`, given that their first `depth` codes do."""
        xp = self._device.xp
        width = 1
        while len(motifs):
            complete_mask = self._lengths.take(motifs) <= depth
            pending_indices = xp.flatnonzero(~complete_mask)
            if not len(pending_indices):
                yield motifs, starts
                return
            complete_indices = xp.flatnonzero(complete_mask)
            yield motifs.take(complete_indices), starts.take(complete_indices)
            motifs = motifs.take(pending_indices)
            starts = starts.take(pending_indices)
            width = max(min(width, self._batch_size // len(motifs)), 1)
            # Offsets beyond the end of a motif repeat its last code.
            offsets = xp.minimum(xp.arange(depth, depth + width)[:, None], self._lengths.take(motifs) - 1)
            motif_codes = self._trie.codes.take(self._trie.bounds.take(motifs) + offsets)
            codes = text_codes.take(xp.minimum(starts + offsets, len(text_codes) - 1))
            match_indices = xp.flatnonzero(((motif_codes == codes) | (motif_codes == NO_LETTER)).all(axis=0))
            motifs = motifs.take(match_indices)
            starts = starts.take(match_indices)
            depth += width
            width *= _BLOCK_GROWTH_FACTOR


def select_batch_size(device: Device, positions_per_task: int) -> int:
    """Return the element count of one array operation on `device`, at most `positions_per_task`."""
    return min(positions_per_task, _CPU_BATCH_SIZE) if device.xp is np else positions_per_task
