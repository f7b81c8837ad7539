// Compute one block of a table per CUDA block, by anti-diagonals, for a recurrence of elastic.cuh.
// src/warpmill/methods/elastic/blocks.py documents the arguments, and blocks_cpu.py is the CPU counterpart.
using Int64 = long long;

// The predecessor of a cell, in the order that breaks ties.
constexpr int MOVE_DIAGONAL = 1, MOVE_UP = 2, MOVE_LEFT = 3;
constexpr int TRACEBACK_FIELD_COUNT = 3;

struct Block {
  Int64 row_sample_offset, column_sample_offset;
  Int64 row_count, column_count;
  Int64 min_diagonal, max_diagonal;
  Int64 top_offset, left_offset, bottom_offset, right_offset;
  Int64 cost_offset;
  Int64 move_offset;  // A negative value disables the traceback.
  Int64 step_offset;
  Int64 corner_diagonal, longer_length;
};

// The features of a sample, which are `stride` elements apart.
struct StridedSample {
  const Real* values;
  Int64 stride;

  INLINE Real operator[](int feature) const { return values[feature * stride]; }
};

// A cell that stores the move that the recurrence selects in `*move`.
struct TracedCell : Cell<StridedSample, StridedSample> {
  unsigned char* move;

  INLINE Real select_move(Real diagonal_cost, Real up_cost, Real left_cost) const {
    return record_move(diagonal_cost, up_cost <= left_cost, up_cost <= left_cost ? up_cost : left_cost);
  }
  INLINE Real select_move(Real diagonal_cost, Real up_cost, Real left_cost, Real penalty) const {
    return record_move(diagonal_cost, up_cost <= left_cost, (up_cost <= left_cost ? up_cost : left_cost) + penalty);
  }
  INLINE Real record_move(Real diagonal_cost, bool prefers_up, Real other_cost) const {
    *move = diagonal_cost <= other_cost ? MOVE_DIAGONAL : prefers_up ? MOVE_UP : MOVE_LEFT;
    return diagonal_cost <= other_cost ? diagonal_cost : other_cost;
  }
};

// `values` has shape (FEATURE_COUNT, sample_count). `all_costs` and `all_moves` are scratch memory.
extern "C" __global__ void compute_blocks(Settings settings, const Block* blocks, const Real* __restrict__ values,
                                          Int64 sample_count, Real* boundaries, Real* all_costs,
                                          unsigned char* all_moves, unsigned char* steps, Int64* tracebacks) {
  const Block block = blocks[blockIdx.x];
  const int row_count = block.row_count;
  const int column_count = block.column_count;
  Recurrence recurrence;
  recurrence.start_table(settings, block.longer_length, block.longer_length);
  // The buffers of the last three anti-diagonals. Anti-diagonal d has the cell (i, d - i) at index i + 1.
  Real* second_previous = all_costs + block.cost_offset;
  Real* previous = second_previous + row_count + 2;
  Real* current = previous + row_count + 2;
  // Anti-diagonals that are column_count apart have no row in common, so they share a row of `moves`.
  unsigned char* moves = all_moves + block.move_offset;
  if (threadIdx.x == 0) {
    second_previous[0] = boundaries[block.top_offset];
    previous[0] = boundaries[block.top_offset + 1];
    previous[1] = boundaries[block.left_offset + 1];
  }
  for (int d = 0; d < row_count + column_count - 1; d++) {
    __syncthreads();
    const int block_start = max(0, d - column_count + 1);
    const int block_stop = min(row_count, d + 1);
    const int band_start = min(max((d - block.max_diagonal + 1) >> 1, Int64(block_start)), Int64(block_stop));
    const int band_stop = min(max(((d - block.min_diagonal) >> 1) + 1, Int64(band_start)), Int64(block_stop));
    // The loop includes one cell on each side of the band, which later anti-diagonals read as infinity.
    for (int i = max(band_start - 1, block_start) + threadIdx.x; i < min(band_stop + 1, block_stop); i += blockDim.x) {
      const bool is_in_band = band_start <= i && i < band_stop;
      const StridedSample row{values + block.row_sample_offset + i, sample_count};
      const StridedSample column{values + block.column_sample_offset + d - i, sample_count};
      const Diagonal diagonal{int(block.corner_diagonal) + d - 2 * i, 0};
      unsigned char move;
      const Real cost = recurrence.compute_cost(
          TracedCell{{{row}, {column}, diagonal, second_previous[i], previous[i], previous[i + 1]}, &move});
      current[i + 1] = is_in_band ? cost : get_infinity();
      if (block.move_offset >= 0) {
        const int ring_index = d < column_count ? d : d % column_count;
        moves[Int64(ring_index) * row_count + i] = move;
      }
      if (is_in_band && i == row_count - 1) boundaries[block.bottom_offset + 1 + d - i] = cost;
      if (is_in_band && d - i == column_count - 1) boundaries[block.right_offset + 1 + i] = cost;
    }
    // The next anti-diagonal reads one cell of the top boundary and one of the left boundary.
    if (threadIdx.x == 0) {
      if (d + 1 < column_count) current[0] = boundaries[block.top_offset + d + 2];
      if (d + 1 < row_count) current[d + 2] = boundaries[block.left_offset + d + 2];
    }
    Real* unused = second_previous;
    second_previous = previous;
    previous = current;
    current = unused;
  }
  __syncthreads();

  // One thread traces `moves` back from the last cell to the boundary of the block.
  if (threadIdx.x || block.move_offset < 0) return;
  int i = row_count - 1;
  int j = column_count - 1;
  int step_count = 0;
  while (i >= 0 && j >= 0) {
    const int move = moves[Int64((i + j) % column_count) * row_count + i];
    steps[block.step_offset + step_count++] = move;
    i -= move != MOVE_LEFT;
    j -= move != MOVE_UP;
  }
  tracebacks[TRACEBACK_FIELD_COUNT * blockIdx.x] = row_count - 1 - i;
  tracebacks[TRACEBACK_FIELD_COUNT * blockIdx.x + 1] = column_count - 1 - j;
  tracebacks[TRACEBACK_FIELD_COUNT * blockIdx.x + 2] = step_count;
}
