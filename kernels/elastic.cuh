// The interface of common.cuh for the `Recurrence` of a distance between series, which series.cuh describes.
// src/warpmill/methods/elastic/recurrence_cpu.py is the CPU counterpart.
#pragma once

using RowElement = Real;
using ColumnElement = Real;
using Boundary = Real;
using Accumulator = Real;
using Value = Real;
constexpr int FEATURE_COUNT = Recurrence::FEATURE_COUNT;
constexpr bool TRACKS_LAST_COLUMN = false;

constexpr int FLOAT_NAN_BITS = 0x7fffffff;
// The register budgets of one thread for the samples of a strip's columns and of a step's rows.
constexpr int MAX_COLUMN_REGISTER_BYTES = 384;
constexpr int MAX_ROW_REGISTER_BYTES = 64;
// The channels of a previous sample share the registers of that sample.
constexpr int SAMPLE_REGISTER_BYTES =
    (FEATURE_COUNT - Recurrence::HAS_PREVIOUS_CHANNELS * CHANNEL_COUNT) * sizeof(Real);
constexpr bool COLUMNS_IN_REGISTERS = STRIP_COLUMNS * SAMPLE_REGISTER_BYTES <= MAX_COLUMN_REGISTER_BYTES;
constexpr bool ROWS_IN_REGISTERS = COLUMNS_IN_REGISTERS && STEP_ROWS * SAMPLE_REGISTER_BYTES <= MAX_ROW_REGISTER_BYTES;
constexpr int CHANNEL_UNROLL_FACTOR = COLUMNS_IN_REGISTERS ? CHANNEL_COUNT : 8;

// The features of one sample, which are STRIDE elements apart in memory. This template copies them to registers.
template <bool IN_REGISTERS, int STRIDE>
struct Sample {
  Real values[FEATURE_COUNT];
  INLINE void load_features(const Real* source) {
#pragma unroll
    for (int feature = 0; feature < FEATURE_COUNT; feature++) values[feature] = __ldg(source + feature * STRIDE);
  }
  INLINE Real operator[](int feature) const { return values[feature]; }
};
// This specialisation loads a feature on each access, for samples that exceed the register budget.
template <int STRIDE>
struct Sample<false, STRIDE> {
  const Real* values;
  INLINE void load_features(const Real* source) { values = source; }
  INLINE Real operator[](int feature) const { return __ldg(values + feature * STRIDE); }
};

// The features of the row or the column of a cell, and those of the preceding one if `has_predecessor`.
template <class Features>
struct CellSide {
  Features features, predecessor;
  bool has_predecessor;

  INLINE Real operator[](int feature) const { return features[feature]; }

  // Return `channel` of the previous sample. Reading it from `predecessor` lets the compiler share a difference with
  // the diagonal neighbour.
  INLINE Real get_previous_channel(int channel) const {
    return has_predecessor ? predecessor[channel] : features[CHANNEL_COUNT + channel];
  }
};

// The `column - row` of a cell is `base + offset`. In an unrolled block, only the constant `offset` varies.
struct Diagonal {
  int base, offset;
};

// The inputs of a cell. A recurrence calls select_move once, with the cost of arriving from each neighbour.
template <class RowFeatures, class ColumnFeatures, bool IS_SCALED = false>
struct Cell {
  CellSide<RowFeatures> row;
  CellSide<ColumnFeatures> column;
  Diagonal position;
  Real diagonal, up, left;
  Real scale;  // If IS_SCALED, the factor of the row's first channel.

  INLINE Real select_move(Real diagonal_cost, Real up_cost, Real left_cost) const {
    return select_minimum(diagonal_cost, up_cost, left_cost);
  }
  INLINE Real select_move(Real diagonal_cost, Real up_cost, Real left_cost, Real penalty) const {
    // Adding `penalty` to both is faster if two cells share each sum. The rounded results are equal.
    if (Recurrence::PASSES_PLAIN_NEIGHBORS)
      return select_minimum(diagonal_cost, up_cost + penalty, left_cost + penalty);
    const Real penalized_cost = select_minimum(up_cost, left_cost, left_cost) + penalty;
    return select_minimum(diagonal_cost, penalized_cost, penalized_cost);
  }

  // Return the row's `channel` minus the column's, for this cell or, if IS_PREVIOUS, for its diagonal neighbour.
  template <bool IS_PREVIOUS = false>
  INLINE Real subtract_channel(int channel) const {
    if (IS_PREVIOUS) return row.get_previous_channel(channel) - column.get_previous_channel(channel);
    return IS_SCALED && channel == 0 ? fma(row[channel], scale, -column[channel]) : row[channel] - column[channel];
  }

  // Add the squared differences of the channels from `first_channel` on to `total`.
  template <bool IS_PREVIOUS = false>
  INLINE Real add_squares(Real total, int first_channel = 0) const {
#pragma unroll(CHANNEL_UNROLL_FACTOR)
    for (int channel = first_channel; channel < CHANNEL_COUNT; channel++) {
      const Real difference = subtract_channel<IS_PREVIOUS>(channel);
      total = fma(difference, difference, total);
    }
    return total;
  }

  template <bool IS_PREVIOUS = false>
  INLINE Real compute_squared_distance() const {
    const Real difference = subtract_channel<IS_PREVIOUS>(0);
    return add_squares<IS_PREVIOUS>(difference * difference, 1);
  }

  template <bool IS_PREVIOUS = false>
  INLINE Real compute_distance() const {
    return CHANNEL_COUNT == 1 ? fabs(subtract_channel<IS_PREVIOUS>(0)) : sqrt(compute_squared_distance<IS_PREVIOUS>());
  }
};

struct Row : Sample<ROWS_IN_REGISTERS, 1> {
  int index;
};

INLINE void initialize_block(const Settings&) {}
INLINE Row load_row(const Settings&, const RowElement* row_record, long long i) {
  Row row;
  row.load_features(row_record + i * FEATURE_COUNT);
  row.index = i;
  return row;
}
INLINE Boundary compute_left_boundary(const Settings&, const RowElement*, int) { return get_infinity(); }
INLINE Accumulator get_identity_value() { return get_infinity(); }
INLINE Accumulator combine_results(Accumulator a, Accumulator b) { return select_minimum(a, b, b); }
INLINE Accumulator compute_last_column_term(const Settings&, Boundary, const RowElement*, int) {
  return get_identity_value();
}
INLINE Value finalize_result(const Settings& settings, Accumulator cost, int n, int m, int) {
  return Recurrence::compute_distance(settings, cost, n, m);
}

template <int COLUMN_COUNT>
struct Strip {
  using Column = Sample<COLUMNS_IN_REGISTERS, WARP_SIZE>;

  Recurrence recurrence;
  int first_column;
  Column columns[COLUMN_COUNT];
  Real costs[COLUMN_COUNT];  // The cumulative costs of the last computed row.
  Real corner;               // The cell of that row that is left of the strip.

  INLINE void load_columns(const Settings& settings, const ColumnElement* source, int start_column) {
    first_column = start_column;
    // The top boundary is 0 where a path may start: above the padding, or everywhere with an open start.
    const int zero_cost_count = Recurrence::has_open_start(settings) ? COLUMN_COUNT : -first_column;
    corner = zero_cost_count >= 0 ? 0 : get_infinity();
#pragma unroll
    for (int j = 0; j < COLUMN_COUNT; j++) {
      columns[j].load_features(source + j * FEATURE_COUNT * WARP_SIZE);
      costs[j] = j < zero_cost_count ? 0 : get_infinity();
    }
  }

  // Compute ROW_COUNT rows. `boundaries` is the column left of the strip on entry, and its last column on return.
  template <int ROW_COUNT, bool IS_MASKED>
  INLINE void advance_rows(const Settings&, const Row* rows, Boundary* boundaries, Band band) {
    Real diagonals[ROW_COUNT];
#pragma unroll
    for (int i = 0; i < ROW_COUNT; i++) diagonals[i] = i ? boundaries[i - 1] : corner;
    corner = boundaries[ROW_COUNT - 1];
    static_assert(!IS_MASKED || COLUMN_COUNT + ROW_COUNT < 64, "band_mask needs one bit for each diagonal");
    const unsigned long long band_mask = band.get_diagonal_mask(1 - ROW_COUNT);
    // In float, an fma in place of the subtraction turns a cell outside the band into NaN with no extra instruction.
    // select_minimum ignores NaN, because the bit pattern of NaN is greater than that of infinity.
    constexpr bool MASKS_WITH_NAN = IS_MASKED && sizeof(Real) == 4 && Recurrence::ADDS_CELL_COST;
    visit_wavefront<ROW_COUNT, COLUMN_COUNT>([&](int i, int j) {
      const bool is_in_band = !IS_MASKED || band_mask >> (j - i + ROW_COUNT - 1) & 1;
      const Real cost = recurrence.compute_cost(Cell<const Row&, const Column&, MASKS_WITH_NAN>{
          {rows[i], rows[max(i - 1, 0)], i > 0},
          {columns[j], columns[max(j - 1, 0)], j > 0},
          {first_column - rows[0].index, j - i},
          diagonals[i],
          costs[j],
          boundaries[i],
          is_in_band ? 1 : __int_as_float(FLOAT_NAN_BITS)});
      diagonals[i] = costs[j];
      costs[j] = boundaries[i] = MASKS_WITH_NAN || is_in_band ? cost : get_infinity();
    });
  }

  // Return the minimum cost of the cells of the last row in which a path may end. The table has m columns.
  INLINE Accumulator reduce_last_row(const Settings& settings, int start_column, int m) const {
    if (!Recurrence::has_open_end(settings))
      return start_column + COLUMN_COUNT == m ? costs[COLUMN_COUNT - 1] : get_identity_value();
    Accumulator minimum = costs[0];
#pragma unroll
    for (int j = 1; j < COLUMN_COUNT; j++) minimum = combine_results(minimum, costs[j]);
    return minimum;
  }
};

template <int COLUMN_COUNT>
INLINE void start_table(Strip<COLUMN_COUNT>& strip, const Settings& settings, int n, int m) {
  strip.recurrence.start_table(settings, n, m);
}
