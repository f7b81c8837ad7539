// Compute the live cells of alignment tables, and trace their paths. A warp takes one table at a time, and a lane one
// column of each block of a row. src/warpmill/methods/nw/hits/backend.py describes the method and the structs.
#include "warps.cuh"

using Key = long long;

constexpr Key MISSED_KEY = -(1ll << 62);
constexpr Key OVERFLOW_KEY = MISSED_KEY - 1;
constexpr int OPERATION_BITS = 2;
constexpr int FROM_DIAGONAL = 0, FROM_ABOVE = 1, FROM_LEFT = 2, PATH_START = 3;

struct Settings {
  long long is_global, is_local, code_count, unambiguous_count, opening_cost, gap_extend, score_unit, column_radix;
};
struct Arrays {
  const Key *table, *extension_costs, *max_scores;
  const unsigned char *query_codes, *reference_codes;
  int* runs;
};
// The rows, columns and blocks of moves are those that the scratch memory has for one warp.
struct Sizes {
  long long table_count, warp_count, row_count, column_count, block_count;
};
struct Table {
  long long query_offset, query_length, reference_offset, reference_length;
  long long slack, min_score, low_diagonal, high_diagonal, run_offset;
};
struct Path {
  long long key, start_row, start_column, end_row, end_column, match_count, mismatch_count, gap_count, run_count;
};

// The moves of a block, with one bit per lane. A path starts at a cell that is both `from_above` and `from_left`.
// The gap bits are set if a gap that leaves the cell continues one that enters it.
struct alignas(16) Moves {
  unsigned from_above, from_left, vertical_gap, horizontal_gap;
};

// The memory of a warp. A lane accesses only its own columns of the first four arrays.
struct Scratch {
  Key* cells;
  Key* gaps;                // The keys of the vertical gaps that leave `cells`.
  Key* column_costs;        // The sum of the extension costs up to each column.
  Key* column_bounds;       // The sum of the maximum scores after each column, as a key.
  long long* move_offsets;  // For each row, the index in `moves` that its block 0 would have.
  Moves* moves;
};

struct Pair {
  const unsigned char *rows, *columns;
  int last_row, last_column;
};

struct EndCell {
  Key key;
  int row, column;
};

INLINE int get_lane() { return threadIdx.x % WARP_SIZE; }
INLINE Key add_keys(Key a, Key b) { return a + b; }

// Return the inclusive prefix sum of `value` over the lanes.
INLINE Key scan_sums(Key value) {
#pragma unroll
  for (int distance = 1; distance < WARP_SIZE; distance *= 2) {
    Key other = __shfl_up_sync(FULL_WARP_MASK, value, distance);
    if (get_lane() >= distance) value += other;
  }
  return value;
}

// Return the inclusive prefix maximum of `value` over the lanes. A lane without a source receives its own value.
INLINE Key scan_maximums(Key value) {
#pragma unroll
  for (int distance = 1; distance < WARP_SIZE; distance *= 2)
    value = max(value, __shfl_up_sync(FULL_WARP_MASK, value, distance));
  return value;
}

// Return the sum of `values` over the `length` `codes`.
INLINE Key sum_values(const Key* values, const unsigned char* codes, int length) {
  Key total = 0;
  for (int index = get_lane(); index < length; index += WARP_SIZE) total += values[codes[index]];
  return reduce_warp(total, add_keys);
}

// Store the column sums of `pair` in `scratch`. `score_bound` is the sum of the maximum scores of all its columns.
INLINE void load_columns(Settings settings, Arrays arrays, Scratch scratch, Pair pair, Key score_bound) {
  Key cost = 0;
  for (int column = get_lane(); column - get_lane() <= pair.last_column; column += WARP_SIZE) {
    int code = column > 0 && column <= pair.last_column ? pair.columns[column - 1] : 0;
    cost += scan_sums(arrays.extension_costs[code]);
    score_bound -= scan_sums(arrays.max_scores[code]);
    scratch.column_costs[column] = cost;
    scratch.column_bounds[column] = score_bound * settings.score_unit;
    cost = shuffle_from_lane(cost, WARP_SIZE - 1);
    score_bound = shuffle_from_lane(score_bound, WARP_SIZE - 1);
  }
}

// Return the first cell by row and column with the highest key among the `cell` of all lanes.
INLINE EndCell reduce_cells(EndCell cell) {
  return reduce_warp(cell, [](EndCell a, EndCell b) {
    bool is_first = a.row != b.row ? a.row < b.row : a.column < b.column;
    return (a.key != b.key ? a.key > b.key : is_first) ? a : b;
  });
}

// Store the moves of `pair` in `scratch`, which has `max_block_count` blocks, and return the end cell for `table`.
INLINE EndCell compute_rows(Settings settings, Arrays arrays, Scratch scratch, Pair pair, Table table,
                            long long max_block_count) {
  const int lane = get_lane();
  const bool is_overlap = !settings.is_global && !settings.is_local;
  const Key column_bound = sum_values(arrays.max_scores, pair.columns, pair.last_column);
  load_columns(settings, arrays, scratch, pair, column_bound);
  Key row_bound = sum_values(arrays.max_scores, pair.rows, pair.last_row);
  const Key gap_cost = settings.is_global * settings.gap_extend;
  const Key max_score = min(row_bound, column_bound) - gap_cost * abs(pair.last_column - pair.last_row);
  const Key target_score = max(max_score - table.slack, table.min_score);
  const Key target_key = target_score * settings.score_unit - settings.column_radix + 1;
  const Key gap_key = gap_cost * settings.score_unit;
  const int block_count = pair.last_column / WARP_SIZE + 1;
  // In overlap mode, `best` is in the last column, and `last_row_best` in the last row.
  EndCell best = {MISSED_KEY, 0, 0}, last_row_best = best;
  int first_block = 0, stop_block = 0;
  long long move_count = 0;
  for (int row = 0; row <= pair.last_row; row++) {
    if (move_count + block_count > max_block_count) return {OVERFLOW_KEY, 0, 0};
    const int row_code = row ? pair.rows[row - 1] : 0;
    const Key* substitution_keys = arrays.table + row_code * settings.code_count;
    const Key row_cost = arrays.extension_costs[row_code];
    row_bound -= arrays.max_scores[row_code];
    const Key row_bound_key = row_bound * settings.score_unit;
    const int end_column = pair.last_column - pair.last_row + row;
    const bool can_start_anywhere = settings.is_local || (is_overlap && !row);
    const int start_column_count = can_start_anywhere ? pair.last_column + 1 : is_overlap || !row;
    const int min_column = row ? row + int(table.low_diagonal) : 0;
    const int max_column = min(max(row + int(table.high_diagonal), 0), pair.last_column);
    if (lane == 0) scratch.move_offsets[row] = move_count - first_block;
    Key diagonal_carry = MISSED_KEY, prefix_carry = MISSED_KEY;
    int first_live_block = -1, next_stop_block = row ? 0 : 1;
    for (int block = first_block; block < min(block_count, max(stop_block, next_stop_block)); block++) {
      const int column = block * WARP_SIZE + lane;
      const bool is_in_table = column <= pair.last_column;
      const int code = column > 0 && is_in_table ? pair.columns[column - 1] : 0;
      const Key column_cost = scratch.column_costs[column];
      const Key upper = block < stop_block ? scratch.cells[column] : MISSED_KEY;
      const Key vertical = (block < stop_block && settings.opening_cost ? scratch.gaps[column] : upper) - row_cost;
      const Key rotated_upper = shuffle_from_lane(upper, (lane + WARP_SIZE - 1) % WARP_SIZE);
      const Key diagonal = lane ? rotated_upper : diagonal_carry;
      diagonal_carry = rotated_upper;
      const Key substitution = diagonal + substitution_keys[code] + arrays.extension_costs[code];
      Key entry = max(substitution, vertical);
      if (column < start_column_count) entry = max(entry, column_cost);
      const Key maximum = max(scan_maximums(entry), prefix_carry);
      prefix_carry = shuffle_from_lane(maximum, WARP_SIZE - 1);
      const Key cell = max(entry, maximum - settings.opening_cost);
      const Key opened_gap = cell - settings.opening_cost;
      const Key key = cell - column_cost;
      scratch.cells[column] = cell;
      if (settings.opening_cost) scratch.gaps[column] = max(vertical, opened_gap);

      const bool is_start = column < start_column_count && key <= 0;
      const Moves moves = {
          __ballot_sync(FULL_WARP_MASK, is_start || (cell > substitution && cell == vertical)),
          __ballot_sync(FULL_WARP_MASK, is_start || (cell > substitution && cell > vertical)),
          __ballot_sync(FULL_WARP_MASK, vertical > opened_gap),
          __ballot_sync(FULL_WARP_MASK, maximum > entry),
      };
      if (lane == 0) scratch.moves[move_count] = moves;
      move_count++;

      if (key >= target_key && is_in_table) {
        const bool is_last_column = column == pair.last_column, is_last_row = row == pair.last_row;
        const bool is_end = settings.is_local || (is_last_column && (is_overlap || is_last_row));
        if (is_end && key > best.key) best = {key, row, column};
        if (is_overlap && is_last_row && key > last_row_best.key) last_row_best = {key, row, column};
      }
      const Key bound = min(row_bound_key, scratch.column_bounds[column]) - gap_key * abs(column - end_column);
      const bool is_in_band = column >= min_column && column <= max_column;
      const unsigned live_lanes = __ballot_sync(FULL_WARP_MASK, is_in_band && key + bound >= target_key);
      if (live_lanes) {
        if (first_live_block < 0) first_live_block = block;
        next_stop_block = block + 1 + (live_lanes >> (WARP_SIZE - 1));
      }
    }
    if (first_live_block < 0) break;
    first_block = first_live_block;
    stop_block = next_stop_block;
  }
  best = reduce_cells(best);
  last_row_best = reduce_cells(last_row_best);
  // The last row wins a tie with the last column, unless that has its best key in the last row.
  const bool is_tie_in_earlier_row = last_row_best.key == best.key && best.row < pair.last_row;
  return last_row_best.key > best.key || is_tie_in_earlier_row ? last_row_best : best;
}

// Follow the moves of `pair` in `scratch` from `end`, store the `runs`, and return the path.
INLINE Path trace_path(Settings settings, Scratch scratch, Pair pair, EndCell end, int* runs) {
  const int lane = get_lane();
  int row = end.row, column = end.column, source = PATH_START, run_length = 0;
  int match_count = 0, mismatch_count = 0, gap_count = 0, run_count = 0;
  while (true) {
    // Each lane reads one of the next cells on the diagonal. Beyond the diagonal steps of the path, a cell may not have
    // been computed, so the index is only kept within the stored moves.
    const int lane_row = max(row - lane, 0), lane_column = max(column - lane, 0);
    const long long last_index = scratch.move_offsets[row] + column / WARP_SIZE;
    const long long index = scratch.move_offsets[lane_row] + lane_column / WARP_SIZE;
    const Moves moves = scratch.moves[min(max(index, 0ll), last_index)];
    const int bit = lane_column % WARP_SIZE;
    int lane_source = (moves.from_above >> bit & 1) * FROM_ABOVE + (moves.from_left >> bit & 1) * FROM_LEFT;
    const unsigned gap_bits = source == FROM_ABOVE ? moves.vertical_gap : moves.horizontal_gap;
    if (lane == 0 && (source == FROM_ABOVE || source == FROM_LEFT) && (gap_bits >> bit & 1)) lane_source = source;
    const int next_source = shuffle_from_lane(lane_source, 0);
    if (next_source != source) {
      if (run_length && lane == 0) runs[run_count - 1] = run_length << OPERATION_BITS | source;
      run_count += next_source != PATH_START;
      run_length = 0;
    }
    source = next_source;
    if (source == PATH_START) break;
    if (source == FROM_DIAGONAL) {
      const unsigned other_lanes = __ballot_sync(FULL_WARP_MASK, lane_source != FROM_DIAGONAL);
      const int step_count = other_lanes ? __ffs(other_lanes) - 1 : WARP_SIZE;
      if (lane < step_count) {
        const int row_code = pair.rows[lane_row - 1], column_code = pair.columns[lane_column - 1];
        const bool is_counted = max(row_code, column_code) <= settings.unambiguous_count;
        match_count += is_counted && row_code == column_code;
        mismatch_count += is_counted && row_code != column_code;
      }
      row -= step_count;
      column -= step_count;
      run_length += step_count;
    } else {
      gap_count += (source == FROM_ABOVE ? pair.rows[--row] : pair.columns[--column]) <= settings.unambiguous_count;
      run_length++;
    }
  }
  const Key total_matches = reduce_warp<Key>(match_count, add_keys);
  const Key total_mismatches = reduce_warp<Key>(mismatch_count, add_keys);
  return {end.key, row, column, end.row, end.column, total_matches, total_mismatches, gap_count, run_count};
}

extern "C" __global__ void __launch_bounds__(THREADS_PER_BLOCK, 8)
    trace_tables(Settings settings, Arrays arrays, Sizes sizes, Key* states, Moves* moves, const Table* tables,
                 Path* paths, int* next_table_index) {
  const long long warp = (blockIdx.x * THREADS_PER_BLOCK + threadIdx.x) / WARP_SIZE;
  if (warp >= sizes.warp_count) return;
  const long long stride = sizes.column_count;
  Key* state = states + warp * (4 * stride + sizes.row_count);
  moves += warp * sizes.block_count;
  const Scratch scratch = {state, state + stride, state + 2 * stride, state + 3 * stride, state + 4 * stride, moves};
  while (true) {
    const int index = shuffle_from_lane(get_lane() ? 0 : atomicAdd(next_table_index, 1), 0);
    if (index >= sizes.table_count) return;
    const Table table = tables[index];
    const Pair pair = {arrays.query_codes + table.query_offset, arrays.reference_codes + table.reference_offset,
                       int(table.query_length), int(table.reference_length)};
    const EndCell end = compute_rows(settings, arrays, scratch, pair, table, sizes.block_count);
    __syncwarp();
    Path path = {end.key};
    if (end.key > MISSED_KEY) path = trace_path(settings, scratch, pair, end, arrays.runs + table.run_offset);
    if (get_lane() == 0) paths[index] = path;
    __syncwarp();
  }
}
