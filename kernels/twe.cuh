// The time warp edit distance. src/warpmill/methods/elastic/distances_cpu.py is the CPU counterpart.
#include "series.cuh"

struct Recurrence : BasicRecurrence {
  static constexpr bool HAS_PREVIOUS_CHANNELS = true;
  static constexpr int DELETION_COST = 2 * CHANNEL_COUNT;  // The index of that feature.
  static constexpr int FEATURE_COUNT = DELETION_COST + 1;
  Real doubled_stiffness;

  INLINE void start_table(const Settings& settings, int, int) { doubled_stiffness = __ldg(get_parameters(settings)); }

  template <class Cell>
  INLINE Real compute_cost(const Cell& cell) const {
    const Real time_difference = fabs(Real(cell.position.base) + cell.position.offset);
    const Real matched_cost = cell.diagonal + cell.template compute_distance<true>() + cell.compute_distance();
    const Real diagonal = fma(doubled_stiffness, time_difference, matched_cost);
    return cell.select_move(diagonal, cell.up + cell.row[DELETION_COST], cell.left + cell.column[DELETION_COST]);
  }
};

#include "elastic.cuh"
