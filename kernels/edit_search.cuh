// The inner loops of the edit pruner. `SearchKernels` in methods/nw/edit_pruning/base.py specifies their results.
#include "warps.cuh"

using Word = unsigned long long;

// These four constants must equal those in methods/nw/edit_pruning/.
constexpr int WORD_BITS = 64;
constexpr int MAX_TRANSITION_CUTOFF = 124;
constexpr int MAX_BAND_CUTOFF = 768;
constexpr int ROWS_PER_THREAD = 8;
constexpr int EXTRA_DIAGONAL_COUNT = 3;  // A pair uses at most `cutoff + 1` diagonals, and one sentinel at each end.
constexpr int UNREACHED_ROW = -(1 << 30);
// The bits of a boundary, which are set if the distance decreases, or does not increase, down the edge of a strip.
constexpr int DECREASE_BIT = 1;
constexpr int NON_INCREASE_BIT = 2;

// Return the eight bytes at `address`, which may have any alignment. Up to 15 bytes after `address` are read.
INLINE Word load_word(const unsigned char* address) {
  const int byte_offset = (size_t)address % sizeof(Word);
  const Word* words = (const Word*)(address - byte_offset);
  return __ldg(words) >> 8 * byte_offset | __ldg(words + 1) << 1 << 63 - 8 * byte_offset;
}

// Return the edit distance of `row_codes` and `column_codes` by diagonal transition, or `cutoff + 1` if it is greater.
INLINE int compute_transition_distance(
    const unsigned char* row_codes, int row_count, const unsigned char* column_codes, int column_count, int cutoff) {
  const int final_diagonal = column_count - row_count;
  if (abs(final_diagonal) > cutoff) return cutoff + 1;
  int diagonal_rows[MAX_TRANSITION_CUTOFF + EXTRA_DIAGONAL_COUNT];
  for (int index = 0; index < cutoff + EXTRA_DIAGONAL_COUNT; index++) diagonal_rows[index] = UNREACHED_ROW;
  int* furthest_rows = diagonal_rows + (cutoff - final_diagonal) / 2 + 1;  // Indexed by the diagonal.
  furthest_rows[0] = -1;
  for (int edit_count = 0; edit_count <= cutoff; edit_count++) {
    const int first_diagonal = max(-min(edit_count, row_count), final_diagonal - (cutoff - edit_count));
    const int last_diagonal = min(min(edit_count, column_count), final_diagonal + (cutoff - edit_count));
    int left_row = furthest_rows[first_diagonal - 1];
    for (int diagonal = first_diagonal; diagonal <= last_diagonal; diagonal++) {
      const int previous_row = furthest_rows[diagonal];
      const int last_row = min(row_count, column_count - diagonal);
      int row = max(left_row, max(previous_row, furthest_rows[diagonal + 1]) + 1);
      while (row < last_row) {
        const Word differences = load_word(row_codes + row) ^ load_word(column_codes + row + diagonal);
        if (differences) {
          row += (__ffsll(differences) - 1) / 8;
          break;
        }
        row += sizeof(Word);
      }
      furthest_rows[diagonal] = min(row, last_row);
      left_row = previous_row;
    }
    if (furthest_rows[final_diagonal] == row_count) return edit_count;
  }
  return cutoff + 1;
}

// Return the edit distance of `row_codes` and the record of `profile`, or `cutoff + 1` if it is greater.
// methods/nw/edit_pruning/cpu_bands.py explains the band, and methods/nw/edit_recurrence.py the recurrence.
INLINE int compute_band_distance(
    const unsigned char* row_codes, int row_count, const Word* profile, int code_count, int column_count, int cutoff) {
  if (abs(column_count - row_count) > cutoff) return cutoff + 1;
  if (!column_count) return row_count;
  const int strip_count = (column_count + WORD_BITS - 1) / WORD_BITS;
  const int final_diagonal = strip_count * WORD_BITS - row_count;
  const int min_diagonal = final_diagonal - (cutoff + column_count - row_count) / 2;
  const int max_diagonal = final_diagonal + (cutoff - column_count + row_count) / 2;
  unsigned char boundaries[MAX_BAND_CUTOFF + 2 * WORD_BITS];
  int score = 0;
  int scored_row = 0;
  int stop_row = 0;
  for (int strip = 0; strip < strip_count && score <= cutoff; strip++) {
    const Word* masks = profile + (long long)strip * code_count;
    const int stop_column = (strip + 1) * WORD_BITS;
    const int band_start = stop_column - WORD_BITS - max_diagonal;
    const int left_offset = WORD_BITS - band_start;  // The index in `boundaries` of row 0 of the left edge.
    for (; stop_row < min(stop_column - min_diagonal, row_count); stop_row++) boundaries[stop_row + left_offset] = 0;
    for (; scored_row < stop_column - final_diagonal; scored_row++)
      score += 1 - __popc(boundaries[scored_row + left_offset]);

    Word increases = masks[0];
    Word decreases = 0;
    const auto compute_rows = [&](int start, int stop) {
      for (int block_start = start; block_start < stop; block_start += sizeof(Word)) {
        const Word codes = load_word(row_codes + block_start);
#pragma unroll
        for (int r = 0; r < sizeof(Word); r++) {
          const int row = block_start + r;
          if (row >= stop) break;
          const int left = boundaries[row + left_offset];
          const Word matches = __ldg(masks + (unsigned char)(codes >> 8 * r));
          const Word carries = ((matches & increases) + increases + (left & DECREASE_BIT)) ^ (increases & ~matches);
          const Word diagonal_zeros = matches | decreases | carries;
          const Word non_increases = ~decreases & (diagonal_zeros | increases);
          const Word shifted_non_increases = non_increases << 1 | left / NON_INCREASE_BIT;
          boundaries[row - band_start] =
              (non_increases >> WORD_BITS - 1) * NON_INCREASE_BIT | (increases & diagonal_zeros) >> WORD_BITS - 1;
          increases = carries | ~diagonal_zeros & shifted_non_increases;
          decreases = diagonal_zeros & ~shifted_non_increases;
        }
      }
    };
    compute_rows(max(band_start, 0), scored_row);
    score += __popcll(increases) - __popcll(decreases);
    compute_rows(scored_row, stop_row);
  }
  return min(score, cutoff + 1);
}

// Return the minimum of `compute_distance(codes, length, cutoff)` over the strands of the target record `column`.
template <class ComputeDistance>
INLINE int minimize_over_strands(
    const unsigned char* target_codes, const long long* target_offsets, int column, int target_count, int strand_count,
    int cutoff, ComputeDistance compute_distance) {
  int distance = cutoff + 1;
  for (int strand = 0; strand < strand_count; strand++) {
    const long long* bounds = target_offsets + strand * target_count + column;
    distance = compute_distance(target_codes + bounds[0], bounds[1] - bounds[0], distance - 1);
  }
  return distance;
}

// Compute one pair in each thread.
extern "C" __global__ void __launch_bounds__(THREADS_PER_BLOCK) compute_transitions(
    const unsigned char* source_codes, const long long* source_offsets, const int* rows,
    const unsigned char* target_codes, const long long* target_offsets, const int* columns,
    int target_count, int strand_count, int pair_count, int cutoff, int* distances) {
  const int pair_index = blockIdx.x * THREADS_PER_BLOCK + threadIdx.x;
  if (pair_index >= pair_count) return;
  const long long* bounds = source_offsets + rows[pair_index];
  distances[pair_index] = minimize_over_strands(
      target_codes, target_offsets, columns[pair_index], target_count, strand_count, cutoff,
      [&](const unsigned char* codes, int length, int strand_cutoff) {
        return compute_transition_distance(codes, length, source_codes + bounds[0], bounds[1] - bounds[0], strand_cutoff);
      });
}

// Compute one pair in each thread. The profile is that of the source record, which adjacent threads usually share.
extern "C" __global__ void __launch_bounds__(THREADS_PER_BLOCK) compute_bands(
    const Word* profile, const long long* word_offsets, int code_count, const long long* source_offsets,
    const int* rows, const unsigned char* target_codes, const long long* target_offsets, const int* columns,
    int target_count, int strand_count, int pair_count, int cutoff, int* distances) {
  const int pair_index = blockIdx.x * THREADS_PER_BLOCK + threadIdx.x;
  if (pair_index >= pair_count) return;
  const int row = rows[pair_index];
  const Word* source_profile = profile + word_offsets[row] * code_count;
  const int source_length = source_offsets[row + 1] - source_offsets[row];
  distances[pair_index] = minimize_over_strands(
      target_codes, target_offsets, columns[pair_index], target_count, strand_count, cutoff,
      [&](const unsigned char* codes, int length, int strand_cutoff) {
        return compute_band_distance(codes, length, source_profile, code_count, source_length, strand_cutoff);
      });
}

// Compare one column with ROWS_PER_THREAD rows in each thread. A stride is the strand count of a `words` array.
extern "C" __global__ void __launch_bounds__(THREADS_PER_BLOCK) compare_signatures(
    const Word* source_words, const int* source_sizes, const int* source_lengths, int source_stride,
    const Word* target_words, const int* target_sizes, const int* target_lengths, int target_stride,
    const int* rows, int row_count, int first_column, int column_count, int word_count, int radius, int gram_length,
    bool* mask, int* row_sums) {
  const int first_row_index = blockIdx.x * ROWS_PER_THREAD;
  const int column_index = blockIdx.y * THREADS_PER_BLOCK + threadIdx.x;
  const int column = first_column + min(column_index, column_count - 1);
  int thread_rows[ROWS_PER_THREAD];
  int shared_counts[ROWS_PER_THREAD] = {};
#pragma unroll
  for (int r = 0; r < ROWS_PER_THREAD; r++) thread_rows[r] = rows[min(first_row_index + r, row_count - 1)];
  for (long long word_index = 0; word_index < word_count; word_index++) {
    const Word column_word = target_words[word_index * target_stride + column];
    const Word* row_words = source_words + word_index * source_stride;
#pragma unroll
    for (int r = 0; r < ROWS_PER_THREAD; r++) shared_counts[r] += __popcll(column_word & row_words[thread_rows[r]]);
  }
  const int column_size = target_sizes[column];
  const int column_length = target_lengths[column];
#pragma unroll
  for (int r = 0; r < ROWS_PER_THREAD; r++) {
    const int row_index = first_row_index + r;
    const bool is_in_mask = row_index < row_count && column_index < column_count;
    const int missing_count = max(source_sizes[thread_rows[r]], column_size) - shared_counts[r];
    const bool is_candidate = is_in_mask && missing_count <= (long long)radius * gram_length &&
                              abs(source_lengths[thread_rows[r]] - column_length) <= radius;
    if (is_in_mask) mask[(long long)row_index * column_count + column_index] = is_candidate;
    const unsigned candidate_lanes = __ballot_sync(FULL_WARP_MASK, is_candidate);
    if (candidate_lanes && threadIdx.x % WARP_SIZE == 0) atomicAdd(row_sums + row_index, __popc(candidate_lanes));
  }
}
