// The Needleman-Wunsch recurrence, over the keys that src/warpmill/methods/nw/arithmetic.py defines.
//
// The host defines the types Cell, Feature and Value, and the constants CODE_COUNT, MODE and IS_AFFINE. If
// PAIRS_PER_THREAD is 2, a Cell packs the unsigned 16-bit cells of two row records, and a bias keeps them non-negative.
#include "common.cuh"

using RowElement = Feature;
using ColumnElement = Feature;
using Accumulator = Cell;

enum { GLOBAL, OVERLAP, LOCAL };
// The features of a symbol. Only overlap mode has the two sums of gap extension costs.
enum { CODE_FEATURE, PREFIX_COST_FEATURE, SUFFIX_COST_FEATURE };
// The layout of `constants`, which starts with the substitution table.
enum {
  EXTENSION_COSTS_INDEX = CODE_COUNT * CODE_COUNT,
  BIAS_INDEX = EXTENSION_COSTS_INDEX + CODE_COUNT,
  OPENING_COST_INDEX,
  CONSTANT_COUNT
};
constexpr int FEATURE_COUNT = MODE == OVERLAP ? 3 : 1;
constexpr bool TRACKS_LAST_COLUMN = MODE == OVERLAP;
constexpr bool IS_PACKED = PAIRS_PER_THREAD == 2;
constexpr bool HIDES_CONSTANTS = sizeof(Cell) == sizeof(int) && !IS_PACKED && MODE != LOCAL;

__shared__ Cell constants[CONSTANT_COUNT];

// With packed cells, lane c of each warp stores the scores of the current step's rows against code c in `row_profiles`.
// One load then reads a column's scores for two rows.
struct alignas(2 * sizeof(Cell)) RowPairScores {
  Cell scores[2];
};
__shared__ RowPairScores row_profiles[STEP_ROWS / 2][THREADS_PER_BLOCK];

INLINE void initialize_block(const Settings& settings) {
  for (int index = threadIdx.x; index < CONSTANT_COUNT; index += THREADS_PER_BLOCK)
    constants[index] = ((const Cell*)settings.parameters[0])[index];
  __syncthreads();
}

// Cell operations. compute_gap returns max(cell - opening_cost, gap): the maximum over opening and extending a gap.
#if PAIRS_PER_THREAD == 2
INLINE Cell pack_cells(Cell low, Cell high) { return low + (high << 16); }
INLINE Cell unpack_cell(Cell packed, int pair_index) { return packed >> 16 * pair_index & 0xffff; }
INLINE Cell combine_results(Cell a, Cell b) { return __vmaxu2(a, b); }
INLINE Cell compute_maximum(Cell a, Cell b, Cell c) { return __vimax3_u16x2(a, b, c); }
INLINE Cell compute_gap(Cell cell, Cell opening_cost, Cell gap) {
  return __viaddmax_u16x2(cell, 0x10000 - opening_cost, gap);  // The subtraction negates both 16-bit halves.
}
INLINE Cell get_identity_value() { return 0; }
#else
INLINE Cell pack_cells(Cell cell, Cell) { return cell; }
INLINE Cell unpack_cell(Cell cell, int) { return cell; }
INLINE Cell combine_results(Cell a, Cell b) { return a > b ? a : b; }
INLINE Cell compute_maximum(Cell a, Cell b, Cell c) { return combine_results(combine_results(a, b), c); }
INLINE Cell compute_gap(Cell cell, Cell opening_cost, Cell gap) { return combine_results(cell - opening_cost, gap); }
INLINE Cell get_identity_value() { return -Cell(__int128(1) << (8 * sizeof(Cell) - 2)); }
#endif

// Replicate `value` for each pair of the thread.
INLINE Cell broadcast_cell(Cell value) { return pack_cells(value, value); }

INLINE Cell load_constant(int base_index, int byte_offset) {
  return *(const Cell*)((const char*)(constants + base_index) + byte_offset);
}

struct Row {
  int codes[PAIRS_PER_THREAD];
};

// fields[0] is the best key. With affine costs, fields[1] is the best key that ends in a horizontal gap.
struct Boundary {
  Cell fields[1 + IS_AFFINE];
};

INLINE Cell load_row_feature(const RowElement* row_features, int i, int feature_index) {
  row_features += ((long long)i * FEATURE_COUNT + feature_index) * PAIRS_PER_THREAD;
  return pack_cells(row_features[0], row_features[PAIRS_PER_THREAD - 1]);
}

INLINE Row load_row(const Settings&, const RowElement* row_features, int i) {
  Row row;
#pragma unroll
  for (int pair_index = 0; pair_index < PAIRS_PER_THREAD; pair_index++)
    row.codes[pair_index] = row_features[(long long)i * FEATURE_COUNT * PAIRS_PER_THREAD + pair_index];
  return row;
}

// The boundary cell of a symbol is its prefix cost in overlap mode, and otherwise its score against padding (code 0).
INLINE Boundary compute_left_boundary(const Settings& settings, const RowElement* row_features, int i) {
  const Row row = load_row(settings, row_features, i);
  Boundary boundary;
  const Cell padding_score = pack_cells(constants[row.codes[0]], constants[row.codes[PAIRS_PER_THREAD - 1]]);
  boundary.fields[0] = broadcast_cell(constants[BIAS_INDEX]) +
                       (MODE == OVERLAP ? load_row_feature(row_features, i, PREFIX_COST_FEATURE) : padding_score);
  if (IS_AFFINE) boundary.fields[IS_AFFINE] = boundary.fields[0] - broadcast_cell(constants[OPENING_COST_INDEX]);
  return boundary;
}

// Adding the suffix cost normalises every candidate end cell to the offset of the final cell.
INLINE Accumulator compute_last_column_term(const Settings&, Boundary boundary, const RowElement* row_features, int i) {
  return boundary.fields[0] + load_row_feature(row_features, i, SUFFIX_COST_FEATURE);
}

INLINE Value finalize_result(const Settings&, Accumulator accumulator, int, int, int pair_index) {
  return Value(unpack_cell(accumulator, pair_index)) - Value(constants[BIAS_INDEX]);
}

template <int COLUMN_COUNT>
struct Strip {
  const ColumnElement* column_features;
  int score_offsets[COLUMN_COUNT];  // Byte offsets into a row of `row_profiles` if IS_PACKED, or else of the table.
  Cell cells[COLUMN_COUNT];         // The best keys of the previous row.
  Cell vertical_gaps[COLUMN_COUNT];
  Cell corner;  // The diagonal predecessor of the next row's first cell.
  Cell best_cell;
  Cell bias;
  // If HIDES_CONSTANTS, the compiler cannot prove that the costs are equal and that `unit` is 1. A substitution is thus
  // a multiply-add, and a cell or a gap is one maximum instruction, which minimises the load of the integer pipeline.
  Cell opening_cost, vertical_opening_cost;
  Cell unit;

  INLINE ColumnElement load_column_feature(int k, int feature_index) const {
    return column_features[(k * FEATURE_COUNT + feature_index) * WARP_SIZE];
  }

  INLINE void load_columns(const Settings& settings, const ColumnElement* features, int first_column) {
    column_features = features;
    bias = broadcast_cell(constants[BIAS_INDEX]);
    best_cell = bias;
    opening_cost = broadcast_cell(constants[OPENING_COST_INDEX]);
    const Cell run_time_zero = HIDES_CONSTANTS ? settings.parameters[1] : 0;  // The host pads with zeros.
    vertical_opening_cost = opening_cost + run_time_zero;
    unit = 1 + run_time_zero;
    auto& codes = score_offsets;  // The codes are converted to offsets in place, in the last loop.
#pragma unroll
    for (int k = 0; k < COLUMN_COUNT; k++) {
      codes[k] = load_column_feature(k, CODE_FEATURE);
      cells[k] = bias + broadcast_cell(MODE == OVERLAP ? Cell(load_column_feature(k, PREFIX_COST_FEATURE))
                                                       : constants[codes[k]]);
      vertical_gaps[k] = cells[k] - opening_cost;
    }
    if (MODE == OVERLAP)
      corner = cells[0] - broadcast_cell(constants[codes[0]]);
    else
      corner = first_column > 0 ? cells[0] : bias;
#pragma unroll
    for (int k = 0; k < COLUMN_COUNT; k++) {
      if (IS_PACKED)
        score_offsets[k] = (codes[k] + threadIdx.x / WARP_SIZE * WARP_SIZE) * sizeof(RowPairScores);
      else
        score_offsets[k] = codes[k] * sizeof(Cell);
      // This barrier prevents the compiler from recomputing the offset in every step.
      asm volatile("" : "+r"(score_offsets[k]));
    }
  }

  template <int ROW_COUNT, bool>
  INLINE void advance_rows(const Settings&, const Row* rows, Boundary* boundaries, Band) {
    Cell diagonals[ROW_COUNT];
    Cell lane_scores[ROW_COUNT];
    Cell row_extension_costs[ROW_COUNT];
#pragma unroll
    for (int r = 0; r < ROW_COUNT; r++) {
      diagonals[r] = r ? boundaries[r - 1].fields[0] : corner;
      // The host selects packed cells in local mode only if every symbol has the extension cost of code 1.
      row_extension_costs[r] = broadcast_cell(constants[EXTENSION_COSTS_INDEX + (IS_PACKED ? 1 : rows[r].codes[0])]);
      const int lane_code = min(threadIdx.x % WARP_SIZE, CODE_COUNT - 1);
      lane_scores[r] = pack_cells(constants[rows[r].codes[0] * CODE_COUNT + lane_code],
                                  constants[rows[r].codes[PAIRS_PER_THREAD - 1] * CODE_COUNT + lane_code]);
    }
    corner = boundaries[ROW_COUNT - 1].fields[0];
    if constexpr (IS_PACKED) {
      __syncwarp();
#pragma unroll
      for (int r = 0; r < ROW_COUNT; r += 2) row_profiles[r / 2][threadIdx.x] = {lane_scores[r], lane_scores[r + 1]};
      __syncwarp();
    }
    RowPairScores column_scores[COLUMN_COUNT];
    visit_wavefront<ROW_COUNT, COLUMN_COUNT>([&](int r, int k) {
      if (IS_PACKED && r % 2 == 0)
        column_scores[k] = *(const RowPairScores*)((const char*)row_profiles[r / 2] + score_offsets[k]);
      const Cell score =
          IS_PACKED ? column_scores[k].scores[r % 2] : load_constant(rows[r].codes[0] * CODE_COUNT, score_offsets[k]);
      Cell horizontal_gap = boundaries[r].fields[0];
      Cell vertical_gap = cells[k];
      if (IS_AFFINE) {
        horizontal_gap = compute_gap(horizontal_gap, opening_cost, boundaries[r].fields[IS_AFFINE]);
        vertical_gap = compute_gap(vertical_gap, vertical_opening_cost, vertical_gaps[k]);
      }
      if (MODE == LOCAL) {  // Local cells have no offset, so the extension costs are subtracted here.
        horizontal_gap -= IS_PACKED ? row_extension_costs[r] : load_constant(EXTENSION_COSTS_INDEX, score_offsets[k]);
        vertical_gap -= row_extension_costs[r];
      }
      Cell cell = compute_maximum(diagonals[r] * unit + score, horizontal_gap, vertical_gap);
      if (MODE == LOCAL) {
        cell = combine_results(cell, bias);
        best_cell = combine_results(best_cell, cell);
      }
      if (IS_AFFINE) {
        boundaries[r].fields[IS_AFFINE] = horizontal_gap;
        vertical_gaps[k] = vertical_gap;
      }
      diagonals[r] = cells[k];
      boundaries[r].fields[0] = cell;
      cells[k] = cell;
    });
  }

  INLINE Accumulator reduce_last_row(const Settings&, int first_column, int m) const {
    if (MODE == LOCAL) return best_cell;
    if (MODE == GLOBAL) return first_column + COLUMN_COUNT == m ? cells[COLUMN_COUNT - 1] : get_identity_value();
    Cell maximum = best_cell;
#pragma unroll
    for (int k = 0; k < COLUMN_COUNT; k++)
      maximum = combine_results(maximum, cells[k] + broadcast_cell(load_column_feature(k, SUFFIX_COST_FEATURE)));
    return maximum;
  }
};
