// The long-pair driver: one strip of one pair per warp. Each lane stores STRIP_COLUMNS columns, runs one step behind
// the lane to its left, and receives that lane's boundaries by shuffle. The strips of a pair form a pipeline in the
// same way, through the pair's boundaries in global memory.
//
// A strip's work index is greater than that of the strip it waits for. That strip has therefore been claimed by a
// running warp, and no wait can deadlock.
#include "steps.cuh"

// A row of the pair table of launch_long_pairs in src/warpmill/drivers/gpu/pairs.py.
struct LongPair {
  long long row_offset, column_offset, n, m, output_row, output_column, boundary_offset;
};

constexpr int STRIP_FINISHED = 0x7fffffff;  // The progress of a strip whose accumulator has been stored.
constexpr int WARP_STRIP_COLUMNS = WARP_SIZE * STRIP_COLUMNS;
constexpr unsigned POLL_INTERVAL_NANOSECONDS = 100;

// Block until `*progress` is at least `step_count`. The writes that preceded its publication are then visible.
INLINE void wait_for_progress(const int* progress, int step_count) {
  while (*(const volatile int*)progress < step_count) __nanosleep(POLL_INTERVAL_NANOSECONDS);
  __threadfence();
}

// Set `*progress` to `step_count`, after this thread's earlier writes have become visible.
INLINE void publish_progress(int* progress, int step_count) {
  __threadfence();
  *(volatile int*)progress = step_count;
}

// `work_plan` contains the work counter, then the end of the work indices of each strip index. `pairs` is sorted by
// descending width, so the pairs that have a given strip index are a prefix of it. `progress` and `accumulators` have
// one element per work index.
extern "C" __global__ void __launch_bounds__(THREADS_PER_BLOCK, BLOCKS_PER_MULTIPROCESSOR)
    long_pairs(Settings settings, OutputMatrix output, int* work_plan, int max_strip_count,
               const LongPair* __restrict__ pairs, const RowElement* __restrict__ row_values,
               const ColumnElement* __restrict__ column_values, Step<Boundary>* scratch, int* progress,
               Accumulator* accumulators) {
  // The warp loads the boundaries of WARP_SIZE steps at once, and lane 0 consumes them one at a time.
  __shared__ Step<Boundary> staged_boundaries[THREADS_PER_BLOCK];
  initialize_block(settings);
  const WorkQueue queue{work_plan, work_plan + 1};
  const int lane = threadIdx.x % WARP_SIZE;
  const int item_count = queue.segment_ends[max_strip_count - 1];

  int strip_index = 0;
  int segment_start = 0;
  int previous_segment_start = 0;
  for (int work_index = queue.claim_work_items(1); work_index < item_count; work_index = queue.claim_work_items(1)) {
    while (work_index >= queue.segment_ends[strip_index]) {
      previous_segment_start = segment_start;
      segment_start = queue.segment_ends[strip_index++];
    }
    const LongPair& pair = pairs[work_index - segment_start];
    const int n = pair.n;
    const int m = pair.m;
    const int previous_work_index = work_index - segment_start + previous_segment_start;
    const RowElement* row_record = row_values + pair.row_offset;
    Step<Boundary>* boundaries = scratch + pair.boundary_offset;
    const int padded_width = (max(m, 1) + WARP_STRIP_COLUMNS - 1) / WARP_STRIP_COLUMNS * WARP_STRIP_COLUMNS;
    const int strip_start = m - padded_width + strip_index * WARP_STRIP_COLUMNS;
    const int lane_start = strip_start + lane * STRIP_COLUMNS;
    const Band band = Band::compute_for_pair(settings, n, m);
    const int first_step = band.get_first_step(strip_start);
    const int stop_step = band.get_stop_step(strip_start, WARP_STRIP_COLUMNS, n);
    const int previous_stop_step =
        strip_index ? band.get_stop_step(strip_start - WARP_STRIP_COLUMNS, WARP_STRIP_COLUMNS, n) : 0;

    Strip<STRIP_COLUMNS> strip;
    start_table(strip, settings, n, m);
    const long long column_offset = pair.column_offset + (long long)strip_index * STRIP_COLUMNS;
    const ColumnElement* lane_columns = FEATURE_COUNT ? column_values + column_offset * FEATURE_COUNT * WARP_SIZE + lane
                                                      : (const ColumnElement*)row_record;
    strip.load_columns(settings, lane_columns, lane_start);
#if IS_BANDED
    if (first_step > 0 && first_step <= previous_stop_step && lane == 0) {
      wait_for_progress(progress + previous_work_index, first_step);
      strip.corner = load_through_l2(boundaries + first_step - 1).rows[STEP_ROWS - 1];
    }
#endif

    Step<Boundary> step_boundaries{};
    Step<Row> next_rows = load_step_rows(settings, row_record, first_step);
    for (int round_start = first_step; round_start < stop_step + WARP_SIZE - 1; round_start += WARP_SIZE) {
      if (strip_index)
        wait_for_progress(progress + previous_work_index, min(round_start + WARP_SIZE, previous_stop_step));
      __syncwarp();
      if (round_start + lane < stop_step)
        staged_boundaries[threadIdx.x] = round_start + lane < previous_stop_step
                                             ? load_through_l2(boundaries + round_start + lane)
                                             : compute_step_left_boundaries(settings, row_record, round_start + lane);
      __syncwarp();

      // `lead_step` is the step of lane 0.
#pragma unroll 1
      for (int lead_step = round_start; lead_step < min(round_start + WARP_SIZE, stop_step + WARP_SIZE - 1);
           lead_step++) {
        const int step = lead_step - lane;
        const bool is_active = step >= first_step && step < stop_step;
        const bool is_masked =
            IS_BANDED &&
            __any_sync(FULL_WARP_MASK, is_active && !band.contains_step(step * STEP_ROWS, lane_start, STRIP_COLUMNS));
        step_boundaries =
            map_words<int>(step_boundaries, [](int word, int) { return __shfl_up_sync(FULL_WARP_MASK, word, 1); });
        if (!is_active) continue;
        if (lane == 0) step_boundaries = staged_boundaries[threadIdx.x + lead_step - round_start];
        Step<Row> step_rows = next_rows;
        next_rows = load_step_rows(settings, row_record, step + 1);
        if (STEP_ROWS > 1 && step == n / STEP_ROWS)
          advance_partial_step(strip, settings, row_record, step * STEP_ROWS, n, step_boundaries,
                               band.shift_diagonals(-lane_start));
        else if (is_masked)
          strip.template advance_rows<STEP_ROWS, IS_BANDED>(settings, step_rows.rows, step_boundaries.rows,
                                                            band.shift_diagonals(step * STEP_ROWS - lane_start));
        else
          strip.template advance_rows<STEP_ROWS, false>(settings, step_rows.rows, step_boundaries.rows, band);
        if (lane == WARP_SIZE - 1) store_through_l2(boundaries + step, step_boundaries);
      }
      if (lane == WARP_SIZE - 1) publish_progress(progress + work_index, min(round_start + 1, stop_step));
    }

    // Each strip combines its accumulator with that of the previous strip, so the last strip has the pair's result.
    Accumulator accumulator = strip.reduce_last_row(settings, lane_start, m);
    const bool is_last_strip = strip_start + WARP_STRIP_COLUMNS == m;
    __syncwarp();
    const int steps_per_lane = (stop_step + WARP_SIZE - 1) / WARP_SIZE;
    if (TRACKS_LAST_COLUMN && is_last_strip)
      for (int step = lane * steps_per_lane; step < min((lane + 1) * steps_per_lane, stop_step); step++)
        accumulator =
            accumulate_last_column(accumulator, settings, load_through_l2(boundaries + step), row_record, step, n);
    accumulator = reduce_warp(accumulator, [](Accumulator a, Accumulator b) { return combine_results(a, b); });
    if (lane == WARP_SIZE - 1) {
      if (strip_index) {
        wait_for_progress(progress + previous_work_index, STRIP_FINISHED);
        accumulator = combine_results(load_through_l2(accumulators + previous_work_index), accumulator);
      }
      if (is_last_strip)
        output.store_result(pair.output_row, pair.output_column, finalize_result(settings, accumulator, n, m, 0));
      store_through_l2(accumulators + work_index, accumulator);
      publish_progress(progress + work_index, STRIP_FINISHED);
    }
  }
}
