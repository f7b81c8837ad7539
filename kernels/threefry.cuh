// Threefry-4x32 and the distributions built on it. src/warpmill/methods/random/cpu.py is the CPU counterpart, and
// documents the counter and the key. "Block" means a Threefry block of four words, unless it is called a CUDA block.
// The host defines Value, DISTRIBUTION_KIND, THREADS_PER_CUDA_BLOCK and BLOCKS_PER_THREAD.
enum { UNIFORM, NORMAL, INTEGERS };
using Uint64 = unsigned long long;

enum {
  WORDS_PER_BLOCK = 4,
  DEFAULT_ROUND_COUNT = 12,
  MAX_ROUND_COUNT = 72,
  ROUNDS_PER_KEY_INJECTION = 4,
  KEY_SCHEDULE_LENGTH = WORDS_PER_BLOCK + 1,
  KEY_SCHEDULE_PARITY = 0x1BD11BDA,
};

struct Block {
  unsigned words[WORDS_PER_BLOCK];
};

// Encrypt the counter in `state` with `key`.
__device__ __forceinline__ Block apply_threefry(Block state, Block key, int round_count) {
  // The rotation distances of the two word pairs, by round modulo 8.
  constexpr int ROTATIONS[8][2] = {{10, 26}, {11, 21}, {13, 27}, {23, 5}, {6, 20}, {17, 11}, {25, 10}, {18, 20}};
  const unsigned key_schedule[] = {key.words[0], key.words[1], key.words[2], key.words[3],
                                   KEY_SCHEDULE_PARITY ^ key.words[0] ^ key.words[1] ^ key.words[2] ^ key.words[3]};
#pragma unroll
  for (int i = 0; i < WORDS_PER_BLOCK; i++) state.words[i] += key_schedule[i];
#pragma unroll
  for (int round = 0; round < MAX_ROUND_COUNT; round++) {
    if (round >= round_count) break;
#pragma unroll
    for (int pair_index = 0; pair_index < 2; pair_index++) {
      // Words 1 and 3 alternate between the pairs, which implements the word permutation without moves.
      unsigned& even_word = state.words[2 * pair_index];
      unsigned& odd_word = state.words[(1 + 2 * pair_index + 2 * round) % WORDS_PER_BLOCK];
      even_word += odd_word;
      odd_word = __funnelshift_l(odd_word, odd_word, ROTATIONS[round % 8][pair_index]) ^ even_word;
    }
    if (round % ROUNDS_PER_KEY_INJECTION == ROUNDS_PER_KEY_INJECTION - 1) {
      const int injection_index = round / ROUNDS_PER_KEY_INJECTION + 1;
#pragma unroll
      for (int i = 0; i < WORDS_PER_BLOCK; i++) {
        const int tweak = i == WORDS_PER_BLOCK - 1 ? injection_index : 0;
        state.words[i] += key_schedule[(injection_index + i) % KEY_SCHEDULE_LENGTH] + tweak;
      }
    }
  }
  return state;
}

extern "C" __global__ void compute_blocks(const Block* counters, const Block* keys, int round_count,
                                          Uint64 block_count, Block* blocks) {
  const Uint64 index = Uint64(blockIdx.x) * blockDim.x + threadIdx.x;
  if (index < block_count) blocks[index] = apply_threefry(counters[index], keys[index], round_count);
}

// The fields of BlockRange and Distribution in src/warpmill/methods/random/draws.py.
struct DrawParameters {
  Uint64 seed, stream, first_block, block_count;
  Uint64 minimum, span;          // For integers. A span of 0 represents 2^64.
  double shift, scale, maximum;  // For floats.
};

struct alignas(16) ValueBlock {
  Value values[WORDS_PER_BLOCK];
};

// Return the four values of the block at `block_index` of the stream.
__device__ __forceinline__ ValueBlock draw_block(const DrawParameters& parameters, Uint64 block_index) {
  constexpr unsigned HIGH_HALF = 0, LOW_HALF = 1;
  const auto generate_words = [&](unsigned half, unsigned attempt) {
    return apply_threefry(
        {unsigned(block_index), unsigned(block_index >> 32), half, 0},
        {unsigned(parameters.seed), unsigned(parameters.seed >> 32), unsigned(parameters.stream), attempt},
        DEFAULT_ROUND_COUNT);
  };
  ValueBlock result;
  if constexpr (DISTRIBUTION_KIND == UNIFORM) {
    // Real equals Value here. The product keeps this branch well-formed when Value is an integer type.
    using Real = decltype(Value() * 1.0f);
    const Block high = generate_words(HIGH_HALF, 0);
    const Block low = sizeof(Value) == 8 ? generate_words(LOW_HALF, 0) : high;
#pragma unroll
    for (int i = 0; i < WORDS_PER_BLOCK; i++) {
      // A 24-bit integer k, reinterpreted as a float, equals k * 2^-149. This avoids a conversion instruction.
      const Real fraction = sizeof(Real) == 4
                                ? Real(__uint_as_float(high.words[i] >> 8) * 0x1p125f)
                                : Real((Uint64(high.words[i]) << 32 | low.words[i]) >> 11) * Real(0x1p-53);
      // The result can round up to the exclusive upper bound, so it is clamped to `maximum`.
      result.values[i] = fmin(fma(fraction, Real(parameters.scale), Real(parameters.shift)), Real(parameters.maximum));
    }
  } else if constexpr (DISTRIBUTION_KIND == NORMAL) {
    constexpr double PI = 3.141592653589793;
    const Block block = generate_words(HIGH_HALF, 0);
#pragma unroll
    for (int i = 0; i < WORDS_PER_BLOCK; i += 2) {
      // This is the Box-Muller transform. Adding 0.5 keeps the argument of the logarithm positive.
      const double radius = sqrt(-2 * log((block.words[i] + 0.5) * 0x1p-32)) * parameters.scale;
      const double angle = block.words[i + 1] * (0x1p-31 * PI);
      result.values[i] = parameters.shift + radius * cos(angle);
      result.values[i + 1] = parameters.shift + radius * sin(angle);
    }
  } else {
    // Use Lemire's multiplication, or a 64-bit remainder if the span exceeds 2^32. Samples below rejection_threshold
    // would bias the result, so they are drawn again with the next attempt's key.
    const bool needs_64_bits = (parameters.span - 1) >> 32;
    Uint64 rejection_threshold = 0;
    if (parameters.span)
      rejection_threshold = (needs_64_bits ? -parameters.span : (1ULL << 32) - parameters.span) % parameters.span;
    constexpr unsigned ALL_WORDS_MASK = (1 << WORDS_PER_BLOCK) - 1;
    for (unsigned attempt = 0, pending_mask = ALL_WORDS_MASK; pending_mask; attempt++) {
      const Block high = generate_words(HIGH_HALF, attempt);
      const Block low = needs_64_bits ? generate_words(LOW_HALF, attempt) : high;
#pragma unroll
      for (int i = 0; i < WORDS_PER_BLOCK; i++) {
        const Uint64 bits = Uint64(high.words[i]) << 32 | low.words[i];
        const Uint64 product = high.words[i] * parameters.span;
        if (pending_mask >> i & 1 && (needs_64_bits ? bits : unsigned(product)) >= rejection_threshold) {
          const Uint64 minimum = parameters.minimum;
          Uint64 increment;
          if (!needs_64_bits)
            increment = product >> 32;
          else
            increment = parameters.span ? bits % parameters.span : bits;
          result.values[i] = minimum + increment;
          pending_mask ^= 1 << i;
        }
      }
    }
  }
  return result;
}

extern "C" __global__ void draw_blocks(DrawParameters parameters, ValueBlock* output) {
  constexpr int BLOCKS_PER_CUDA_BLOCK = THREADS_PER_CUDA_BLOCK * BLOCKS_PER_THREAD;
  const Uint64 start = Uint64(blockIdx.x) * BLOCKS_PER_CUDA_BLOCK;
  const Uint64 first_index = start + threadIdx.x;
  // Only the last CUDA block requires bounds checks, so the others run an unrolled loop.
  if (start + BLOCKS_PER_CUDA_BLOCK <= parameters.block_count)
#pragma unroll
    for (int offset = 0; offset < BLOCKS_PER_CUDA_BLOCK; offset += THREADS_PER_CUDA_BLOCK)
      output[first_index + offset] = draw_block(parameters, parameters.first_block + first_index + offset);
  else
    for (Uint64 index = first_index; index < parameters.block_count; index += THREADS_PER_CUDA_BLOCK)
      output[index] = draw_block(parameters, parameters.first_block + index);
}
