// The q-gram bound on identities. A group is WARP_SIZE records that share a word of the index for each q-gram.
// The source also defines SYMBOL_BITS, QGRAM_LENGTH and SEGMENT_COUNT.
#include "identity_bounds.cuh"

constexpr long long QGRAM_COUNT = 1 << QGRAM_LENGTH * SYMBOL_BITS;
constexpr int INVALID_QGRAM = -1;

// Return the q-gram that ends at `position` of `codes`, or INVALID_QGRAM if it is incomplete or ambiguous.
INLINE int encode_qgram(const unsigned char* codes, int position) {
  if (position < QGRAM_LENGTH - 1) return INVALID_QGRAM;
  int qgram = 0;
  int max_code = 0;
#pragma unroll
  for (int offset = 1 - QGRAM_LENGTH; offset <= 0; offset++) {
    int code = codes[position + offset];
    qgram = (qgram << SYMBOL_BITS) + code - 1;
    max_code = max(max_code, code);
  }
  return max_code > ALPHABET_SIZE ? INVALID_QGRAM : qgram;
}

// Transpose the bit matrix whose rows are the `bits` of the lanes, by swapping blocks of halving size.
INLINE unsigned transpose_bits(unsigned bits, int lane) {
#pragma unroll
  for (int size = WARP_SIZE / 2; size > 0; size /= 2) {
    unsigned low_mask = FULL_WARP_MASK / ((1u << size) + 1);
    bool is_high = lane & size;
    unsigned other_bits = __shfl_xor_sync(FULL_WARP_MASK, bits, size);
    unsigned keep_mask = is_high ? ~low_mask : low_mask;
    bits = bits & keep_mask | __funnelshift_l(other_bits, other_bits, is_high ? WARP_SIZE - size : size) & ~keep_mask;
  }
  return bits;
}

// Set the bit of each record of `strand` in the words of its q-grams. A block indexes one record.
extern "C" __global__ void index_qgrams(Strand strand, unsigned* index) {
  int record = blockIdx.x;
  for (int position = threadIdx.x; position < strand.get_length(record); position += blockDim.x) {
    int qgram = encode_qgram(strand.get_codes(record), position);
    if (qgram != INVALID_QGRAM) atomicOr(index + record / WARP_SIZE * QGRAM_COUNT + qgram, 1u << record % WARP_SIZE);
  }
}

// Fill the `row_count` x `column_count` matrix `bounds`, for the records of `scanned` from `first_row` on and those of
// `indexed` from `first_column` on. A warp scans one record for one group.
extern "C" __global__ void __launch_bounds__(THREADS_PER_BLOCK)
    bound_by_qgrams(Strand scanned, int first_row, int row_count, Strand indexed, int first_column, int column_count,
                    const unsigned* index, const int* slacks, float min_overlap, float* bounds) {
  int lane = threadIdx.x % WARP_SIZE;
  int row = blockIdx.x * (THREADS_PER_BLOCK / WARP_SIZE) + threadIdx.x / WARP_SIZE;
  if (row >= row_count) return;
  int column = blockIdx.y * WARP_SIZE + lane;
  int indexed_record = first_column + min(column, column_count - 1);
  const unsigned* words = index + (first_column / WARP_SIZE + blockIdx.y) * QGRAM_COUNT;
  const unsigned char* codes = scanned.get_codes(first_row + row);
  int length = scanned.get_length(first_row + row);
  int max_matches = min(scanned.unambiguous_counts[first_row + row], indexed.unambiguous_counts[indexed_record]);
  PairTerms terms{max_matches, slacks[indexed_record], min_overlap};

  int segment_length = max((length + SEGMENT_COUNT - 1) / SEGMENT_COUNT, QGRAM_LENGTH);
  int checkpoint_counts[MODE == LOCAL_MODE ? SEGMENT_COUNT : 1];  // `absent_count` at the start of each segment.
  int absent_count = 0;
  int next_position = 0;  // The first end of a q-gram that does not overlap the last selected one.
  int window_start = -WARP_SIZE;
  unsigned absence_bits = 0;  // Bit k is set if the lane's record lacks the q-gram that ends at `window_start + k`.
  float bound = 0;
  for (int segment = 0, start = 0; start < length; segment++) {
    int stop = MODE == GLOBAL_MODE ? length : min(start + segment_length, length);
    if constexpr (MODE == OVERLAP_MODE) bound = fmaxf(bound, terms.bound_identity(stop, absent_count));
    if constexpr (MODE == LOCAL_MODE) {
      // A range may start anywhere in its first segment, and one q-gram may cross that segment's end.
      checkpoint_counts[segment] = absent_count;
      for (int first_segment = 0; first_segment <= segment; first_segment++) {
        int error_count = absent_count - checkpoint_counts[min(first_segment + 1, segment)] - 1;
        bound = fmaxf(bound, terms.bound_identity(stop - first_segment * segment_length, error_count));
      }
    }
    while (start < stop) {
      if (start == window_start + WARP_SIZE) {
        window_start = start;
        int qgram = start + lane < length ? encode_qgram(codes, start + lane) : INVALID_QGRAM;
        absence_bits = transpose_bits(qgram == INVALID_QGRAM ? 0 : ~words[qgram], lane);
      }
      start = min(stop, window_start + WARP_SIZE);
      unsigned selectable_bits = absence_bits & FULL_WARP_MASK >> window_start + WARP_SIZE - start;
      // The funnel shift clamps its distance, so it clears all bits if `next_position` is beyond the window.
      while (selectable_bits &= __funnelshift_lc(0, FULL_WARP_MASK, max(next_position - window_start, 0))) {
        next_position = window_start + __ffs(selectable_bits) - 1 + QGRAM_LENGTH;
        absent_count++;
      }
    }
  }
  if constexpr (MODE == GLOBAL_MODE) bound = terms.bound_identity(length, absent_count);
  if (column < column_count) bounds[(long long)row * column_count + column] = bound;
}
