// Declarations shared by the drivers and the recurrences. A translation unit consists of the host's definitions, one
// recurrence and one driver. A table has n rows and m columns.
//
// A recurrence defines these types and constants:
//   RowElement, ColumnElement  The stored element types of a row record and of a column record.
//   FEATURE_COUNT              The elements per column. Feature f of column k is at (k * FEATURE_COUNT + f) *
//                              WARP_SIZE. With 0, a strip receives the row record, which describes the whole pair.
//   Row                        The input data of the cells of one row.
//   Boundary                   The values that a cell passes to the next column.
//   Accumulator, Value         The partial result and the final result of a pair.
//   TRACKS_LAST_COLUMN         Whether the last column contributes to the result.
//   Strip<K>                   K columns in registers, with load_columns, advance_rows<ROW_COUNT, IS_MASKED>,
//                              reduce_last_row and, in a banded recurrence, the member `corner`.
//
// It also defines these functions:
//   initialize_block(settings)                                    Runs once in each thread block, before any pair.
//   load_row(settings, row_record, i)                             Returns the Row of row i.
//   compute_left_boundary(settings, row_record, i)                Returns the Boundary that enters row i.
//   get_identity_value(), combine_results(a, b)                   The reduction over Accumulator. The terms of the last
//                                                                 row are in order, as are those of the last column.
//   compute_last_column_term(settings, boundary, row_record, i)   Returns the contribution of the end of row i.
//   finalize_result(settings, accumulator, n, m, pair_index)      Returns the Value of one of the thread's pairs.
//
// It may overload start_table(strip, settings, n, m), which runs before the first row of each strip.
//
// The host (KernelVariant in src/warpmill/drivers/gpu/build.py) defines these macros:
//   STRIP_COLUMNS, STEP_ROWS   The shape of the block of cells that a thread computes in one step.
//   COLUMN_ALIGNMENT           The multiple of columns to which a group of column records is padded.
//   BLOCKS_PER_MULTIPROCESSOR  The resident thread blocks, which limit the registers of a thread.
//   IS_BANDED                  Whether only a band of diagonals is computed.
//   PAIRS_PER_THREAD           The row records that a thread processes together. They are interleaved, and padded at
//                              the front to whole steps.
//
// Column records are padded at the front, so a column index can be negative, and a record ends with its last strip.
#pragma once
#include "warps.cuh"

// The run-time settings, in the layout of pack_settings in src/warpmill/drivers/base.py.
struct Settings {
  // The band radius of a pair is (radius_numerator * max(n, m) + radius_offset) / radius_denominator.
  long long radius_numerator, radius_offset, radius_denominator;
  long long parameters[13];  // Defined by the recurrence.
};

template <class AnyStrip>
INLINE void start_table(AnyStrip&, const Settings&, int, int) {}

// A band of diagonals: the cells with low <= column - row <= high.
struct Band {
  int low, high;

  INLINE static Band compute_for_pair(const Settings& settings, int n, int m) {
    if (!IS_BANDED) return {-n, m};
    long long radius = (settings.radius_numerator * max(n, m) + settings.radius_offset) / settings.radius_denominator;
    return {-int(min(radius + max(0, n - m), (long long)n)), int(min(radius + max(0, m - n), (long long)m))};
  }

  INLINE Band shift_diagonals(int offset) const { return {low + offset, high + offset}; }

  // Return a mask whose bit k is set if the band contains the diagonal `first_diagonal + k`, for k < MASK_BITS.
  INLINE unsigned long long get_diagonal_mask(int first_diagonal) const {
    constexpr int MASK_BITS = 63;
    return (1ULL << min(max(high - first_diagonal + 1, 0), MASK_BITS)) -
           (1ULL << min(max(low - first_diagonal, 0), MASK_BITS));
  }

  // Return whether the band contains every cell of STEP_ROWS rows and `column_count` columns.
  INLINE bool contains_step(int first_row, int first_column, int column_count) const {
    return first_column - (first_row + STEP_ROWS - 1) >= low && first_column + column_count - 1 - first_row <= high;
  }

  // Return the first step in which the band intersects a strip that starts at `first_column`.
  INLINE int get_first_step(int first_column) const { return IS_BANDED ? max(0, first_column - high) / STEP_ROWS : 0; }

  // Return the step after the last one in which the band intersects the strip, in a table of `n` rows.
  INLINE int get_stop_step(int first_column, int column_count, int n) const {
    const int stop_row = IS_BANDED ? min(n, first_column + column_count - low) : n;
    return (stop_row + STEP_ROWS - 1) / STEP_ROWS;
  }
};

// A counter from which warps claim work indices. Segment k has the indices from segment_ends[k - 1] to segment_ends[k].
struct WorkQueue {
  int* next_index;
  const int* segment_ends;

  // Claim `item_count` consecutive indices for the warp and return the first. The result is broadcast from one lane,
  // so that the compiler keeps the values derived from it in uniform registers.
  INLINE int claim_work_items(int item_count) const {
    int work_index = 0;
    if (threadIdx.x % WARP_SIZE == 0) work_index = atomicAdd(next_index, item_count);
    return __shfl_sync(FULL_WARP_MASK, work_index, 0);
  }
};

// One value for each row of a step. It is aligned for 16-byte transfers if its size is a multiple of 16, and
// otherwise to the largest power of two that divides the size of T.
template <class T>
struct alignas(sizeof(T) * STEP_ROWS % 16 ? sizeof(T) & -sizeof(T) : 16) Step {
  T rows[STEP_ROWS];
};

// Call `visit_cell(row, column)` for a block of cells by anti-diagonals, whose cells are independent.
template <int ROW_COUNT, int COLUMN_COUNT, class Visitor>
INLINE void visit_wavefront(Visitor visit_cell) {
#pragma unroll
  for (int diagonal = 0; diagonal < COLUMN_COUNT + ROW_COUNT - 1; diagonal++)
#pragma unroll
    for (int i = 0; i < ROW_COUNT; i++)
      if (diagonal - i >= 0 && diagonal - i < COLUMN_COUNT) visit_cell(i, diagonal - i);
}
