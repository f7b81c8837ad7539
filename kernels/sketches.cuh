// Summarise records by their k-mers of lowest hash, and compare the summaries of pairs. The CPU counterpart is
// src/warpmill/methods/nw/similar/cpu_sketches.py.
#pragma once
#include "warps.cuh"

// These constants must equal those in src/warpmill/methods/nw/similar/backend.py.
constexpr int SKETCH_BUCKET_COUNT = 64;
constexpr int POSITION_BITS = 32;
constexpr long long EMPTY_BUCKET = 0x7fffffffffffffffLL;
constexpr int MAX_ANCHOR_DISTANCE = 64;

constexpr unsigned long long HASH_MULTIPLIER = 0x9e3779b97f4a7c15ULL;
constexpr int NO_DIAGONAL = 0x7fffffff;

// Copy each record of `codes` to its offset `starts` in `aligned_codes`, and compute its buckets and maximum score.
// Each thread block processes one record, and `max_scores` must be zero.
extern "C" __global__ void build_sketches(const unsigned char* codes, const long long* offsets, const long long* starts,
                                          const long long* max_symbol_scores, int kmer_length,
                                          unsigned char* aligned_codes, long long* buckets,
                                          unsigned long long* max_scores) {
  __shared__ long long block_buckets[SKETCH_BUCKET_COUNT];
  const unsigned char* record = codes + offsets[blockIdx.x];
  const long long length = offsets[blockIdx.x + 1] - offsets[blockIdx.x];
  if (threadIdx.x < SKETCH_BUCKET_COUNT) block_buckets[threadIdx.x] = EMPTY_BUCKET;
  __syncthreads();
  long long max_score = 0;
  for (long long position = threadIdx.x; position < length; position += blockDim.x) {
    aligned_codes[starts[blockIdx.x] + position] = record[position];
    max_score += max_symbol_scores[record[position]];
    if (position + kmer_length > length) continue;
    unsigned long long hash = 0;
    for (int k = 0; k < kmer_length; k++) hash = (hash + record[position + k]) * HASH_MULTIPLIER;
    hash = (hash ^ hash >> POSITION_BITS) * HASH_MULTIPLIER;
    const long long entry = (hash >> (POSITION_BITS + 1) << POSITION_BITS) + position;
    long long* bucket = block_buckets + (entry >> POSITION_BITS) % SKETCH_BUCKET_COUNT;
    if (entry < *(volatile long long*)bucket) atomicMin(bucket, entry);
  }
  atomicAdd(max_scores + blockIdx.x, max_score);
  __syncthreads();
  if (threadIdx.x < SKETCH_BUCKET_COUNT)
    buckets[(long long)blockIdx.x * SKETCH_BUCKET_COUNT + threadIdx.x] = block_buckets[threadIdx.x];
}

// The two lowest of a series of diagonals.
struct LowestDiagonals {
  int lowest = NO_DIAGONAL, second_lowest = NO_DIAGONAL;

  INLINE void add_diagonal(int diagonal) {
    second_lowest = min(second_lowest, max(lowest, diagonal));
    lowest = min(lowest, diagonal);
  }

  // Return the lowest of `anchor_count` diagonals unless it is an outlier, or 0 if there are none.
  INLINE int select_diagonal(int anchor_count) const {
    if (anchor_count == 0) return 0;
    return anchor_count > 2 && (long long)second_lowest - lowest > MAX_ANCHOR_DISTANCE ? second_lowest : lowest;
  }
};

// Write the three fields of `Anchors`, each with `pair_count` elements, to `anchors`.
extern "C" __global__ void find_anchors(const long long* query_buckets, const long long* reference_buckets,
                                        const long long* query_indices, const long long* reference_indices,
                                        long long pair_count, long long* anchors) {
  const long long pair_index = (long long)blockIdx.x * blockDim.x + threadIdx.x;
  if (pair_index >= pair_count) return;
  query_buckets += query_indices[pair_index] * SKETCH_BUCKET_COUNT;
  reference_buckets += reference_indices[pair_index] * SKETCH_BUCKET_COUNT;
  LowestDiagonals diagonals, negated_diagonals;
  int anchor_count = 0;
  for (int bucket = 0; bucket < SKETCH_BUCKET_COUNT; bucket++) {
    const long long query_entry = query_buckets[bucket], reference_entry = reference_buckets[bucket];
    if ((query_entry ^ reference_entry) >> POSITION_BITS || query_entry == EMPTY_BUCKET) continue;
    diagonals.add_diagonal(reference_entry - query_entry);
    negated_diagonals.add_diagonal(query_entry - reference_entry);
    anchor_count++;
  }
  anchors[pair_index] = anchor_count;
  anchors[pair_count + pair_index] = diagonals.select_diagonal(anchor_count);
  anchors[2 * pair_count + pair_index] = -negated_diagonals.select_diagonal(anchor_count);
}
