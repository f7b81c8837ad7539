// The recurrence of a read (the rows) against a window of a region (the columns), with free clipping within limits.
// src/warpmill/methods/align/tables.py defines the keys. The host defines Cell, which packs two 16-bit cells when
// PAIRS_PER_THREAD is 2. Packed cells contain score-only keys.
#include "common.cuh"

using Long = long long;
// The indices of the fields of KeyUnits in Settings::parameters.
enum { MATCH, MISMATCH, GAP_OPEN, GAP_EXTEND, ZERO_KEY, FLOOR_KEY, CLIP_COST, START_COST, KEY_RANGE };
constexpr int FEATURE_COUNT = 0;  // A strip loads its bases through the Pair.
constexpr bool TRACKS_LAST_COLUMN = false;
constexpr int AMBIGUOUS_BASE = 4;
constexpr int MAX_SIGNED_BYTE = 127;

struct Pair {
  const unsigned char *read, *window;
  int n, last_start_row, first_end_row, m;
};
struct Value {
  Long key, first_end, last_end, first_range_end, last_range_end;
};
using RowElement = Pair;
using ColumnElement = Pair;
using Row = int;

// The flags of a row or a column are the sign bits of its bytes. Pair p uses byte p of each half of the word.
constexpr int START_FLAG_BYTE = 0;      // In `row_flags`: a path may start in this row.
constexpr int END_FLAG_BYTE = 2;        // In `row_flags`: a path may end in this row.
constexpr int IN_WINDOW_FLAG_BYTE = 2;  // In `selectors`: this column is not padding.

struct Boundary {
  Cell opened_gap;  // The cell minus the cost of opening a gap.
  Cell deletion;    // The best key that ends in a deletion.
  // Bit p of byte c is set if the row's base in pair p is c, and the sign bits are flags. This is part of the boundary
  // because the lanes' reads are far apart in memory, so that loading them in each strip would not coalesce.
  unsigned row_flags;
};

// The best key of each pair, with the bounds on where it and the keys within `key_range` end, as in a result table.
struct Accumulator {
  Cell key[PAIRS_PER_THREAD];
  int first_end[PAIRS_PER_THREAD], last_end[PAIRS_PER_THREAD];
  int first_range_end[PAIRS_PER_THREAD], last_range_end[PAIRS_PER_THREAD];
  int key_range;
};

// Select four of the eight bytes of `low` and `high` by the nibbles of `selectors`. Unlike __byte_perm, this applies
// the top bit of a nibble, which replicates the sign of the selected byte.
INLINE unsigned permute_bytes(unsigned low, unsigned high, unsigned selectors) {
  unsigned bytes;
  asm("prmt.b32 %0, %1, %2, %3;" : "=r"(bytes) : "r"(low), "r"(high), "r"(selectors));
  return bytes;
}

INLINE int get_flag_bit(int byte_index) { return 8 * byte_index + 7; }

// expand_flags returns a mask that is all ones in the cell of each pair p whose flag in byte `first_byte + p` is set.
#if PAIRS_PER_THREAD == 2
INLINE Cell broadcast_to_pairs(Cell value) { return value * 0x10001; }
INLINE Cell compute_max3(Cell a, Cell b, Cell c) { return __vimax3_u16x2(a, b, c); }
INLINE Cell extend_gap(Cell gap, Cell cost, Cell opened_gap) {
  return __viaddmax_u16x2(gap, __vneg2(cost), opened_gap);
}
INLINE Cell expand_flags(unsigned word, int first_byte) { return permute_bytes(word, 0, 0x9988 + 0x1111 * first_byte); }
INLINE Cell extract_cell(Cell cells, int pair_index) { return (cells >> 16 * pair_index) & 0xffff; }
#else
INLINE Cell broadcast_to_pairs(Cell value) { return value; }
INLINE Cell compute_max3(Cell a, Cell b, Cell c) { return max(max(a, b), c); }
INLINE Cell extend_gap(Cell gap, Cell cost, Cell opened_gap) { return max(gap - cost, opened_gap); }
INLINE Cell expand_flags(unsigned word, int first_byte) { return int(word << (24 - 8 * first_byte)) >> 31; }
INLINE Cell extract_cell(Cell cell, int) { return cell; }
#endif

INLINE void initialize_block(const Settings&) {}

// Return the number of read bases up to and including row i.
INLINE Row load_row(const Settings&, const RowElement*, int i) { return i + 1; }

// Return the left boundary of row i: the bases up to the clip limit are clipped, and the remainder are inserted.
INLINE Boundary compute_left_boundary(const Settings& settings, const RowElement* pairs, int i) {
  const auto& units = settings.parameters;
  Boundary boundary{};
#pragma unroll
  for (int p = 0; p < PAIRS_PER_THREAD; p++) {
    const Pair& pair = pairs[p];
    const int prefix_length = min(i + 1, pair.n);
    const int base = i < pair.n ? __ldg(pair.read + i) : AMBIGUOUS_BASE;
    const int clipped_count = min(prefix_length, pair.last_start_row);
    const Cell insertion_cost =
        prefix_length > clipped_count
            ? Cell(units[GAP_OPEN]) + (prefix_length - clipped_count - 1) * Cell(units[GAP_EXTEND])
            : 0;
    boundary.opened_gap +=
        (Cell(units[ZERO_KEY] - units[GAP_OPEN]) - clipped_count * Cell(units[CLIP_COST]) - insertion_cost) << 16 * p;
    const unsigned base_bit = base < AMBIGUOUS_BASE ? 1u << (8 * base + p) : 0;
    boundary.row_flags |= base_bit | (i < pair.last_start_row) << get_flag_bit(START_FLAG_BYTE + p);
    boundary.row_flags |=
        unsigned(i < pair.n && prefix_length >= pair.first_end_row) << get_flag_bit(END_FLAG_BYTE + p);
  }
  boundary.deletion = boundary.opened_gap;
  return boundary;
}

INLINE Accumulator get_identity_value() { return {}; }
INLINE Accumulator compute_last_column_term(const Settings&, Boundary, const RowElement*, int) { return {}; }

INLINE Accumulator combine_results(Accumulator a, const Accumulator& b) {
  a.key_range = max(a.key_range, b.key_range);
#pragma unroll
  for (int p = 0; p < PAIRS_PER_THREAD; p++) {
    if (b.key[p] + a.key_range >= a.key[p]) {
      const bool is_in_range = a.key[p] + a.key_range >= b.key[p];
      a.first_range_end[p] = is_in_range ? min(a.first_range_end[p], b.first_range_end[p]) : b.first_range_end[p];
      a.last_range_end[p] = is_in_range ? max(a.last_range_end[p], b.last_range_end[p]) : b.last_range_end[p];
    }
    if (b.key[p] >= a.key[p]) {
      const bool is_tied = b.key[p] == a.key[p];
      a.first_end[p] = is_tied ? min(a.first_end[p], b.first_end[p]) : b.first_end[p];
      a.last_end[p] = is_tied ? max(a.last_end[p], b.last_end[p]) : b.last_end[p];
      a.key[p] = b.key[p];
    }
  }
  return a;
}

INLINE Value finalize_result(const Settings&, const Accumulator& accumulator, int, int, int pair_index) {
  return {Long(accumulator.key[pair_index]), accumulator.first_end[pair_index], accumulator.last_end[pair_index],
          accumulator.first_range_end[pair_index], accumulator.last_range_end[pair_index]};
}

template <int K>
struct Strip {
  // Bytes 0 and 1 are the permute_bytes selectors that look up the column's bases in a row's profile. Bytes 2 and 3
  // contain the in-window flags.
  unsigned selectors[K];
  Cell opened_gaps[K], insertions[K], corner, best_key, first_start_cost;
  int best_row, n;
  bool needs_general_path;  // A column is padding or ambiguous, or the scores do not fit in a byte.

  INLINE void load_columns(const Settings& settings, const ColumnElement* pairs, int first_column) {
    // Each nibble replicates the sign of byte 0, which is clear in every profile, so the lookup returns 0.
    constexpr unsigned ZERO_SELECTORS = 0x8888;
    const auto& units = settings.parameters;
    const Cell top_opened_gap = broadcast_to_pairs(units[ZERO_KEY] - units[GAP_OPEN]);
    const Cell start_cost = PAIRS_PER_THREAD == 1 ? units[START_COST] : 0;
    first_start_cost = first_column * start_cost;
    corner = top_opened_gap - first_start_cost;
    best_key = best_row = 0;
    n = pairs[0].n;
    // The bitwise OR of the strip's bases, in which padding counts as ambiguous.
    unsigned base_bits = AMBIGUOUS_BASE * (first_column + K > min(pairs[0].m, pairs[PAIRS_PER_THREAD - 1].m));
#pragma unroll
    for (int k = 0; k < K; k++) {
      selectors[k] = ZERO_SELECTORS;
#pragma unroll
      for (int p = 0; p < PAIRS_PER_THREAD; p++)
        if (first_column + k < pairs[p].m) {
          const unsigned base = __ldg(pairs[p].window + first_column + k);
          // The XOR clears the nibble's top bit, and makes it select byte `base` of the profile of pair p.
          selectors[k] ^=
              (base < AMBIGUOUS_BASE ? 8 + 4 * p + base : 0) << 8 * p | 1u << get_flag_bit(IN_WINDOW_FLAG_BYTE + p);
          base_bits |= base;
        }
      insertions[k] = opened_gaps[k] = corner - (k + 1) * start_cost;
    }
    needs_general_path = __any_sync(FULL_WARP_MASK, base_bits & AMBIGUOUS_BASE) ||
                         units[MISMATCH] + units[GAP_OPEN] < 0 || units[MATCH] + units[GAP_OPEN] > MAX_SIGNED_BYTE;
  }

  template <int ROW_COUNT, bool>
  INLINE void advance_rows(const Settings& settings, const Row* rows, Boundary* boundaries, Band) {
    if (PAIRS_PER_THREAD == 1 || needs_general_path) compute_cells<ROW_COUNT, true>(settings, rows, boundaries);
    else compute_cells<ROW_COUNT, false>(settings, rows, boundaries);
  }

  template <int ROW_COUNT, bool IS_GENERAL>
  INLINE void compute_cells(const Settings& settings, const Row* rows, Boundary* boundaries) {
    constexpr unsigned ONE_IN_EACH_BYTE = 0x01010101;
    const auto& units = settings.parameters;
    const Cell match_bonus = units[MATCH] - units[MISMATCH];
    // The diagonal neighbour is stored as an opened gap, so `mismatch` includes GAP_OPEN to cancel that cost.
    const Cell mismatch = broadcast_to_pairs(units[MISMATCH] + units[GAP_OPEN]);
    const Cell gap_open = broadcast_to_pairs(units[GAP_OPEN]);
    const Cell gap_extend = broadcast_to_pairs(units[GAP_EXTEND]);
    const Cell floor_key = broadcast_to_pairs(units[FLOOR_KEY]);
    const Cell start_cost = units[START_COST];
    Cell diagonals[ROW_COUNT], start_keys[ROW_COUNT], row_maxima[ROW_COUNT], previous_cells[ROW_COUNT];
    // Byte c of a profile is for the column base c: a match flag in the general path, and otherwise the score.
    unsigned profiles[ROW_COUNT][2];
#pragma unroll
    for (int i = 0; i < ROW_COUNT; i++) {
      const Cell start_mask = expand_flags(boundaries[i].row_flags, START_FLAG_BYTE);
      const Cell start_penalty = PAIRS_PER_THREAD == 1 ? rows[i] * Cell(units[CLIP_COST]) + first_start_cost : 0;
      diagonals[i] = i ? boundaries[i - 1].opened_gap : corner;
      row_maxima[i] = 0;
      start_keys[i] = ((broadcast_to_pairs(units[ZERO_KEY]) - start_penalty) & start_mask) | (floor_key & ~start_mask);
#pragma unroll
      for (int p = 0; p < 2; p++) {
        profiles[i][p] = (boundaries[i].row_flags >> p) & ONE_IN_EACH_BYTE;
        if (!IS_GENERAL) profiles[i][p] = profiles[i][p] * match_bonus + (mismatch & 0xff) * ONE_IN_EACH_BYTE;
      }
    }
    corner = boundaries[ROW_COUNT - 1].opened_gap;

    visit_wavefront<ROW_COUNT, K>([&](int i, int k) {
      const unsigned profile_value = permute_bytes(profiles[i][0], profiles[i][1], selectors[k]);
      const Cell substitution =
          IS_GENERAL ? profile_value * match_bonus + (diagonals[i] + mismatch) : profile_value + diagonals[i];
      const Cell extended_deletion = boundaries[i].deletion - gap_extend;
      const Cell insertion = extend_gap(insertions[k], gap_extend, opened_gaps[k]);
      // A packed cell starts paths through the deletion, where the third operand costs no instruction. A tie-breaking
      // key cannot, because it must start in its own column.
      boundaries[i].deletion = compute_max3(extended_deletion, boundaries[i].opened_gap,
                                            PAIRS_PER_THREAD == 2 ? start_keys[i] : extended_deletion);
      Cell cell = compute_max3(substitution, boundaries[i].deletion, insertion);
      if (PAIRS_PER_THREAD == 1) {
        start_keys[i] -= start_cost;
        cell = max(cell, start_keys[i]);
      }
      diagonals[i] = opened_gaps[k];
      insertions[k] = insertion;
      opened_gaps[k] = boundaries[i].opened_gap = cell - gap_open;
      if (IS_GENERAL) cell &= expand_flags(selectors[k], IN_WINDOW_FLAG_BYTE);
      if (k % 2) row_maxima[i] = compute_max3(row_maxima[i], previous_cells[i], cell);
      previous_cells[i] = cell;
    });

#pragma unroll
    for (int i = 0; i < ROW_COUNT; i++) {
      const Cell end_penalty = PAIRS_PER_THREAD == 1 ? (n - rows[i]) * Cell(units[CLIP_COST]) : 0;
      const Cell end_key = (row_maxima[i] - end_penalty) & expand_flags(boundaries[i].row_flags, END_FLAG_BYTE);
      if (PAIRS_PER_THREAD == 1 && end_key > best_key) best_row = rows[i];
      best_key = compute_max3(best_key, end_key, end_key);
    }
  }

  INLINE Accumulator reduce_last_row(const Settings& settings, int first_column, int) const {
    Accumulator accumulator;
    accumulator.key_range = settings.parameters[KEY_RANGE];
#pragma unroll
    for (int p = 0; p < PAIRS_PER_THREAD; p++) {
      accumulator.key[p] = extract_cell(best_key, p);
      accumulator.first_end[p] = settings.parameters[CLIP_COST] ? best_row : first_column;
      accumulator.first_range_end[p] = first_column;
      accumulator.last_end[p] = accumulator.last_range_end[p] = first_column + K;
    }
    return accumulator;
  }
};
