// Maximise Gotoh's recurrence in a band of tiles, for a list of pairs. src/warpmill/methods/nw/similar/backend.py
// describes the tiles and the padding. The tiles of an anti-diagonal are independent, and each takes one thread.
//
// The host defines the type Cell and these macros:
//   TILE_SIZE, CODE_COUNT        The side of a tile, and the side of the substitution table.
//   UNREACHABLE_VALUE            A value below that of every path.
//   IS_GLOBAL, IS_LOCAL          The mode. In overlap mode, both are 0.
//   IS_AFFINE, IS_BOUNDING       The properties of `CellScheme`.
//   HAS_UNIFORM_EXTENSION_COST   Whether the last code has the extension cost of the other codes.
//   HAS_BYTE_TABLE               Whether a table row fits in 8 bytes, which replaces a load by a byte permutation.
#pragma once
#include "warps.cuh"

constexpr Cell UNREACHABLE = UNREACHABLE_VALUE;
constexpr int ROWS_PER_GROUP = 4;  // The rows of a tile that are computed together. Their codes are one word.

// Segment t of a pair has the boundary between its tile diagonals t - 1 and t: the cells, the gap values of an affine
// scheme, and the last corner of tile diagonal t. A tile replaces its left input by its bottom row, and its top input
// by its right column. The items of a segment are WARP_SIZE cells apart, and a warp accesses adjacent segments.
constexpr int GAP_OFFSET = TILE_SIZE * WARP_SIZE;
constexpr int CORNER_OFFSET = (IS_AFFINE ? 2 : 1) * TILE_SIZE * WARP_SIZE;
constexpr int SEGMENT_GROUP_CELLS = CORNER_OFFSET + WARP_SIZE;

INLINE Cell* locate_segment(Cell* segments, int segment_index) {
  const int group_index = segment_index / (2 * WARP_SIZE) * 2 + segment_index % 2;
  return segments + (long long)group_index * SEGMENT_GROUP_CELLS + segment_index / 2 % WARP_SIZE;
}

struct Records {
  const unsigned char* codes;
  const long long *starts, *lengths;
};

struct BandList {
  const long long *query_indices, *reference_indices, *lows, *highs, *inner_lows, *inner_highs;
};

struct GapCosts {
  long long extension, last_code_extension, opening;
};

struct alignas(TILE_SIZE) TileCodes {
  unsigned words[TILE_SIZE / 4];

  // Return the codes of tile `tile_index` of `record`. Tile -1 is padding.
  INLINE static TileCodes load_tile(const unsigned char* record, int tile_index) {
    return tile_index < 0 ? TileCodes{} : ((const TileCodes*)record)[tile_index];
  }

  INLINE unsigned get_code(int index) const { return __byte_perm(words[index / 4], 0, 0x4440 + index % 4); }

  // Return the four codes of word `word_index` in 4 bits each, which is the selector of a byte permutation.
  INLINE unsigned pack_selector(int word_index) const {
    return __byte_perm(words[word_index] | words[word_index] >> 4, 0, 0x4420);
  }

  INLINE void drop_first_word() {
#pragma unroll
    for (int i = 1; i < TILE_SIZE / 4; i++) words[i - 1] = words[i];
  }
};

__shared__ Cell cell_table[CODE_COUNT * CODE_COUNT];
__shared__ int2 byte_table[CODE_COUNT];
extern __shared__ Cell shared_segments[];

INLINE Cell select_maximum(Cell a, Cell b) {
  if constexpr (sizeof(Cell) == 4) return max(a, b);
  return a > b ? a : b;
}

INLINE Cell set_flag(Cell value, int flag) {
  if constexpr (IS_BOUNDING) return int(value) | flag;
  return value;
}

// One side of a tile. Its input is in `segment` if `has_neighbor`, and otherwise every cell has `fill_value`.
struct TileSide {
  Cell* segment;
  bool has_neighbor;
  Cell fill_value;
  bool is_inside_band;  // Whether `segment` exists, so that the tile stores an output in it.

  INLINE Cell load_cell(int index) const { return has_neighbor ? segment[index * WARP_SIZE] : fill_value; }

  INLINE Cell load_gap(int index) const {
    return IS_AFFINE && has_neighbor ? segment[GAP_OFFSET + index * WARP_SIZE] : UNREACHABLE;
  }

  INLINE void store_output(int index, Cell cell, Cell gap, int flag) const {
    if (is_inside_band) segment[index * WARP_SIZE] = set_flag(cell, flag);
    if (IS_AFFINE && is_inside_band) segment[GAP_OFFSET + index * WARP_SIZE] = set_flag(gap, flag);
  }
};

// The maximum values of a tile, without flags.
struct TileMaxima {
  Cell all_cells = 0, last_row = UNREACHABLE, last_column = UNREACHABLE;
};

// Compute the tile of `row_codes` and `column_codes`, replace `corner` by its last cell, and set `flag` in its outputs.
INLINE TileMaxima compute_tile(TileCodes row_codes, TileCodes column_codes, const TileSide& left_side,
                               const TileSide& top_side, Cell& corner, const GapCosts& costs, int flag) {
  const Cell extension_cost = costs.extension, opening_cost = costs.opening;
  const auto get_extension_cost = [&](unsigned code) {
    return HAS_UNIFORM_EXTENSION_COST || code != CODE_COUNT - 1 ? extension_cost : Cell(costs.last_code_extension);
  };
  Cell cells[TILE_SIZE], vertical_gaps[TILE_SIZE], column_costs[TILE_SIZE];
  unsigned column_selectors[TILE_SIZE];
#pragma unroll
  for (int j = 0; j < TILE_SIZE; j++) {
    const unsigned code = column_codes.get_code(j);
    cells[j] = top_side.load_cell(j);
    vertical_gaps[j] = top_side.load_gap(j);
    column_costs[j] = get_extension_cost(code);
    column_selectors[j] = HAS_BYTE_TABLE ? column_codes.pack_selector(j / 4) : code * sizeof(Cell);
  }
  TileMaxima maxima;
#pragma unroll 1
  for (int first_row = 0; first_row < TILE_SIZE; first_row += ROWS_PER_GROUP) {
    Cell diagonals[ROWS_PER_GROUP], left_cells[ROWS_PER_GROUP], horizontal_gaps[ROWS_PER_GROUP];
    Cell row_costs[ROWS_PER_GROUP];
    int2 row_bytes[ROWS_PER_GROUP];
    const char* row_scores[ROWS_PER_GROUP];
#pragma unroll
    for (int i = 0; i < ROWS_PER_GROUP; i++) {
      const unsigned code = row_codes.get_code(i);
      row_costs[i] = get_extension_cost(code);
      row_bytes[i] = byte_table[code];
      row_scores[i] = (const char*)(cell_table + code * CODE_COUNT);
      diagonals[i] = corner;
      corner = left_cells[i] = left_side.load_cell(first_row + i);
      horizontal_gaps[i] = left_side.load_gap(first_row + i);
    }
    // The cells are visited by anti-diagonals, whose cells are independent.
#pragma unroll
    for (int anti_diagonal = 0; anti_diagonal < TILE_SIZE + ROWS_PER_GROUP - 1; anti_diagonal++)
#pragma unroll
      for (int i = 0; i < ROWS_PER_GROUP; i++) {
        const int j = anti_diagonal - i;
        if (j < 0 || j >= TILE_SIZE) continue;
        Cell cell;
        if constexpr (HAS_BYTE_TABLE) {
          // One permutation serves four columns. The dot product extracts and adds a score in another pipeline.
          const int scores = __byte_perm(row_bytes[i].x, row_bytes[i].y, column_selectors[j]);
          cell = __dp4a(scores, 1 << j % 4 * 8, int(diagonals[i]));
        } else {
          cell = diagonals[i] + *(const Cell*)(row_scores[i] + column_selectors[j]);
        }
        diagonals[i] = cells[j];
        if (IS_LOCAL) cell = select_maximum(cell, 0);
        if (HAS_UNIFORM_EXTENSION_COST && !IS_AFFINE) {
          cell = select_maximum(select_maximum(cells[j], left_cells[i]) - extension_cost, cell);
        } else {
          const Cell vertical = (IS_AFFINE ? vertical_gaps[j] : cells[j]) - row_costs[i];
          const Cell horizontal = (IS_AFFINE ? horizontal_gaps[i] : left_cells[i]) - column_costs[j];
          cell = select_maximum(select_maximum(cell, vertical), horizontal);
          vertical_gaps[j] = select_maximum(cell - opening_cost, vertical);
          horizontal_gaps[i] = select_maximum(cell - opening_cost, horizontal);
        }
        cells[j] = left_cells[i] = cell;
        if (IS_LOCAL) maxima.all_cells = select_maximum(maxima.all_cells, cell);
      }
#pragma unroll
    for (int i = 0; i < ROWS_PER_GROUP; i++) {
      top_side.store_output(first_row + i, left_cells[i], horizontal_gaps[i], flag);
      maxima.last_column = select_maximum(maxima.last_column, left_cells[i]);
    }
    row_codes.drop_first_word();
  }
#pragma unroll
  for (int j = 0; j < TILE_SIZE; j++) {
    left_side.store_output(j, cells[j], vertical_gaps[j], flag);
    maxima.last_row = select_maximum(maxima.last_row, cells[j]);
  }
  corner = set_flag(cells[TILE_SIZE - 1], flag);
  return maxima;
}

// Sweep the pairs `order[block_offsets[b]:block_offsets[b + 1]]` in thread block b, and raise their `results`.
//
// The pairs of a block divide its threads and its `segment_count` segments equally. The segments are in shared memory,
// or in `scratch` if that is not null.
extern "C" __global__ void __launch_bounds__(THREADS_PER_BLOCK)
    sweep_bands(Records query, Records reference, BandList bands, GapCosts costs, const long long* table,
                const long long* order, const long long* block_offsets, int segment_count, Cell* scratch,
                long long* results) {
  for (int index = threadIdx.x; index < CODE_COUNT * CODE_COUNT; index += THREADS_PER_BLOCK) {
    cell_table[index] = table[index];
    if (HAS_BYTE_TABLE) ((signed char*)&byte_table[index / CODE_COUNT])[index % CODE_COUNT] = table[index];
  }
  Cell* segments = shared_segments;
  if (scratch) segments = scratch + (long long)blockIdx.x * (segment_count / WARP_SIZE) * SEGMENT_GROUP_CELLS;

  const int block_pair_count = block_offsets[blockIdx.x + 1] - block_offsets[blockIdx.x];
  const int group_size = THREADS_PER_BLOCK / block_pair_count;
  const int group_index = threadIdx.x / group_size;
  const int first_segment = group_index * (segment_count / 2 / block_pair_count * 2);
  const long long pair_index = order[block_offsets[blockIdx.x] + min(group_index, block_pair_count - 1)];
  const long long query_index = bands.query_indices[pair_index], reference_index = bands.reference_indices[pair_index];
  const unsigned char* row_record = query.codes + query.starts[query_index];
  const unsigned char* column_record = reference.codes + reference.starts[reference_index];
  const int n = query.lengths[query_index], m = reference.lengths[reference_index];
  const int last_row = (n + TILE_SIZE - 1) / TILE_SIZE - 1, last_column = (m + TILE_SIZE - 1) / TILE_SIZE - 1;
  const int low = bands.lows[pair_index], high = bands.highs[pair_index];
  const int inner_low = bands.inner_lows[pair_index], inner_high = bands.inner_highs[pair_index];

  // Tile (r, c) belongs to step r + c. Every pair starts with the parity of `low`, which avoids bank conflicts.
  int step = max(max(low, -high), 0) - 2;
  step -= (step - low) & 1;
  int last_step = min(last_row + last_column, min(2 * last_row + high, 2 * last_column - low));
  if (group_index >= block_pair_count) last_step = step - 1;
  const Cell start_value = IS_GLOBAL ? UNREACHABLE : 0;
  Cell result = UNREACHABLE;
  for (; __syncthreads_or(step <= last_step); step++) {
    if (step > last_step) continue;
    const int first_column = max(max((step + low + 1) >> 1, step - last_row), -1);
    const int stop_column = min(min((step + high) >> 1, step + 1), last_column) + 1;
    for (int c = first_column + threadIdx.x % group_size; c < stop_column; c += group_size) {
      const int r = step - c, tile_diagonal = c - r;
      const int segment_index = first_segment + tile_diagonal - low;
      const TileSide left_side{locate_segment(segments, segment_index), c >= 0 && tile_diagonal > low,
                               c < 0 ? start_value : UNREACHABLE, tile_diagonal > low};
      const TileSide top_side{locate_segment(segments, segment_index + 1), r >= 0 && tile_diagonal < high,
                              r < 0 ? start_value : UNREACHABLE, tile_diagonal < high};
      Cell corner = min(r, c) >= 0 ? left_side.segment[CORNER_OFFSET] : tile_diagonal ? start_value : 0;
      const int flag = tile_diagonal < inner_low || tile_diagonal > inner_high;
      const TileCodes row_codes = TileCodes::load_tile(row_record, r);
      const TileCodes column_codes = TileCodes::load_tile(column_record, c);
      const TileMaxima maxima = compute_tile(row_codes, column_codes, left_side, top_side, corner, costs, flag);
      left_side.segment[CORNER_OFFSET] = corner;
      if (IS_LOCAL) {
        result = select_maximum(result, set_flag(maxima.all_cells, flag));
      } else if (!IS_GLOBAL) {
        if (r == last_row) result = select_maximum(result, set_flag(maxima.last_row, flag));
        if (c == last_column) result = select_maximum(result, set_flag(maxima.last_column, flag));
      } else if (r == last_row && c == last_column) {
        const int corner_distance = m - n - tile_diagonal * TILE_SIZE;
        const Cell* segment = corner_distance < 0 ? left_side.segment : top_side.segment;
        result = corner_distance ? segment[(TILE_SIZE - 1 - abs(corner_distance)) * WARP_SIZE] : corner;
      }
    }
  }
  if (result > UNREACHABLE) atomicMax(results + pair_index, (long long)result);
}
