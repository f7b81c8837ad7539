// The longest common subsequence. src/warpmill/methods/elastic/distances_cpu.py is the CPU counterpart.
#include "series.cuh"

struct Recurrence : BasicRecurrence {
  static constexpr Real UNMATCHED_SAMPLE_COST = 0.5;
  Real epsilon;

  INLINE void start_table(const Settings& settings, int, int) { epsilon = __ldg(get_parameters(settings)); }

  template <class Cell>
  INLINE Real compute_cost(const Cell& cell) const {
    const Real pair_cost = cell.compute_distance() > epsilon ? 2 * UNMATCHED_SAMPLE_COST : 0;
    return cell.select_move(cell.diagonal + pair_cost, cell.up, cell.left, UNMATCHED_SAMPLE_COST);
  }

  // The lengths n and m include the leading sample.
  INLINE static Real compute_distance(const Settings&, Real cost, int n, int m) {
    return (cost - abs(n - m) * UNMATCHED_SAMPLE_COST) / (min(n, m) - 1);
  }

  // One more UNMATCHED_SAMPLE_COST allows for rounding.
  INLINE static Real compute_cost_limit(const Settings&, Real limit, int n, int m) {
    return limit * (min(n, m) - 1) + (abs(n - m) + 1) * UNMATCHED_SAMPLE_COST;
  }
};

#include "elastic.cuh"
