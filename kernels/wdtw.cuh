// Weighted DTW. src/warpmill/methods/elastic/distances_cpu.py is the CPU counterpart.
#include "series.cuh"

struct Recurrence : WarpingRecurrence {
  const Real (*weights)[2];  // Element k starts with the weight of |i - j| = k.
  unsigned longer_length;

  INLINE void start_table(const Settings& settings, int n, int m) {
    const Real* table = get_parameters(settings);
    longer_length = max(n, m);
    weights = (const Real(*)[2])(table + 1 + (unsigned(__ldg(table)) - longer_length));
  }

  template <class Cell>
  INLINE Real compute_cost(const Cell& cell) const {
    const unsigned offset = min(__sad(cell.position.base, -cell.position.offset, 0), longer_length);
    const Real weight = __ldg(weights[offset]);
    return fma(cell.compute_squared_distance(), weight, cell.select_move(cell.diagonal, cell.up, cell.left));
  }
};

#include "elastic.cuh"
