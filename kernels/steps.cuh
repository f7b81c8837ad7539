// Operations on a step, which is STEP_ROWS rows of a strip. Every driver includes this file after the recurrence.
#pragma once

// The result matrix. Strides are in elements.
struct OutputMatrix {
  Value* values;
  long long row_stride, column_stride;
  long long is_mirrored;  // If nonzero, each result is also stored at the transposed position.

  INLINE void store_result(int row, int column, Value value) const {
    values[row * row_stride + column * column_stride] = value;
    if (is_mirrored) values[column * row_stride + row * column_stride] = value;
  }
};

// Load the rows of `step`. The host pads the last record, so reading 2 * STEP_ROWS rows past any record is valid.
INLINE Step<Row> load_step_rows(const Settings& settings, const RowElement* row_record, int step) {
  // With a 64-bit `first_row`, the loads share one address, and NVRTC 13.0 keeps the rows in uniform registers.
  const long long first_row = (long long)step * STEP_ROWS;
  Step<Row> step_rows;
#pragma unroll
  for (int k = 0; k < STEP_ROWS; k++) step_rows.rows[k] = load_row(settings, row_record, first_row + k);
  return step_rows;
}

// Compute the boundaries that enter the rows of `step` from the left of the table.
INLINE Step<Boundary> compute_step_left_boundaries(const Settings& settings, const RowElement* row_record, int step) {
  Step<Boundary> boundaries;
#pragma unroll
  for (int k = 0; k < STEP_ROWS; k++)
    boundaries.rows[k] = compute_left_boundary(settings, row_record, step * STEP_ROWS + k);
  return boundaries;
}

// Advance `strip` over the rows from `first_row` to `n`, which are fewer than STEP_ROWS. `boundaries` is rotated and
// not indexed, because a run-time index would move it from registers to local memory.
template <int COLUMN_COUNT>
INLINE void advance_partial_step(Strip<COLUMN_COUNT>& strip, const Settings& settings, const RowElement* row_record,
                                 int first_row, int n, Step<Boundary>& boundaries, Band band) {
#pragma unroll 1
  for (int i = first_row; i < first_row + STEP_ROWS; i++) {
    Boundary boundary = boundaries.rows[0];
    if (i < n) {
      Row row = load_row(settings, row_record, i);
      strip.template advance_rows<1, IS_BANDED>(settings, &row, &boundary, band.shift_diagonals(i));
    }
#pragma unroll
    for (int k = 1; k < STEP_ROWS; k++) boundaries.rows[k - 1] = boundaries.rows[k];
    boundaries.rows[STEP_ROWS - 1] = boundary;
  }
}

// Combine `accumulator` with the last-column terms of the rows of `step`, whose right boundaries are `boundaries`.
INLINE Accumulator accumulate_last_column(Accumulator accumulator, const Settings& settings, Step<Boundary> boundaries,
                                          const RowElement* row_record, int step, int n) {
#pragma unroll
  for (int k = 0; k < STEP_ROWS; k++) {
    const int i = step * STEP_ROWS + k;
    if (i < n)
      accumulator = combine_results(accumulator, compute_last_column_term(settings, boundaries.rows[k], row_record, i));
  }
  return accumulator;
}
