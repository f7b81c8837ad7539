// Subsequence search. A table has a row for each sample of the query, and a column for each sample of the recording.
// src/warpmill/methods/subsequences/strips_cpu.py and the modules that use it are the CPU counterparts.
//
// The host defines Real (the type of costs), StoredSample, CHANNEL_COUNT, STRIP_COLUMNS, STEP_ROWS, IS_BANDED and
// MIN_VARIANCE. The samples of a recording are in (channel, time) order, and those of a query in (time, channel) order.
#include "common.cuh"

constexpr int MAX_UNROLLED_CHANNELS = 16;
constexpr int CHANNEL_UNROLL_FACTOR = CHANNEL_COUNT <= MAX_UNROLLED_CHANNELS ? CHANNEL_COUNT : 1;
constexpr unsigned long long CHECKSUM_MULTIPLIER = 0x2545f4914f6cdd1d;

INLINE Real get_infinity() { return __int_as_float(0x7f800000); }
INLINE long long get_bits(float cost) { return __float_as_int(cost); }
INLINE long long get_bits(double cost) { return __double_as_longlong(cost); }
INLINE double compute_minimum(double a, double b, double c) { return fmin(fmin(a, b), c); }
INLINE float compute_minimum(float a, float b, float c) {
  return __int_as_float(__vimin3_s32(__float_as_int(a), __float_as_int(b), __float_as_int(c)));
}

// STRIP_COLUMNS columns of a table, in registers.
struct Strip {
  Real samples[STRIP_COLUMNS][CHANNEL_COUNT];
  Real costs[STRIP_COLUMNS];  // The last computed row.
  Real corner;                // The cell of that row that is left of the strip.

  // Compute the ROW_COUNT rows of `query_rows`. `boundaries` is the column left of the strip on entry, and its last
  // column on return. With IS_MASKED, the cells outside `band` are infinite.
  template <int ROW_COUNT, bool IS_MASKED>
  INLINE void advance_rows(const Real* __restrict__ query_rows, Real* boundaries, Band band = {}) {
    Real diagonals[ROW_COUNT];
#pragma unroll
    for (int i = 0; i < ROW_COUNT; i++) diagonals[i] = i ? boundaries[i - 1] : corner;
    corner = boundaries[ROW_COUNT - 1];
    visit_wavefront<ROW_COUNT, STRIP_COLUMNS>([&](int i, int j) {
      Real cost = compute_minimum(diagonals[i], costs[j], boundaries[i]);
#pragma unroll(CHANNEL_UNROLL_FACTOR)
      for (int channel = 0; channel < CHANNEL_COUNT; channel++) {
        const Real difference = samples[j][channel] - __ldg(query_rows + i * CHANNEL_COUNT + channel);
        cost = fma(difference, difference, cost);
      }
      diagonals[i] = costs[j];
      costs[j] = boundaries[i] = !IS_MASKED || (band.low <= j - i && j - i <= band.high) ? cost : get_infinity();
    });
  }

  INLINE Real find_minimum() const {
    Real minimum = costs[0];
#pragma unroll
    for (int j = 1; j < STRIP_COLUMNS; j += 2)
      minimum = compute_minimum(minimum, costs[j], costs[min(j + 1, STRIP_COLUMNS - 1)]);
    return minimum;
  }
};

// Advance `state`, a column of `length` rows that are `stride` elements apart, across `strip`, with an open start.
INLINE void sweep_open_strip(Strip& strip, const Real* query, int length, Real* state, long long stride) {
  strip.corner = 0;
#pragma unroll
  for (int j = 0; j < STRIP_COLUMNS; j++) strip.costs[j] = 0;
  int row = 0;
#pragma unroll 1
  for (; row < length % STEP_ROWS; row++)
    strip.advance_rows<1, false>(query + row * CHANNEL_COUNT, state + row * stride);
  // Each step loads the boundaries of the next one, to hide the memory latency.
  Real next_boundaries[STEP_ROWS];
#pragma unroll
  for (int i = 0; i < STEP_ROWS; i++) next_boundaries[i] = state[min(row + i, length - 1) * stride];
#pragma unroll 1
  for (; row < length; row += STEP_ROWS) {
    Real boundaries[STEP_ROWS];
    Real* step_state = state + row * stride;
#pragma unroll
    for (int i = 0; i < STEP_ROWS; i++) {
      boundaries[i] = next_boundaries[i];
      if (row + STEP_ROWS < length) next_boundaries[i] = step_state[(STEP_ROWS + i) * stride];
    }
    strip.advance_rows<STEP_ROWS, false>(query + row * CHANNEL_COUNT, boundaries);
#pragma unroll
    for (int i = 0; i < STEP_ROWS; i++) step_state[i * stride] = boundaries[i];
  }
}

// Advance each of the `lane_count` lanes of each query by up to `run_length` blocks, as open_ended.py describes.
// `next_blocks` has the next block of each lane, or `block_count` if the lane has finished.
extern "C" __global__ void __launch_bounds__(THREADS_PER_BLOCK)
    advance_lanes(const Real* __restrict__ queries, const long long* __restrict__ query_offsets, int query_count,
                  const StoredSample* __restrict__ samples, int block_count, int block_length, int lane_count,
                  int run_length, int* next_blocks, Real* states, Real* minima, unsigned long long* checksums,
                  Real* final_states) {
  const int thread_index = blockIdx.x * THREADS_PER_BLOCK + threadIdx.x;
  const int query_index = thread_index / lane_count;
  if (query_index >= query_count) return;
  const long long first_row = query_offsets[query_index];
  const int length = query_offsets[query_index + 1] - first_row;
  const long long stride = lane_count;
  const long long channel_stride = (long long)block_count * block_length;
  Real* state = states + first_row * stride + thread_index % lane_count;
  int block = next_blocks[thread_index];
  for (int step = 0; step < run_length && block < block_count; step++) {
    Real minimum = get_infinity();
    for (int column = block * block_length; column < (block + 1) * block_length; column += STRIP_COLUMNS) {
      Strip strip;
#pragma unroll
      for (int j = 0; j < STRIP_COLUMNS; j++)
#pragma unroll(CHANNEL_UNROLL_FACTOR)
        for (int channel = 0; channel < CHANNEL_COUNT; channel++)
          strip.samples[j][channel] = samples[channel * channel_stride + column + j];
      sweep_open_strip(strip, queries + first_row * CHANNEL_COUNT, length, state, stride);
      minimum = fmin(minimum, strip.find_minimum());
    }
    unsigned long long checksum = 0;
#pragma unroll 8
    for (int row = 0; row < length; row++) {
      checksum = (checksum + get_bits(state[row * stride])) * CHECKSUM_MULTIPLIER;
      checksum ^= checksum >> 32;
    }
    if (block == block_count - 1)
      for (int row = 0; row < length; row++) final_states[first_row + row] = state[row * stride];
    const long long block_index = (long long)query_index * block_count + block;
    block = checksums[block_index] == checksum ? block_count : block + 1;
    minima[block_index] = minimum;
    checksums[block_index] = checksum;
  }
  next_blocks[thread_index] = block;
}

// The fields of BoundedQuery in fixed_length.py. `values` is followed by STEP_ROWS rows of infinity.
struct Query {
  const Real *values, *lower_envelope, *upper_envelope;
  const int* term_order;
  long long length, radius, is_normalized;

  // Return the lower bound of the cost that the element `index` adds, if its value in the stretch is `sample`.
  INLINE Real compute_term(int index, Real sample) const {
    const Real excess = sample - fmin(fmax(sample, __ldg(lower_envelope + index)), __ldg(upper_envelope + index));
    return excess * excess;
  }
};

// A stretch of a recording with the query's length, and the parameters that normalise it.
struct Stretch {
  const StoredSample* samples;
  long long channel_stride;
  double origins[CHANNEL_COUNT], means[CHANNEL_COUNT], scales[CHANNEL_COUNT];

  INLINE void compute_moments(const Query& query) {
#pragma unroll(CHANNEL_UNROLL_FACTOR)
    for (int channel = 0; channel < CHANNEL_COUNT; channel++) {
      const StoredSample* values = samples + channel * channel_stride;
      const double origin = query.is_normalized ? values[0] : 0;
      const int term_count = query.is_normalized ? query.length : 0;
      double sum = 0, square_sum = 0;
#pragma unroll 8
      for (int j = 0; j < term_count; j++) {
        const double deviation = values[j] - origin;
        sum += deviation;
        square_sum += deviation * deviation;
      }
      origins[channel] = origin;
      means[channel] = sum / query.length;
      const double variance = square_sum / query.length - means[channel] * means[channel];
      scales[channel] = !query.is_normalized ? 1 : variance > MIN_VARIANCE ? 1 / sqrt(variance) : 0;
    }
  }

  INLINE Real load_sample(int column, int channel) const {
    return (__ldg(samples + channel * channel_stride + column) - origins[channel] - means[channel]) * scales[channel];
  }
};

// Return the cost of `stretch`, computing only the rows in which some lane of the warp has a live cell. A cell is live
// if its cost is at most `allowance` plus the terms of the lower bound up to its column.
INLINE Real compute_table(const Query& query, const Stretch& stretch, Real allowance, Real* state) {
  const int length = query.length;
  int live_start = 0, live_stop = 0;
  for (int column = -((STRIP_COLUMNS - length % STRIP_COLUMNS) % STRIP_COLUMNS); column < length;
       column += STRIP_COLUMNS) {
    Strip strip;
    strip.corner = column == 0 ? 0 : get_infinity();
#pragma unroll
    for (int j = 0; j < STRIP_COLUMNS; j++) {
      strip.costs[j] = column + j == -1 ? 0 : get_infinity();
#pragma unroll(CHANNEL_UNROLL_FACTOR)
      for (int channel = 0; channel < CHANNEL_COUNT; channel++) {
        const Real sample = column + j < 0 ? get_infinity() : stretch.load_sample(column + j, channel);
        strip.samples[j][channel] = sample;
        if (column + j >= 0) allowance += query.compute_term((column + j) * CHANNEL_COUNT + channel, sample);
      }
    }
    const int boundary_stop = live_stop;
    int row = live_start;
    live_start = length;
#pragma unroll 1
    for (; row < length; row += STEP_ROWS) {
      if (row > boundary_stop && !__any_sync(FULL_WARP_MASK, strip.find_minimum() <= allowance)) break;
      Real boundaries[STEP_ROWS];
#pragma unroll
      for (int i = 0; i < STEP_ROWS; i++)
        boundaries[i] = row < boundary_stop ? state[(row + i) * WARP_SIZE] : get_infinity();
      const Band band = Band{-int(query.radius), int(query.radius)}.shift_diagonals(row - column);
      strip.advance_rows<STEP_ROWS, IS_BANDED>(query.values + row * CHANNEL_COUNT, boundaries, band);
      bool is_live = false;
#pragma unroll
      for (int i = 0; i < STEP_ROWS; i++) {
        state[(row + i) * WARP_SIZE] = boundaries[i];
        is_live |= boundaries[i] <= allowance;
      }
      if (__any_sync(FULL_WARP_MASK, is_live)) {
        live_start = min(live_start, row);
        live_stop = row + STEP_ROWS;
      }
    }
    if (live_start == length) return get_infinity();
  }
  return live_stop >= length ? state[(length - 1) * WARP_SIZE] : get_infinity();
}

// Compute the `costs` of the WARP_SIZE stretches from each of `group_starts`. A stretch whose cost exceeds `limit` may
// get any larger value, or NaN. `scratch` has `query.length + STEP_ROWS` rows for each warp.
extern "C" __global__ void __launch_bounds__(THREADS_PER_BLOCK)
    compute_stretches(Query query, const StoredSample* samples, long long channel_stride, const int* group_starts,
                      int group_count, Real limit, int* work_counter, Real* scratch, Real* costs) {
  const int lane = threadIdx.x % WARP_SIZE;
  const int warp = (blockIdx.x * THREADS_PER_BLOCK + threadIdx.x) / WARP_SIZE;
  const WorkQueue queue{work_counter};
  Real* state = scratch + warp * (query.length + STEP_ROWS) * WARP_SIZE + lane;
  for (int group = queue.claim_work_items(1); group < group_count; group = queue.claim_work_items(1)) {
    Stretch stretch{samples + group_starts[group] + lane, channel_stride};
    stretch.compute_moments(query);
    Real bound = 0;
    bool has_candidate = true;
    for (int term = 0; term < query.length * CHANNEL_COUNT && has_candidate; term++) {
      const int index = __ldg(query.term_order + term);
      bound += query.compute_term(index, stretch.load_sample(index / CHANNEL_COUNT, index % CHANNEL_COUNT));
      has_candidate = __any_sync(FULL_WARP_MASK, bound <= limit);
    }
    const Real cost = has_candidate ? compute_table(query, stretch, limit - bound, state) : get_infinity();
    costs[group * WARP_SIZE + lane] = cost;
  }
}
