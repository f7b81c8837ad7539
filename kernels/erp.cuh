// The edit distance with real penalty. src/warpmill/methods/elastic/distances_cpu.py is the CPU counterpart.
#include "series.cuh"

struct Recurrence : BasicRecurrence {
  static constexpr int GAP_COST = CHANNEL_COUNT;  // The index of that feature.
  static constexpr int FEATURE_COUNT = GAP_COST + 1;

  template <class Cell>
  INLINE Real compute_cost(const Cell& cell) const {
    const Real diagonal = cell.diagonal + cell.compute_distance();
    return cell.select_move(diagonal, cell.up + cell.row[GAP_COST], cell.left + cell.column[GAP_COST]);
  }
};

#include "elastic.cuh"
