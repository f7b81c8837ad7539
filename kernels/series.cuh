// The base of the recurrences over series, which src/warpmill/methods/elastic/recurrence.py specifies. The header of
// a distance includes this file, defines `Recurrence`, and includes elastic.cuh. The host defines Real and
// CHANNEL_COUNT.
#pragma once
#include "common.cuh"

constexpr int FLOAT_INFINITY_BITS = 0x7f800000;

INLINE Real get_infinity() { return __int_as_float(FLOAT_INFINITY_BITS); }

// Non-negative floats have the order of their bit patterns, and Hopper has a three-way integer minimum.
INLINE float select_minimum(float a, float b, float c) {
  return __int_as_float(__vimin3_s32(__float_as_int(a), __float_as_int(b), __float_as_int(c)));
}
INLINE double select_minimum(double a, double b, double c) {
  const double minimum = a < b ? a : b;
  return minimum < c ? minimum : c;
}

// Return the array of parameters that the host has copied to the device.
INLINE const Real* get_parameters(const Settings& settings) { return (const Real*)settings.parameters[0]; }

// The defaults of a recurrence, which adds `compute_cost(cell)` for the Cell of elastic.cuh. A table has n rows and m
// columns.
struct BasicRecurrence {
  static constexpr int FEATURE_COUNT = CHANNEL_COUNT;
  static constexpr bool HAS_PREVIOUS_CHANNELS = false;  // Whether those of the previous sample follow the channels.
  static constexpr bool ADDS_CELL_COST = false;         // Whether every move adds a term of Cell::add_squares.
  static constexpr bool PASSES_PLAIN_NEIGHBORS = true;  // Whether `up` and `left` reach select_move unchanged.

  // Load the parameters.
  INLINE void start_table(const Settings&, int n, int m) {}

  INLINE static bool has_open_start(const Settings&) { return false; }
  INLINE static bool has_open_end(const Settings&) { return false; }
  INLINE static Real compute_distance(const Settings&, Real cost, int n, int m) { return cost; }

  // Return a cost above which the distance exceeds `limit`.
  INLINE static Real compute_cost_limit(const Settings&, Real limit, int n, int m) { return limit; }
};

// The defaults of DTW and its variants, whose distance is the square root of the cost.
struct WarpingRecurrence : BasicRecurrence {
  static constexpr bool ADDS_CELL_COST = true;

  INLINE static Real compute_distance(const Settings&, Real cost, int, int) { return sqrt(cost); }

  INLINE static Real compute_cost_limit(const Settings&, Real limit, int, int) {
    constexpr bool IS_FLOAT = sizeof(Real) == 4;
    constexpr Real SLACK_FACTOR = 1 + 16 * (IS_FLOAT ? 0x1p-23 : 0x1p-52);
    constexpr Real SMALLEST_NORMAL = IS_FLOAT ? 0x1p-126 : 0x1p-1022;
    return limit * fabs(limit) * SLACK_FACTOR + SMALLEST_NORMAL;
  }
};
