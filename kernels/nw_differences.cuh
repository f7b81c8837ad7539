// The Needleman-Wunsch recurrence in global and overlap mode, for keys that are wider than a cell. It stores only
// differences between nearby keys, whose bounds src/warpmill/methods/nw/compact_keys.py proves.
//
// The host defines the type Cell and these constants:
//   CODE_COUNT, IS_OVERLAP, IS_AFFINE
//   IS_STRIP_RELATIVE  Whether the keys in a strip are relative to its corner, which moves down in each step.
//                      Otherwise the inputs of each cell are relative to its diagonal predecessor, which requires fewer
//                      bits and more instructions.
//   HAS_ROW_PROFILES   Whether one load reads the scores of all rows of a step. The lanes must then share their rows.
#include "common.cuh"

using RowElement = unsigned char;
using ColumnElement = unsigned char;
using Value = long long;

// The layout of `constants`, which is that of KeyArithmetic.build_constants.
enum {
  EXTENSION_COSTS_INDEX = CODE_COUNT * CODE_COUNT,
  BIAS_INDEX = EXTENSION_COSTS_INDEX + CODE_COUNT,  // The bias is 0.
  OPENING_COST_INDEX,
  CONSTANT_COUNT
};
constexpr int FEATURE_COUNT = 1;
constexpr bool TRACKS_LAST_COLUMN = IS_OVERLAP;

__shared__ Cell constants[CONSTANT_COUNT];
// Lane c of each warp stores the scores of the current step's rows against code c.
__shared__ Step<Cell> row_profiles[THREADS_PER_BLOCK];

INLINE void initialize_block(const Settings& settings) {
  for (int index = threadIdx.x; index < CONSTANT_COUNT; index += THREADS_PER_BLOCK)
    constants[index] = ((const Cell*)settings.parameters[0])[index];
  __syncthreads();
}

// Unlike `max`, this function has no case for NaN if Cell is double.
INLINE Cell select_maximum(Cell a, Cell b) { return a > b ? a : b; }

// The sum of consecutive key differences, and the maximum sum of a prefix of them.
struct PrefixSums {
  Value total, maximum;

  INLINE PrefixSums concatenate(PrefixSums suffix) const {
    return {total + suffix.total, max(maximum, total + suffix.maximum)};
  }
};

// Return the sums of the single `difference` across a symbol with `code`. Overlap mode compares the keys of different
// cells, so it removes the extension cost that their offsets include.
INLINE PrefixSums create_prefix_sums(Cell difference, int code) {
  const Value total = Value(difference) - (IS_OVERLAP ? Value(constants[EXTENSION_COSTS_INDEX + code]) : 0);
  return {total, max(total, 0LL)};
}

struct Accumulator {
  PrefixSums last_row, last_column;
};

INLINE Accumulator get_identity_value() { return {}; }

INLINE Accumulator combine_results(Accumulator a, Accumulator b) {
  return {a.last_row.concatenate(b.last_row), a.last_column.concatenate(b.last_column)};
}

struct Row {
  int code;
};

// fields[0] is the best key minus that of the cell above. With affine costs, fields[1] is the best key that reaches the
// next column in a horizontal gap, minus the same key.
struct Boundary {
  Cell fields[1 + IS_AFFINE];
};

INLINE Row load_row(const Settings&, const RowElement* codes, int i) { return {codes[i]}; }

// Return the difference along the top or the left border of the table, across the symbol with `code` at `index`.
INLINE Cell compute_border_difference(int code, int index) {
  if (IS_OVERLAP) return constants[EXTENSION_COSTS_INDEX + code];
  return IS_AFFINE && index == 0 ? -constants[OPENING_COST_INDEX] : 0;
}

INLINE Boundary compute_left_boundary(const Settings&, const RowElement* codes, int i) {
  Boundary boundary;
  boundary.fields[0] = compute_border_difference(codes[i], i);
  if (IS_AFFINE) boundary.fields[IS_AFFINE] = boundary.fields[0] - constants[OPENING_COST_INDEX];
  return boundary;
}

INLINE Accumulator compute_last_column_term(const Settings&, Boundary boundary, const RowElement* codes, int i) {
  return {{}, create_prefix_sums(boundary.fields[0], codes[i])};
}

// The last row and the last column of an overlap start at key 0. The last row of a global table starts with a gap.
INLINE Value finalize_result(const Settings&, Accumulator accumulator, int n, int, int) {
  if (IS_OVERLAP) return max(accumulator.last_row.maximum, accumulator.last_column.maximum);
  return accumulator.last_row.total - Value(n > 0 ? constants[OPENING_COST_INDEX] : 0);
}

template <int COLUMN_COUNT>
struct Strip {
  const ColumnElement* column_codes;
  int score_offsets[COLUMN_COUNT];  // Byte offsets into `row_profiles`, or else into a row of the table.
  // The best keys of the previous row, and those that reach the next row in a vertical gap. They are relative to the
  // corner if IS_STRIP_RELATIVE, and otherwise to the best key of the previous column.
  Cell cells[COLUMN_COUNT];
  Cell vertical_gaps[COLUMN_COUNT];
  // Both steps are minus the opening cost, and `unit` is 1, but the compiler cannot prove it. A substitution is thus a
  // multiply-add, and a cell or a gap is one maximum instruction, which minimises the load of the integer pipeline.
  Cell horizontal_opening_step, vertical_opening_step;
  Cell unit;

  INLINE void load_columns(const Settings&, const ColumnElement* codes, int first_column) {
    column_codes = codes;
    horizontal_opening_step = -constants[OPENING_COST_INDEX];
    vertical_opening_step = constants[BIAS_INDEX] + horizontal_opening_step;
    unit = sizeof(Cell) == sizeof(int) ? constants[BIAS_INDEX] + 1 : 1;
#pragma unroll
    for (int k = 0; k < COLUMN_COUNT; k++) {
      const int code = codes[k * WARP_SIZE];
      cells[k] = get_column_base(k) + compute_border_difference(code, first_column + k);
      vertical_gaps[k] = cells[k] + vertical_opening_step;
      score_offsets[k] =
          HAS_ROW_PROFILES ? (code + threadIdx.x / WARP_SIZE * WARP_SIZE) * sizeof(Step<Cell>) : code * sizeof(Cell);
      // This barrier prevents the compiler from recomputing the offset in every step.
      asm volatile("" : "+r"(score_offsets[k]));
    }
  }

  template <int ROW_COUNT, bool>
  INLINE void advance_rows(const Settings&, const Row* rows, Boundary* boundaries, Band) {
    if constexpr (HAS_ROW_PROFILES) store_row_profile<ROW_COUNT>(rows);
    Step<Cell> column_scores[COLUMN_COUNT];
    const auto load_score = [&](int r, int k) {
      if (!HAS_ROW_PROFILES)
        return *(const Cell*)((const char*)(constants + rows[r].code * CODE_COUNT) + score_offsets[k]);
      if (r == 0) column_scores[k] = *(const Step<Cell>*)((const char*)row_profiles + score_offsets[k]);
      return column_scores[k].rows[r];
    };
    if constexpr (IS_STRIP_RELATIVE)
      advance_relative_keys<ROW_COUNT>(boundaries, load_score);
    else
      advance_differences<ROW_COUNT>(boundaries, load_score);
  }

  INLINE Accumulator reduce_last_row(const Settings&, int, int) const {
    PrefixSums sums{};
#pragma unroll
    for (int k = 0; k < COLUMN_COUNT; k++)
      sums = sums.concatenate(create_prefix_sums(cells[k] - get_column_base(k), column_codes[k * WARP_SIZE]));
    return {sums, {}};
  }

 private:
  // Return the value that `cells[k]` has if its key equals that of the previous column.
  INLINE Cell get_column_base(int k) const { return IS_STRIP_RELATIVE && k > 0 ? cells[k - 1] : 0; }

  template <int ROW_COUNT>
  INLINE static void store_row_profile(const Row* rows) {
    const int lane_code = min(threadIdx.x % WARP_SIZE, CODE_COUNT - 1);
    Step<Cell> lane_scores{};
#pragma unroll
    for (int r = 0; r < ROW_COUNT; r++) lane_scores.rows[r] = constants[rows[r].code * CODE_COUNT + lane_code];
    __syncwarp();
    row_profiles[threadIdx.x] = lane_scores;
    __syncwarp();
  }

  template <int ROW_COUNT, class ScoreLoader>
  INLINE void advance_differences(Boundary* boundaries, ScoreLoader load_score) {
    visit_wavefront<ROW_COUNT, COLUMN_COUNT>([&](int r, int k) {
      const Cell left = boundaries[r].fields[0];
      const Cell up = cells[k];
      const Cell horizontal_gap = boundaries[r].fields[IS_AFFINE];
      const Cell vertical_gap = IS_AFFINE ? vertical_gaps[k] : up;
      const Cell cell = select_maximum(select_maximum(load_score(r, k), vertical_gap), horizontal_gap);
      boundaries[r].fields[0] = cell - up;
      cells[k] = cell - left;
      if (IS_AFFINE) {
        boundaries[r].fields[IS_AFFINE] = select_maximum(cell + horizontal_opening_step, horizontal_gap) - up;
        vertical_gaps[k] = select_maximum(cell + vertical_opening_step, vertical_gap) - left;
      }
    });
  }

  template <int ROW_COUNT, class ScoreLoader>
  INLINE void advance_relative_keys(Boundary* boundaries, ScoreLoader load_score) {
    Cell diagonals[ROW_COUNT];
    Cell next_corner = 0;
#pragma unroll
    for (int r = 0; r < ROW_COUNT; r++) {
      diagonals[r] = next_corner;
      for (Cell& field : boundaries[r].fields) field += next_corner;
      next_corner = boundaries[r].fields[0];
    }
    visit_wavefront<ROW_COUNT, COLUMN_COUNT>([&](int r, int k) {
      const Cell horizontal_gap = boundaries[r].fields[IS_AFFINE];
      const Cell vertical_gap = IS_AFFINE ? vertical_gaps[k] : cells[k];
      const Cell substitution = diagonals[r] * unit + load_score(r, k);
      const Cell cell = select_maximum(select_maximum(substitution, vertical_gap), horizontal_gap);
      const Cell shift = r == ROW_COUNT - 1 ? next_corner : 0;
      diagonals[r] = cells[k];
      boundaries[r].fields[0] = cell;
      cells[k] = cell - shift;
      if (IS_AFFINE) {
        boundaries[r].fields[IS_AFFINE] = select_maximum(cell + horizontal_opening_step, horizontal_gap);
        vertical_gaps[k] = select_maximum(cell + vertical_opening_step, vertical_gap) - shift;
      }
    });
#pragma unroll
    for (int r = 0; r < ROW_COUNT; r++)
      for (Cell& field : boundaries[r].fields) field -= diagonals[r];
  }
};
