// The move-split-merge distance. src/warpmill/methods/elastic/distances_cpu.py is the CPU counterpart.
#include "series.cuh"

static_assert(CHANNEL_COUNT == 1, "the host adds the distances of the channels");

enum { VALUE, RISE, FALL };  // The indices of the features.

// Return the excess of `sample`, which is `direction * difference` above the other series' sample. The terms of
// `sample` serve several cells, and the bit patterns of floats are clamped in one instruction.
template <class Side>
INLINE Real compute_excess(const Side& sample, Real difference, int direction) {
  const Real step = sample[RISE] + sample[FALL];
  const Real signed_step = direction > 0 ? sample[RISE] - sample[FALL] : sample[FALL] - sample[RISE];
  const Real excess = difference * copysign(Real(1), signed_step);
  if constexpr (sizeof(Real) == 4)
    return __int_as_float(__vimin_s32_relu(__float_as_int(excess), __float_as_int(step)));
  return excess > step ? step : excess > 0 ? excess : 0;
}

struct Recurrence : BasicRecurrence {
  static constexpr int FEATURE_COUNT = 3;
  static constexpr bool PASSES_PLAIN_NEIGHBORS = false;
  Real split_cost;

  INLINE void start_table(const Settings& settings, int, int) { split_cost = __ldg(get_parameters(settings)); }

  template <class Cell>
  INLINE Real compute_cost(const Cell& cell) const {
    const Real difference = cell.row[VALUE] - cell.column[VALUE];
    const Real up = cell.up + compute_excess(cell.row, difference, 1);
    const Real left = cell.left + compute_excess(cell.column, difference, -1);
    return cell.select_move(cell.diagonal + fabs(difference), up, left, split_cost);
  }
};

#include "elastic.cuh"
