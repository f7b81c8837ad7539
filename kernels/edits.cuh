// The edit distance, by Myers' bit-vector algorithm (J. ACM 46:395, 1999). The host defines CODE_COUNT.
//
// A driver column is a word of 32 symbols. Its feature c is the mask of the symbols with code c, and feature 0 is the
// mask of the symbols that are not padding.
#include "common.cuh"

using RowElement = unsigned char;
using ColumnElement = unsigned;
using Row = int;
// The top bit is set if the distance increases down the boundary column, and the lowest bit if it decreases.
using Boundary = unsigned;
using Accumulator = int;
using Value = int;
constexpr int FEATURE_COUNT = CODE_COUNT;
constexpr bool TRACKS_LAST_COLUMN = false;
constexpr unsigned TOP_BIT = 1u << 31;

INLINE void initialize_block(const Settings&) {}
INLINE Row load_row(const Settings&, const RowElement* row_codes, int i) { return row_codes[i]; }
INLINE Boundary compute_left_boundary(const Settings&, const RowElement*, int) { return TOP_BIT; }
INLINE Accumulator get_identity_value() { return 0; }
INLINE Accumulator combine_results(Accumulator a, Accumulator b) { return a + b; }
INLINE Accumulator compute_last_column_term(const Settings&, Boundary, const RowElement*, int) { return 0; }

// The last row starts at distance n, and `accumulator` is the net change along it.
INLINE Value finalize_result(const Settings&, Accumulator accumulator, int n, int, int) { return n + accumulator; }

// The truth tables of the three operands of lop3. A bitwise expression of them is that expression's truth table.
constexpr int A = 0xf0;
constexpr int B = 0xcc;
constexpr int C = 0xaa;

// Evaluate the bitwise function with TRUTH_TABLE in one instruction.
template <int TRUTH_TABLE>
INLINE unsigned apply_ternary_logic(unsigned a, unsigned b, unsigned c) {
  unsigned result;
  asm("lop3.b32 %0, %1, %2, %3, %4;" : "=r"(result) : "r"(a), "r"(b), "r"(c), "n"(TRUTH_TABLE & 0xff));
  return result;
}

template <int WORD_COUNT>
struct Strip {
  const ColumnElement* column_features;
  // The masks of the positions where the distance increases and decreases along the previous row.
  unsigned increases[WORD_COUNT];
  unsigned decreases[WORD_COUNT];

  INLINE void load_columns(const Settings&, const ColumnElement* features, int) {
    column_features = features;
#pragma unroll
    for (int k = 0; k < WORD_COUNT; k++) {
      increases[k] = column_features[k * FEATURE_COUNT * WARP_SIZE];
      decreases[k] = 0;
    }
  }

  // The carry into a bit of the addition is set where the distance decreases down the previous symbol's column.
  // Using the carries as that mask eliminates a shift, for a total of eight operations per word.
  template <int ROW_COUNT, bool>
  INLINE void advance_rows(const Settings&, const Row* row_codes, Boundary* boundaries, Band) {
#pragma unroll
    for (int r = 0; r < ROW_COUNT; r++) {
      unsigned matches[WORD_COUNT];
      unsigned sums[WORD_COUNT];
      unsigned carry;
      unsigned left_increases = boundaries[r];
#pragma unroll
      for (int k = 0; k < WORD_COUNT; k++)
        matches[k] = __ldg(column_features + row_codes[r] * WARP_SIZE + k * FEATURE_COUNT * WARP_SIZE);

      // Move the lowest bit of the boundary into the carry flag, add all the words, and read the flag back.
      asm volatile("add.cc.u32 %0, %1, %2;" : "=r"(carry) : "r"(left_increases << 31), "r"(TOP_BIT));
#pragma unroll
      for (int k = 0; k < WORD_COUNT; k++)
        asm volatile("addc.cc.u32 %0, %1, %2;" : "=r"(sums[k]) : "r"(matches[k] & increases[k]), "r"(increases[k]));
      asm volatile("addc.u32 %0, 0, 0;" : "=r"(carry));

#pragma unroll
      for (int k = 0; k < WORD_COUNT; k++) {
        const unsigned carries = apply_ternary_logic<A ^ (B & ~C)>(sums[k], increases[k], matches[k]);
        // The mask of the positions where the distance equals that of the diagonal predecessor.
        const unsigned diagonal_zeros = apply_ternary_logic<A | B | C>(matches[k], decreases[k], carries);
        const unsigned vertical_increases =
            apply_ternary_logic<A | ~(B | C)>(decreases[k], diagonal_zeros, increases[k]);
        const unsigned shifted_increases = __funnelshift_l(left_increases, vertical_increases, 1);
        increases[k] = apply_ternary_logic<A | ~(B | C)>(carries, diagonal_zeros, shifted_increases);
        decreases[k] = shifted_increases & diagonal_zeros;
        left_increases = vertical_increases;
      }
      boundaries[r] = left_increases & TOP_BIT | carry;
    }
  }

  INLINE Accumulator reduce_last_row(const Settings&, int, int) const {
    int net_change = 0;
#pragma unroll
    for (int k = 0; k < WORD_COUNT; k++) net_change += __popc(increases[k]) - __popc(decreases[k]);
    return net_change;
  }
};
