// Trace the path of an aligned read, with one warp for each path and one lane for each diagonal of its band.
// src/warpmill/methods/align/cpu_traceback.py is the CPU counterpart.
#include "warps.cuh"

using Long = long long;

// A row of `paths`, as Kernels.trace_paths in src/warpmill/methods/align/tables.py describes it.
struct Path {
  Long read_offset, n, window_offset, m, main_diagonal, band_width, move_offset, cell_offset, run_offset;
};
struct Scoring {
  Long match, mismatch, gap_open, gap_extend;
};

// The move of a cell is the operation that enters it, plus two flags.
enum {
  CIGAR_MATCH,
  CIGAR_INSERTION,
  CIGAR_DELETION,
  INSERTION_EXTENDED = 4,  // The insertion that enters the cell extends an earlier one.
  DELETION_EXTENDED = 8,   // The deletion that leaves the cell extends the one that enters it.
};
constexpr int OPERATION_MASK = 3;
constexpr int RUN_LENGTH_UNIT = 4;  // A run is encoded as length * RUN_LENGTH_UNIT + operation.
constexpr int AMBIGUOUS_BASE = 4;
constexpr int NEGATIVE_INFINITY = -(1 << 30);

// Return the operation that produces `cell`. Ties prefer a substitution, and then an insertion.
INLINE int select_operation(int cell, int substitution, int insertion) {
  if (cell == substitution) return CIGAR_MATCH;
  return cell == insertion ? CIGAR_INSERTION : CIGAR_DELETION;
}

// Compute the band row by row, and store the move of each cell. `band[k]` stores the best score of diagonal k in x, and
// its best score that ends in an insertion in y.
INLINE void compute_moves(const Scoring& scoring, const Path& path, const unsigned char* __restrict__ read,
                          const unsigned char* __restrict__ window, int2* band, unsigned char* moves) {
  const int lane = threadIdx.x % WARP_SIZE;
  const int main_diagonal = path.main_diagonal;
  const int band_width = path.band_width;
  const int gap_open = scoring.gap_open;
  const int gap_extend = scoring.gap_extend;
  for (int k = lane; k <= band_width; k += WARP_SIZE)
    band[k] = {k == main_diagonal ? 0 : NEGATIVE_INFINITY, NEGATIVE_INFINITY};

  for (int row = 1; row <= int(path.n); row++, moves += band_width) {
    const int base = read[row - 1];
    const int stop_diagonal = min(band_width, int(path.m) + main_diagonal - row + 1);
    for (int first_diagonal = max(main_diagonal - row, 0), carried_deletion = NEGATIVE_INFINITY;
         first_diagonal < stop_diagonal; first_diagonal += WARP_SIZE) {
      const int k = min(first_diagonal + lane, stop_diagonal - 1);
      const int column = row + k - main_diagonal;
      __syncwarp();
      const int2 above = band[k + 1];
      int substitution = NEGATIVE_INFINITY;
      if (column)
        substitution =
            band[k].x + int(base < AMBIGUOUS_BASE && base == window[column - 1] ? scoring.match : scoring.mismatch);
      const int insertion = max(above.y - gap_extend, above.x - gap_open);

      // A bias of gap_extend for each lane makes the deletions a prefix maximum.
      int outgoing_deletion = max(substitution, insertion) - gap_open + lane * gap_extend;
#pragma unroll
      for (int distance = 1; distance < WARP_SIZE; distance *= 2)
        outgoing_deletion = max(outgoing_deletion, __shfl_up_sync(FULL_WARP_MASK, outgoing_deletion, distance));
      outgoing_deletion = max(outgoing_deletion, carried_deletion - gap_extend) - lane * gap_extend;
      const int previous_lane_deletion = __shfl_up_sync(FULL_WARP_MASK, outgoing_deletion, 1);
      const int deletion = lane ? previous_lane_deletion : carried_deletion;
      const int cell = max(substitution, max(insertion, deletion));
      carried_deletion = __shfl_sync(FULL_WARP_MASK, outgoing_deletion, WARP_SIZE - 1);
      __syncwarp();

      if (first_diagonal + lane >= stop_diagonal) continue;
      band[k] = {cell, insertion};
      moves[k] = select_operation(cell, substitution, insertion) +
                 INSERTION_EXTENDED * (insertion == above.y - gap_extend) +
                 DELETION_EXTENDED * (outgoing_deletion == deletion - gap_extend);
    }
  }
  __syncwarp();
}

// Trace `moves` back from the first best cell of the last row, and write the path's runs in reverse order.
INLINE void follow_moves(const Path& path, const int2* band, const unsigned char* moves, int* runs) {
  const int n = path.n;
  const int main_diagonal = path.main_diagonal;
  const int band_width = path.band_width;
  int diagonal = max(main_diagonal - n, 0);
  int run = 0;
  for (int k = diagonal; k < min(band_width, int(path.m) + main_diagonal - n + 1); k++)
    if (band[k].x > band[diagonal].x) diagonal = k;

  for (int row = n, operation = CIGAR_MATCH; row;) {
    const int move = moves[Long(row - 1) * band_width + diagonal];
    if (operation == CIGAR_MATCH || (operation == CIGAR_DELETION && !(move & DELETION_EXTENDED)))
      operation = move & OPERATION_MASK;
    if (run && run % RUN_LENGTH_UNIT != operation) {
      *runs++ = run;
      run = 0;
    }
    run = (run | operation) + RUN_LENGTH_UNIT;
    row -= operation != CIGAR_DELETION;
    diagonal += (operation == CIGAR_INSERTION) - (operation == CIGAR_DELETION);
    if (operation == CIGAR_INSERTION && !(move & INSERTION_EXTENDED)) operation = CIGAR_MATCH;
  }
  *runs = run;
}

extern "C" __global__ void traceback(Scoring scoring, int path_count, const Path* paths,
                                     const unsigned char* read_bases, const unsigned char* region_bases,
                                     unsigned char* moves, int2* cells, int* runs) {
  const int path_index = blockIdx.x * (THREADS_PER_BLOCK / WARP_SIZE) + threadIdx.x / WARP_SIZE;
  if (path_index >= path_count) return;
  const Path path = paths[path_index];
  compute_moves(scoring, path, read_bases + path.read_offset, region_bases + path.window_offset,
                cells + path.cell_offset, moves + path.move_offset);
  if (threadIdx.x % WARP_SIZE == 0)
    follow_moves(path, cells + path.cell_offset, moves + path.move_offset, runs + path.run_offset);
}
