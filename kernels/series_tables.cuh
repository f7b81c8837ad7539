// The table of one thread in series_pairs.cuh, in global mode. The host defines these macros:
//   BAND_WIDTH, BAND_RADIUS  The maximum width and radius of a band that fits the registers, or 0 to use strips.
//   IS_RAGGED                Whether the lengths differ, so that the band of a pair can be narrower than BAND_WIDTH.
//   PHASE_STEPS              The steps in a phase of a band.
//
// Rows and columns are counted from the ends of the series, so the last cell is (-1, -1). A series is padded with the
// largest Real. The cost of the start diagonal thus stays 0 until the first cell of the pair.
//
// A cell is live if its cost is within the limit of its pair. A rounded cost never decreases along a path, so the
// optimal path of a required pair has only live cells, and skipping other cells cannot change its cost.
// src/warpmill/methods/elastic/pruning/tables_cpu.py is the CPU counterpart.

constexpr int SAMPLE_BYTES = FEATURE_COUNT * sizeof(Real);

// The samples of one step. A series ends with a chunk, and at least one chunk of padding is on each side of it.
struct alignas(STEP_ROWS * SAMPLE_BYTES % 16 ? sizeof(Real) : 16) Chunk {
  Real samples[STEP_ROWS][FEATURE_COUNT];
};

struct Series {
  const Chunk* end;
  int length;

  INLINE int get_first_step() const { return -((length + STEP_ROWS - 1) / STEP_ROWS); }

  // Return the chunk of `step`, which is a chunk of padding if `step` is outside the series.
  INLINE const Chunk& get_chunk(int step) const { return end[min(max(step, get_first_step() - 1), 0)]; }
};

// The state that both kinds of table have.
struct PairState {
  Series rows, columns;
  Real cost_limit;  // A cost above which the distance exceeds the limit.
  Real last_cost;   // The cost of the last cell, or infinity if the table was abandoned.

  INLINE void set_limit(const Settings& settings, Real limit) {
    cost_limit = Recurrence::compute_cost_limit(settings, limit, rows.length, columns.length);
  }

  INLINE Value get_value(const Settings& settings) const {
    if (last_cost > cost_limit) return get_infinity();
    return finalize_result(settings, last_cost, rows.length, columns.length, 0);
  }

  template <int COUNT>
  INLINE bool has_live_cell(const Real (&costs)[COUNT]) const {
    Real minimum = costs[0];
#pragma unroll
    for (int k = 1; k < COUNT; k += 2) minimum = select_minimum(minimum, costs[k], costs[min(k + 1, COUNT - 1)]);
    return minimum <= cost_limit;
  }
};

#if BAND_WIDTH
// The band of one row in registers. Slot k of row i is the column i + k - END_SLOT.
struct Table : PairState {
  static constexpr int END_SLOT = BAND_WIDTH - 1 - BAND_RADIUS;
  static constexpr int LEFT_CHUNKS = (END_SLOT + STEP_ROWS - 1) / STEP_ROWS;
  static constexpr int RIGHT_CHUNKS = (BAND_RADIUS + STEP_ROWS - 1) / STEP_ROWS;
  static constexpr int LAST_CHUNK = LEFT_CHUNKS + RIGHT_CHUNKS;

  int step;
  int start_slot;  // The slot of the main diagonal.
  Recurrence recurrence;
  Band slots;  // The slots of this pair's band. The others remain infinite.
  Real costs[BAND_WIDTH];
  Chunk window[LAST_CHUNK + 1];  // The columns from step - LEFT_CHUNKS to step + RIGHT_CHUNKS.

  INLINE int count_warp_steps(bool) const { return PHASE_STEPS; }

  INLINE void start_pair(const Settings& settings, Series query, Series reference, Real limit) {
    const bool is_transposed = IS_RAGGED && query.length > reference.length;
    rows = is_transposed ? reference : query;
    columns = is_transposed ? query : reference;
    set_limit(settings, limit);
    recurrence.start_table(settings, rows.length, columns.length);
    step = rows.get_first_step();
    start_slot = IS_RAGGED ? END_SLOT - (columns.length - rows.length) : END_SLOT;
    slots = Band::compute_for_pair(settings, rows.length, columns.length).shift_diagonals(start_slot);
#pragma unroll
    for (int k = 0; k < BAND_WIDTH; k++) costs[k] = k == start_slot ? 0 : get_infinity();
#pragma unroll
    for (int k = 0; k < LAST_CHUNK; k++) window[k] = columns.get_chunk(step - LEFT_CHUNKS + k);
  }

  INLINE const Real* get_column(int j) const { return window[j / STEP_ROWS].samples[j % STEP_ROWS]; }

  INLINE void advance_step() {
    const Chunk row_chunk = rows.end[step];
    window[LAST_CHUNK] = columns.get_chunk(step + RIGHT_CHUNKS);
    // A cell depends on slot k + 1 of the previous row, so each row is two slots behind that row.
#pragma unroll
    for (int wavefront = 0; wavefront < BAND_WIDTH + 2 * (STEP_ROWS - 1); wavefront++)
#pragma unroll
      for (int i = 0; i < STEP_ROWS; i++) {
        const int k = wavefront - 2 * i;
        if (k < 0 || k >= BAND_WIDTH) continue;
        const int j = LEFT_CHUNKS * STEP_ROWS - END_SLOT + i + k;
        // If every move has the same cell cost, the diagonal can replace a neighbour that is outside the slots.
        const Real outside_cost = Recurrence::ADDS_CELL_COST ? costs[k] : get_infinity();
        const Real cost = recurrence.compute_cost(Cell<const Real*, const Real*>{
            {row_chunk.samples[i], row_chunk.samples[max(i - 1, 0)], i > 0},
            {get_column(j), get_column(max(j - 1, 0)), j > 0},
            {-start_slot, k},
            costs[k],
            k + 1 < BAND_WIDTH ? costs[k + 1] : outside_cost,
            k > 0 ? costs[k - 1] : outside_cost});
        if (!IS_RAGGED || (k <= END_SLOT ? k >= slots.low : k <= slots.high)) costs[k] = cost;
      }
#pragma unroll
    for (int k = 0; k < LAST_CHUNK; k++) window[k] = window[k + 1];
    step++;
  }

  INLINE bool advance_phase(const Settings&, Step<Boundary>*) {
    const int stop_step = min(step + PHASE_STEPS, 0);
#pragma unroll 1
    do advance_step();
    while (step < stop_step);
    last_cost = step == 0 ? costs[END_SLOT] : get_infinity();
    return step == 0 || !has_live_cell(costs);
  }
};
#else
static_assert(COLUMNS_IN_REGISTERS);

// Set `sample` to `features`. Unlike load_features, this lets the compiler merge the loads of a chunk.
template <int STRIDE>
INLINE void assign_sample(Sample<true, STRIDE>& sample, const Real* features) {
#pragma unroll
  for (int feature = 0; feature < FEATURE_COUNT; feature++) sample.values[feature] = features[feature];
}
INLINE void assign_sample(Sample<false, 1>& sample, const Real* features) { sample.values = features; }

// A table of any band, of which a phase computes the live steps of one strip. Its right boundary is in scratch memory.
struct Table : PairState {
  int next_column;
  int live_start, live_stop;  // The range of steps in which the previous strip has live boundaries.
  int step_count;             // The steps of the previous strip.
  Band band;

  INLINE int count_warp_steps(bool is_active) const {
    return reduce_warp(is_active ? step_count : 0, [](int a, int b) { return max(a, b); });
  }

  INLINE void start_pair(const Settings& settings, Series query, Series reference, Real limit) {
    rows = query;
    columns = reference;
    set_limit(settings, limit);
    next_column = -((columns.length + STRIP_COLUMNS - 1) / STRIP_COLUMNS * STRIP_COLUMNS);
    live_start = live_stop = rows.get_first_step();
    band = Band::compute_for_pair(settings, rows.length, columns.length).shift_diagonals(rows.length - columns.length);
  }

  INLINE Step<Row> load_rows(int step) const {
    Step<Row> step_rows;
#pragma unroll
    for (int i = 0; i < STEP_ROWS; i++) assign_sample(step_rows.rows[i], rows.end[step].samples[i]);
    step_rows.rows[0].index = step * STEP_ROWS + rows.length;
    return step_rows;
  }

  INLINE bool advance_phase(const Settings& settings, Step<Boundary>* scratch) {
    const int top_step = rows.get_first_step();
    const bool is_first_strip = next_column <= -columns.length;
    const int band_step = -((STEP_ROWS - 1 - (next_column - band.high)) / STEP_ROWS);
    const int first_step = IS_BANDED && !is_first_strip ? max(band_step, live_start) : live_start;
    const int boundary_stop = live_stop;
    const int stop_step = IS_BANDED ? min(next_column + STRIP_COLUMNS - band.low, 0) / STEP_ROWS : 0;
    scratch -= top_step * WARP_SIZE;

    Strip<STRIP_COLUMNS> strip;
    start_table(strip, settings, rows.length, columns.length);
    strip.first_column = next_column + columns.length;
#pragma unroll
    for (int j = 0; j < STRIP_COLUMNS; j++) {
      const Chunk& chunk = columns.get_chunk(next_column / STEP_ROWS + j / STEP_ROWS);
      assign_sample(strip.columns[j], chunk.samples[j % STEP_ROWS]);
      strip.costs[j] = next_column + j < -columns.length ? 0 : get_infinity();
    }
    strip.corner = is_first_strip ? 0 : get_infinity();
    if (IS_BANDED && first_step > live_start && first_step <= live_stop)
      strip.corner = load_through_l2(scratch + (first_step - 1) * WARP_SIZE).rows[STEP_ROWS - 1];

    auto load_boundaries = [&](int step) {
      Step<Boundary> boundaries;
#pragma unroll
      for (int i = 0; i < STEP_ROWS; i++) boundaries.rows[i] = get_infinity();
      if (step < boundary_stop) boundaries = load_through_l2(scratch + step * WARP_SIZE);
      return boundaries;
    };
    // Each iteration loads the inputs of the next one, to hide the memory latency.
    Step<Boundary> next_boundaries = load_boundaries(first_step);
    Step<Row> next_rows = load_rows(first_step);
#pragma unroll
    for (int i = 0; i < STEP_ROWS; i++)
      if (is_first_strip && top_step * STEP_ROWS + i < -rows.length) next_boundaries.rows[i] = 0;
    live_start = 0;
    int step = first_step;
#pragma unroll 1
    for (; step < stop_step; step++) {
      if (step > boundary_stop && !has_live_cell(strip.costs)) break;
      Step<Boundary> boundaries = next_boundaries;
      const Step<Row> step_rows = next_rows;
      next_boundaries = load_boundaries(step + 1);
      next_rows = load_rows(step + 1);
      const Band step_band = band.shift_diagonals(step * STEP_ROWS - next_column);
      strip.advance_rows<STEP_ROWS, IS_BANDED>(settings, step_rows.rows, boundaries.rows, step_band);
      store_through_l2(scratch + step * WARP_SIZE, boundaries);
      if (has_live_cell(boundaries.rows)) {
        live_start = min(live_start, step);
        live_stop = step + 1;
      }
    }
    next_column += STRIP_COLUMNS;
    step_count = step - first_step;
    last_cost = next_column == 0 && step == 0 ? strip.costs[STRIP_COLUMNS - 1] : get_infinity();
    return next_column == 0 || live_start == 0;
  }
};
#endif
