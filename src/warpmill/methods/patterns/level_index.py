"""Look up patterns among the frequent patterns of a level.

The exact lookup is a binary search over the hashes of the minimum DFS codes. It needs the minimum code of the query,
which is expensive to compute, so a Bloom filter with one hash function rejects most absent patterns first. The key of
the filter is an isomorphism invariant: the sum, over the vertices, of a hash of each vertex's labelled neighbourhood.
Removing an edge changes only the two terms of its endpoints.
"""

from typing import NamedTuple

import numpy as np

from warpmill.drivers.cpu.scalars import compile_inline, compile_kernel, count_trailing_zeros
from warpmill.methods.patterns.dfs_codes import (
    CODE_COLUMN_COUNT,
    FROM_VERTEX,
    LABEL_BITS,
    TO_VERTEX,
    PatternGraph,
    allocate_pattern_graph,
    load_code,
    toggle_edge,
)

NOT_FOUND = -1

_FNV_PRIME = 0x100000001B3
# Two odd constants of SplitMix64, as int64 values.
_FIRST_MIX_MULTIPLIER = -0x61C8864680B583EB
_SECOND_MIX_MULTIPLIER = -0x40A7B892E31B1A47
_MIX_SHIFT = 29
# The high half of an invariant selects a word of the Bloom filter, and the next 6 bits select a bit of that word.
_FILTER_WORD_SHIFT = 32
_FILTER_BIT_SHIFT = 26
_FILTER_BIT_MASK = 63


class LevelIndex(NamedTuple):
    """The patterns of a level, with the structures to look them up."""

    codes: np.ndarray  # (pattern, edge, column): minimum DFS codes
    sorted_hashes: np.ndarray  # the hashes of `codes`, in ascending order
    pattern_indices: np.ndarray  # the index in `codes` of each of `sorted_hashes`
    bloom_filter: np.ndarray  # int64 words; their count is a power of two
    is_directed: bool


def build_level_index(codes: np.ndarray, is_directed: bool) -> LevelIndex:
    """Index the patterns whose minimum DFS codes are `codes`. `is_directed` applies to all of them."""
    hashes = np.empty(len(codes), np.int64)
    bloom_filter = np.zeros(1 << len(codes).bit_length(), np.int64)
    _hash_patterns(codes, allocate_pattern_graph(is_directed), hashes, bloom_filter)
    pattern_indices = np.argsort(hashes)
    return LevelIndex(codes, hashes[pattern_indices], pattern_indices, bloom_filter, is_directed)


@compile_inline
def find_pattern(level_index: LevelIndex, code: np.ndarray) -> int:
    """Return the index in `level_index.codes` of the minimum DFS code `code`, or `NOT_FOUND`."""
    hashes = level_index.sorted_hashes
    code_hash = _hash_code(code)
    low = 0
    high = len(hashes)
    while low < high:
        middle = (low + high) >> 1
        if hashes[middle] < code_hash:
            low = middle + 1
        else:
            high = middle
    while low < len(hashes) and hashes[low] == code_hash:
        pattern_index = level_index.pattern_indices[low]
        is_equal = True
        for row in range(len(code)):
            for column in range(CODE_COLUMN_COUNT):
                is_equal &= code[row, column] == level_index.codes[pattern_index, row, column]
        if is_equal:
            return pattern_index
        low += 1
    return NOT_FOUND


@compile_inline
def has_infrequent_leaf_parent(
    bloom_filter: np.ndarray, pattern: PatternGraph, invariant: int, code: np.ndarray
) -> bool:
    """Return whether removing a leaf from `pattern` yields a pattern that is absent from `bloom_filter`.

    `pattern` has `invariant`, and is an extension of `code`. Only the edges of `code` are removed.
    """
    neighbor_masks = pattern.neighbor_masks
    for row in range(len(code)):
        u = np.int64(code[row, FROM_VERTEX])
        v = np.int64(code[row, TO_VERTEX])
        if neighbor_masks[u] == 1 << v or neighbor_masks[v] == 1 << u:
            parent_invariant = invariant + toggle_hashed_edge(pattern, code[row])
            toggle_edge(pattern, code[row])
            word, bit_mask = _locate_filter_bit(parent_invariant, len(bloom_filter))
            if not bloom_filter[word] & bit_mask:
                return True
    return False


@compile_inline
def toggle_hashed_edge(pattern: PatternGraph, edge: np.ndarray) -> int:
    """Insert `edge` into `pattern` or remove it, as `toggle_edge` does, and return the change of the invariant."""
    u = np.int64(edge[FROM_VERTEX])
    v = np.int64(edge[TO_VERTEX])
    previous_terms = _hash_neighborhood(pattern, u) + _hash_neighborhood(pattern, v)
    toggle_edge(pattern, edge)
    return _hash_neighborhood(pattern, u) + _hash_neighborhood(pattern, v) - previous_terms


@compile_kernel
def _hash_patterns(codes: np.ndarray, pattern: PatternGraph, hashes: np.ndarray, bloom_filter: np.ndarray) -> None:
    """Write the hash of each of `codes` to `hashes`, and add its invariant to `bloom_filter`. `pattern` is scratch."""
    for pattern_index in range(len(codes)):
        code = codes[pattern_index]
        hashes[pattern_index] = _hash_code(code)
        vertex_count = load_code(pattern, code)
        word, bit_mask = _locate_filter_bit(compute_invariant(pattern, vertex_count), len(bloom_filter))
        bloom_filter[word] |= bit_mask


@compile_inline
def _hash_code(code: np.ndarray) -> int:
    """Return a polynomial hash of the entries of `code`."""
    code_hash = 0
    for row in range(len(code)):
        for column in range(CODE_COLUMN_COUNT):
            code_hash = code_hash * _FNV_PRIME + code[row, column]
    return code_hash


@compile_inline
def compute_invariant(pattern: PatternGraph, vertex_count: int) -> int:
    """Return a hash of `pattern` that is equal for isomorphic patterns and ignores isolated vertices."""
    invariant = 0
    for vertex in range(vertex_count):
        invariant += _hash_neighborhood(pattern, vertex)
    return invariant


@compile_inline
def _hash_neighborhood(pattern: PatternGraph, vertex: int) -> int:
    """Return a hash of the labels of `vertex`, its edges and its neighbours, or 0 if `vertex` is isolated."""
    hash_sum = 0
    neighbor_mask = pattern.neighbor_masks[vertex]
    while neighbor_mask:
        neighbor = count_trailing_zeros(neighbor_mask)
        neighbor_mask &= neighbor_mask - 1
        # 0 is a fixed point of `_mix_bits`, so the vertex label is offset by 1.
        label_pair = (pattern.edge_labels[vertex, neighbor] << LABEL_BITS) | (pattern.vertex_labels[neighbor] + 1)
        hash_sum += _mix_bits(label_pair)
    odd_multiplier = 2 * pattern.vertex_labels[vertex] + 1
    return _mix_bits(hash_sum * odd_multiplier)


@compile_inline
def _mix_bits(value: int) -> int:
    """Return a multiply-xorshift hash of `value`, which maps 0 to 0."""
    value *= _FIRST_MIX_MULTIPLIER
    return (value ^ (value >> _MIX_SHIFT)) * _SECOND_MIX_MULTIPLIER


@compile_inline
def _locate_filter_bit(invariant: int, word_count: int) -> tuple[int, int]:
    """Return the word index and the bit mask of `invariant` in a Bloom filter of `word_count` words."""
    word = (invariant >> _FILTER_WORD_SHIFT) & (word_count - 1)
    return word, 1 << ((invariant >> _FILTER_BIT_SHIFT) & _FILTER_BIT_MASK)
