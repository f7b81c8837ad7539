// One thread computes one table, from left to right, in strips of columns that stay in registers. Each strip stores
// its right boundary in the warp's scratch memory, from which the next strip loads it.
#include "steps.cuh"

constexpr int PREFETCH_DISTANCE = 4;  // In steps. The boundaries of long records do not stay in L2.

struct StripSweep {
  const RowElement* row_record;
  const ColumnElement* column_record;
  Step<Boundary>* boundaries;
  int ring_mask;  // With a band, `boundaries` is a ring buffer of ring_mask + 1 steps.
  int n, m;
  int padded_width;
  // The band of this lane, and the union and the intersection of the warp's bands, in padded column indices.
  Band lane_band, band_union, band_intersection;
  int next_column;
  int previous_first_step, previous_stop_step;  // The steps that the previous strip computed.
  Accumulator accumulator;

  INLINE Step<Boundary>* get_boundary_address(int step) const {
    return boundaries + (IS_BANDED ? step & ring_mask : step) * WARP_SIZE;
  }

  // Compute the COLUMN_COUNT columns that start at `next_column`.
  template <int COLUMN_COUNT>
  INLINE void compute_strip(const Settings& settings) {
    const int first_step = band_union.get_first_step(next_column);
    const int stop_step = band_union.get_stop_step(next_column, COLUMN_COUNT, n);
    const int stop_full_step = min(stop_step, n / STEP_ROWS);
    const bool stores_boundaries = TRACKS_LAST_COLUMN || next_column + COLUMN_COUNT < padded_width;
    auto load_boundaries = [&](int step) {
      if (step < previous_stop_step) return load_through_l2(get_boundary_address(step));
      // The barrier forces a branch. Otherwise an expensive left boundary would run, predicated, in every step.
      if (PAIRS_PER_THREAD > 1 || TRACKS_LAST_COLUMN) __syncwarp();
      return compute_step_left_boundaries(settings, row_record, step);
    };

    Strip<COLUMN_COUNT> strip;
    start_table(strip, settings, n, m);
    strip.load_columns(settings, column_record + (long long)next_column * FEATURE_COUNT * WARP_SIZE,
                       next_column - (padded_width - m));
    if constexpr (IS_BANDED)
      if (first_step > previous_first_step && first_step <= previous_stop_step)
        strip.corner = load_through_l2(get_boundary_address(first_step - 1)).rows[STEP_ROWS - 1];

    // Each iteration loads the inputs of the next one, to hide the memory latency.
    Step<Boundary> next_boundaries = load_boundaries(first_step);
    Step<Row> next_rows = load_step_rows(settings, row_record, first_step);
#pragma unroll 1
    for (int step = first_step; step < stop_full_step; step++) {
      Step<Boundary> step_boundaries = next_boundaries;
      Step<Row> step_rows = next_rows;
      next_boundaries = load_boundaries(step + 1);
      next_rows = load_step_rows(settings, row_record, step + 1);
      if (!IS_BANDED && step + PREFETCH_DISTANCE < previous_stop_step)
        asm volatile("prefetch.global.L2 [%0];" ::"l"(get_boundary_address(step + PREFETCH_DISTANCE)));
      if (IS_BANDED && !band_intersection.contains_step(step * STEP_ROWS, next_column, COLUMN_COUNT))
        strip.template advance_rows<STEP_ROWS, IS_BANDED>(settings, step_rows.rows, step_boundaries.rows,
                                                          lane_band.shift_diagonals(step * STEP_ROWS - next_column));
      else
        strip.template advance_rows<STEP_ROWS, false>(settings, step_rows.rows, step_boundaries.rows, lane_band);
      if (stores_boundaries) store_through_l2(get_boundary_address(step), step_boundaries);
    }
    if (STEP_ROWS > 1 && PAIRS_PER_THREAD == 1 && stop_full_step < stop_step) {
      advance_partial_step(strip, settings, row_record, stop_full_step * STEP_ROWS, n, next_boundaries,
                           lane_band.shift_diagonals(-next_column));
      if (stores_boundaries) store_through_l2(get_boundary_address(stop_full_step), next_boundaries);
    }

    accumulator = combine_results(accumulator, strip.reduce_last_row(settings, next_column - (padded_width - m), m));
    next_column += COLUMN_COUNT;
    previous_first_step = first_step;
    previous_stop_step = stop_step;
  }

  // Compute the first padded_width % STRIP_COLUMNS columns, in strips of COLUMN_COUNT times a power of two.
  template <int COLUMN_COUNT>
  INLINE void compute_remainder_strips(const Settings& settings) {
    if constexpr (COLUMN_COUNT < STRIP_COLUMNS) {
      if (padded_width % STRIP_COLUMNS & COLUMN_COUNT) compute_strip<COLUMN_COUNT>(settings);
      compute_remainder_strips<COLUMN_COUNT * 2>(settings);
    }
  }
};
