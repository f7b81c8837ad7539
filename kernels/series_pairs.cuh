// The driver for a list of pairs of series: one pair per thread. A thread computes its table in phases, and takes the
// next pair as soon as a phase proves that the distance exceeds the limit, whatever the other lanes are computing.
//
// series_tables.cuh defines Chunk, Series and a Table with these members:
//   start_pair(settings, query, reference, limit)   Initializes the table.
//   advance_phase(settings, scratch)                Returns whether the table is complete or abandoned.
//   get_value(settings)                             Returns the distance, or any value above the limit if it is above.
//   count_warp_steps(is_active)                     Returns the steps that the last phase took the whole warp.
#include "series_tables.cuh"

// The fields of DeviceSeries in src/warpmill/methods/elastic/pruning/base.py, and the limit of each record.
struct SeriesBatch {
  const Chunk* chunks;
  const long long* ends;
  const int* lengths;
  const double* limits;

  INLINE Series get_series(int index) const { return {chunks + ends[index] / STEP_ROWS, lengths[index]}; }
};

// Compute `results[k]` for `query_indices[k]` and `reference_indices[k]`. A warp claims `pairs_per_claim` pairs at a
// time from `work_counter`, and has `scratch_step_count` steps of `scratch`. It stores the number of steps
// that it has computed in `warp_step_counts`.
extern "C" __global__ void __launch_bounds__(THREADS_PER_BLOCK, BLOCKS_PER_MULTIPROCESSOR)
    series_pairs(Settings settings, SeriesBatch query, SeriesBatch reference, const int* __restrict__ query_indices,
                 const int* __restrict__ reference_indices, int pair_count, int* work_counter, int pairs_per_claim,
                 Step<Boundary>* scratch, int scratch_step_count, Value* __restrict__ results,
                 long long* warp_step_counts) {
  constexpr int NO_PAIR = -1;
  const WorkQueue queue{work_counter};
  const int lane = threadIdx.x % WARP_SIZE;
  const int warp = (blockIdx.x * THREADS_PER_BLOCK + threadIdx.x) / WARP_SIZE;
  scratch += (long long)warp * scratch_step_count * WARP_SIZE + lane;

  Table table;
  long long step_count = 0;
  int pair_index = NO_PAIR;
  int next_index = 0;
  int claim_stop = 0;
  while (true) {
    if (next_index >= claim_stop && claim_stop < pair_count) {
      next_index = queue.claim_work_items(pairs_per_claim);
      claim_stop = min(next_index + pairs_per_claim, pair_count);
    }
    const unsigned idle_lanes = __ballot_sync(FULL_WARP_MASK, pair_index == NO_PAIR);
    if (idle_lanes == FULL_WARP_MASK && next_index >= claim_stop) break;
    const int claimed_index = next_index + __popc(idle_lanes & ((1u << lane) - 1));
    next_index += __popc(idle_lanes);
    if (pair_index == NO_PAIR && claimed_index < claim_stop) {
      pair_index = claimed_index;
      const int query_index = query_indices[pair_index];
      const int reference_index = reference_indices[pair_index];
      const double limit = max(query.limits[query_index], reference.limits[reference_index]);
      table.start_pair(settings, query.get_series(query_index), reference.get_series(reference_index), limit);
    }
    __syncwarp();
    const bool is_active = pair_index != NO_PAIR;
    if (is_active && table.advance_phase(settings, scratch)) {
      results[pair_index] = table.get_value(settings);
      pair_index = NO_PAIR;
    }
    step_count += table.count_warp_steps(is_active);
  }
  if (lane == 0) warp_step_counts[warp] = step_count;
}
