// Dynamic time warping. src/warpmill/methods/elastic/dtw_cpu.py is the CPU counterpart.
#include "series.cuh"

enum { OPEN_START, OPEN_END, NORMALIZE_RMS, NORMALIZE_LENGTH };  // Indices of the flags in Settings::parameters.

struct Recurrence : WarpingRecurrence {
  template <class Cell>
  INLINE Real compute_cost(const Cell& cell) const {
    return cell.add_squares(cell.select_move(cell.diagonal, cell.up, cell.left));
  }

  INLINE static bool has_open_start(const Settings& settings) { return settings.parameters[OPEN_START]; }
  INLINE static bool has_open_end(const Settings& settings) { return settings.parameters[OPEN_END]; }

  INLINE static Real compute_distance(const Settings& settings, Real cost, int n, int m) {
    const bool is_open = has_open_start(settings) || has_open_end(settings);
    const Real length = is_open ? n : max(n, m);
    if (is_open && m < n) return get_infinity();  // The host uses the transposed table for this pair.
    if (settings.parameters[NORMALIZE_RMS]) return sqrt(cost / length);
    return settings.parameters[NORMALIZE_LENGTH] ? sqrt(cost) / length : sqrt(cost);
  }

  INLINE static Real compute_cost_limit(const Settings& settings, Real limit, int n, int m) {
    const Real length = max(n, m);
    if (settings.parameters[NORMALIZE_LENGTH]) limit *= length;
    if (settings.parameters[NORMALIZE_RMS]) limit *= sqrt(length);
    return WarpingRecurrence::compute_cost_limit(settings, limit, n, m);
  }
};

#include "elastic.cuh"
