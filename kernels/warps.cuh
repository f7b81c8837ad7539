// Primitives that move values of any type between the lanes of a warp and through global memory.
#pragma once

#define INLINE __device__ __forceinline__

// WARP_SIZE and THREADS_PER_BLOCK must equal the constants in src/warpmill/drivers/gpu/runtime.py.
constexpr int WARP_SIZE = 32;
constexpr int THREADS_PER_BLOCK = 128;
constexpr unsigned FULL_WARP_MASK = 0xffffffffu;

// Return `value` with each of its words replaced by `transform(word, word_index)`.
template <class Word, class T, class Transform>
INLINE T map_words(T value, Transform transform) {
  Word words[sizeof(T) / sizeof(Word)];
  memcpy(words, &value, sizeof(T));
#pragma unroll
  for (int i = 0; i < sizeof(T) / sizeof(Word); i++) words[i] = transform(words[i], i);
  memcpy(&value, words, sizeof(T));
  return value;
}

// The widest word that one memory instruction can transfer at the given alignment.
template <bool IS_16_BYTE_ALIGNED>
struct TransferWord {
  using Type = int;
};
template <>
struct TransferWord<true> {
  using Type = int4;
};

// Load `*source`, bypassing L1. Boundaries would evict the records from L1, and other multiprocessors read them.
template <class T>
INLINE T load_through_l2(const T* source) {
  using Word = typename TransferWord<alignof(T) == 16>::Type;
  return map_words<Word>(T{}, [&](Word, int word_index) { return __ldcg((const Word*)source + word_index); });
}

// Store `value` in `*destination`, bypassing L1.
template <class T>
INLINE void store_through_l2(T* destination, T value) {
  using Word = typename TransferWord<alignof(T) == 16>::Type;
  map_words<Word>(value, [&](Word word, int word_index) {
    __stcg((Word*)destination + word_index, word);
    return word;
  });
}

// Return the `value` of the lane `source_lane`. Every lane of the warp must make the call.
template <class T>
INLINE T shuffle_from_lane(T value, int source_lane) {
  return map_words<int>(value, [&](int word, int) { return __shfl_sync(FULL_WARP_MASK, word, source_lane); });
}

// Reduce the `value` of all lanes with `combine_values`, and return the result to every lane.
template <class T, class Combine>
INLINE T reduce_warp(T value, Combine combine_values) {
#pragma unroll
  for (int lane_bit = 1; lane_bit < WARP_SIZE; lane_bit *= 2)
    value = combine_values(value, shuffle_from_lane(value, (threadIdx.x ^ lane_bit) % WARP_SIZE));
  return shuffle_from_lane(value, 0);
}
