// The many-pairs driver: one pair per thread. A work item is one row record and a group of WARP_SIZE column records.
#include "strip_sweep.cuh"

// `work_plan` contains the work counter, the end of each group's work indices, and each group's stop rank among the
// row records. A warp claims `items_per_claim` work items at a time, and has ring_mask + 1 steps of `scratch`. The
// other arrays are the fields of RowLayout and ColumnGroups in src/warpmill/drivers/batch.py.
extern "C" __global__ void __launch_bounds__(THREADS_PER_BLOCK, BLOCKS_PER_MULTIPROCESSOR)
    many_pairs(Settings settings, OutputMatrix output, int* work_plan, int group_count, int items_per_claim,
               const RowElement* __restrict__ row_values, const long long* __restrict__ row_starts,
               const int* __restrict__ row_lengths, const int* __restrict__ row_order,
               const ColumnElement* __restrict__ column_values, const long long* __restrict__ group_offsets,
               const int* __restrict__ column_lengths, const int* __restrict__ column_order, Step<Boundary>* scratch,
               int ring_mask) {
  initialize_block(settings);
  const WorkQueue queue{work_plan, work_plan + 1};
  const int lane = threadIdx.x % WARP_SIZE;
  const int item_count = __ldg(queue.segment_ends + group_count - 1);
  scratch += (blockIdx.x * THREADS_PER_BLOCK + threadIdx.x) / WARP_SIZE * (ring_mask + 1LL) * WARP_SIZE + lane;

  int group = 0;
  for (int claim_start = queue.claim_work_items(items_per_claim); claim_start < item_count;
       claim_start = queue.claim_work_items(items_per_claim))
    for (int work_index = claim_start; work_index < min(claim_start + items_per_claim, item_count); work_index++) {
      while (work_index >= __ldg(queue.segment_ends + group)) group++;
      const int stop_rank = __ldg(queue.segment_ends + group_count + group);
      const int rank = stop_rank - (__ldg(queue.segment_ends + group) - work_index);

      StripSweep sweep{row_values + row_starts[rank],
                       column_values + group_offsets[group] * FEATURE_COUNT * WARP_SIZE + lane, scratch, ring_mask};
      sweep.n = row_lengths[rank];
      sweep.m = column_lengths[group * WARP_SIZE + lane];
      sweep.padded_width = group_offsets[group + 1] - group_offsets[group];
      sweep.accumulator = get_identity_value();
      if (IS_BANDED) {
        const auto unite_bands = [](Band a, Band b) { return Band{min(a.low, b.low), max(a.high, b.high)}; };
        const auto intersect_bands = [](Band a, Band b) { return Band{max(a.low, b.low), min(a.high, b.high)}; };
        sweep.lane_band =
            Band::compute_for_pair(settings, sweep.n, sweep.m).shift_diagonals(sweep.padded_width - sweep.m);
        sweep.band_union = reduce_warp(sweep.lane_band, unite_bands);
        sweep.band_intersection = reduce_warp(sweep.lane_band, intersect_bands);
      }

      sweep.compute_remainder_strips<COLUMN_ALIGNMENT>(settings);
      while (sweep.next_column < sweep.padded_width) sweep.compute_strip<STRIP_COLUMNS>(settings);
      if (TRACKS_LAST_COLUMN)
        for (int step = 0; step < sweep.previous_stop_step; step++)
          sweep.accumulator =
              accumulate_last_column(sweep.accumulator, settings, load_through_l2(sweep.get_boundary_address(step)),
                                     sweep.row_record, step, sweep.n);

      // An index of -1 marks padding in the last group of either collection.
      const int output_column = column_order[group * WARP_SIZE + lane];
#pragma unroll
      for (int k = 0; k < PAIRS_PER_THREAD; k++) {
        const int output_row = row_order[rank * PAIRS_PER_THREAD + k];
        if (output_column >= 0 && output_row >= 0)
          output.store_result(output_row, output_column,
                              finalize_result(settings, sweep.accumulator, sweep.n, sweep.m, k));
      }
    }
}
