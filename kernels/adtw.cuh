// Amerced DTW. src/warpmill/methods/elastic/distances_cpu.py is the CPU counterpart.
#include "series.cuh"

struct Recurrence : WarpingRecurrence {
  Real penalty;

  INLINE void start_table(const Settings& settings, int, int) { penalty = __ldg(get_parameters(settings)); }

  template <class Cell>
  INLINE Real compute_cost(const Cell& cell) const {
    return cell.add_squares(cell.select_move(cell.diagonal, cell.up, cell.left, penalty));
  }
};

#include "elastic.cuh"
