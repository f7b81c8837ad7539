// The pair-list driver: PAIRS_PER_THREAD pairs of a read and a window per thread. Each lane has different rows and
// columns, and a warp computes tables as large as its largest pair, so the list must be ordered by size.
#include "strip_sweep.cuh"

// The rows of the read table and the window table of src/warpmill/methods/align/.
struct ListedRead {
  long long offset, length, last_start_row, first_end_row;
};
struct ListedWindow {
  long long offset, length, band_slack;
};

// Compute `results[k]` for the read `read_indices[k]` and the window `window_indices[k]`. A warp has
// `scratch_step_count` steps of `scratch`.
extern "C" __global__ void __launch_bounds__(THREADS_PER_BLOCK, BLOCKS_PER_MULTIPROCESSOR)
    listed_pairs(Settings settings, int* work_counter, int pair_count, const int* read_indices,
                 const int* window_indices, const ListedRead* reads, const ListedWindow* windows,
                 const unsigned char* read_symbols, const unsigned char* region_symbols, Step<Boundary>* scratch,
                 int scratch_step_count, Value* results) {
  constexpr int PAIRS_PER_WARP = WARP_SIZE * PAIRS_PER_THREAD;
  const WorkQueue queue{work_counter};
  const int lane = threadIdx.x % WARP_SIZE;
  scratch +=
      (blockIdx.x * THREADS_PER_BLOCK + threadIdx.x) / WARP_SIZE * (long long)scratch_step_count * WARP_SIZE + lane;

  for (int claim_start = queue.claim_work_items(PAIRS_PER_WARP); claim_start < pair_count;
       claim_start = queue.claim_work_items(PAIRS_PER_WARP)) {
    RowElement pairs[PAIRS_PER_THREAD];
    int n = 1;
    int m = 1;
#pragma unroll
    for (int k = 0; k < PAIRS_PER_THREAD; k++) {
      // Lanes past the end of the list recompute the last pair, and discard the result.
      const int pair_index = min(claim_start + lane * PAIRS_PER_THREAD + k, pair_count - 1);
      const ListedRead read = reads[read_indices[pair_index]];
      const ListedWindow window = windows[window_indices[pair_index]];
      pairs[k] = {read_symbols + read.offset, region_symbols + window.offset, int(read.length),
                  int(read.last_start_row),   int(read.first_end_row),        int(window.length)};
      n = max(n, int(read.length));
      m = max(m, int(window.length));
    }

    const auto select_maximum = [](int a, int b) { return max(a, b); };
    StripSweep sweep{pairs, pairs, scratch};
    sweep.n = (reduce_warp(n, select_maximum) + STEP_ROWS - 1) / STEP_ROWS * STEP_ROWS;
    sweep.padded_width = (reduce_warp(m, select_maximum) + COLUMN_ALIGNMENT - 1) / COLUMN_ALIGNMENT * COLUMN_ALIGNMENT;
    sweep.m = sweep.padded_width;
    sweep.compute_remainder_strips<COLUMN_ALIGNMENT>(settings);
    while (sweep.next_column < sweep.padded_width) sweep.compute_strip<STRIP_COLUMNS>(settings);

#pragma unroll
    for (int k = 0; k < PAIRS_PER_THREAD; k++) {
      const long long pair_index = claim_start + lane * PAIRS_PER_THREAD + k;
      if (pair_index < pair_count) results[pair_index] = finalize_result(settings, sweep.accumulator, n, m, k);
    }
  }
}
