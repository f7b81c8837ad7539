// The embedding search for subgraph patterns: depth-first over a match plan, with conflict-directed backjumping.
// In src/warpmill/methods/patterns/, cpu.py explains the algorithm, and search_batch.py and graph_index.py the data.
//
// A warp claims work items from a global counter. Each is 32 slots, one per lane. The cost of a slot varies widely, so
// a lane aborts its slot after MAX_LANE_ITERATIONS, and the whole warp then repeats that slot cooperatively.
//
// The host defines MEASURE, MAX_STEPS, which bounds the step count of a plan, and REVERSE_MASK, as in graph_index.py.
#include "warps.cuh"

enum { MNI, GRAPHS, COUNT };  // The values of MEASURE.
using Int64 = long long;

// Graphs in a collection usually have low degrees, so their cooperative search occupies few lanes, and starts later.
constexpr int MAX_LANE_ITERATIONS = MEASURE == GRAPHS ? 16384 : 128;
constexpr Int64 UNFINISHED = -1;  // The result of a slot that exceeded MAX_LANE_ITERATIONS.
constexpr int NO_DEGREE = 0x7fffffff;  // Greater than every degree.
constexpr Int64 NO_WORK_INDEX = 1LL << 62;  // Greater than every work index.
constexpr int HIGHEST_BIT = 63;
// The cancel flag is in host memory, which is slow to read, so it is polled at these intervals.
constexpr int ITERATIONS_PER_CANCEL_CHECK = 4096;
constexpr int CLAIMS_PER_CANCEL_CHECK = 8;

// The fields of these three structs are the columns of the arrays in search_batch.py.
struct SearchHeader {
  int candidate, step_count, first_leaf_step, remaining_slot_count;
};
struct PlanStep {
  int rank_start, rank_stop, min_degree, twin_step, domain_offset, back_edge_stop, pattern_vertex;
};
struct BackEdge {
  int step, label;
};

// Return the first index in [low, high) at which the sorted `keys` are at least `key`, or `high` if there is none.
template <class T>
INLINE int find_lower_bound(const T* keys, int low, int high, T key) {
  while (low < high) {
    const int middle = unsigned(low + high) / 2;
    if (__ldg(keys + middle) < key) low = middle + 1;
    else high = middle;
  }
  return low;
}

// The data graph. Vertices are identified by rank. gpu.py packs the fields in this order.
struct GraphIndex {
  const Int64* edge_keys;
  const int* edge_offsets;
  const Int64* vertex_keys;
  const int* graph_classes;
  Int64 edge_label_count, vertex_count, graph_count;

  INLINE int get_degree(int vertex) const { return __ldg(edge_offsets + vertex + 1) - __ldg(edge_offsets + vertex); }

  // Return the index of the sentinel that terminates edge_keys.
  INLINE int get_sentinel_index() const { return __ldg(edge_offsets + vertex_count); }

  // Return the key of an edge with `edge_label` from `vertex` to rank 0.
  INLINE Int64 compute_base_key(int vertex, int edge_label) const {
    return (vertex * edge_label_count + edge_label) * vertex_count;
  }

  // Return the index of the first key that is at least `edge_key`, searching the adjacency list of `vertex`.
  INLINE int find_edge_key(int vertex, Int64 edge_key) const {
    return find_lower_bound(edge_keys, __ldg(edge_offsets + vertex), __ldg(edge_offsets + vertex + 1), edge_key);
  }

  INLINE bool has_edge(int u, int edge_label, int v) const {
    const Int64 edge_key = compute_base_key(u, edge_label) + v;
    return __ldg(edge_keys + find_edge_key(u, edge_key)) == edge_key;
  }
};

// The searches to run, and their outputs. gpu.py packs the fields in this order.
struct SearchBatch {
  SearchHeader* headers;
  const PlanStep* steps;
  const BackEdge* back_edges;
  const Int64* work_offsets;
  unsigned* domains;
  unsigned long long* embedding_counts;  // By (candidate, class), for COUNT.
  volatile int* pruned_flags;            // By candidate: its support is known to be below min_support.
  unsigned long long* next_work_index;
  const volatile int* cancel_flag;
  Int64 search_count, pattern_edge_count, class_count, min_support;
  Int64 claim_size;  // The number of work items that a warp claims at once.
};

// The current plan and the search stack of one lane.
struct Search {
  const GraphIndex& index;
  const SearchBatch& batch;
  const PlanStep* steps;
  const BackEdge* back_edges;
  int step_count, first_leaf_step;
  int iteration_budget;  // In a cooperative search it is negative, and sets the polling interval of the cancel flag.
  int image[MAX_STEPS];
  int cursor[MAX_STEPS];      // The index in edge_keys of the next image to try.
  int pivot_edge[MAX_STEPS];  // The back edge to the image whose neighbours are tried.
  Int64 base_key[MAX_STEPS];  // Subtracting this from an edge key of the pivot gives the rank of the neighbour.
  Int64 conflict_set[MAX_STEPS];

  // Select the pivot of `step` and initialise its stack entry. Return the lowest rank that its image can have.
  INLINE int begin_step(int step) {
    int pivot_degree = NO_DEGREE;
    int selected_edge = 0;
    int min_rank = steps[step].rank_start;
    Int64 conflicts = 0;
    for (int edge = steps[step - 1].back_edge_stop; edge < steps[step].back_edge_stop; edge++) {
      conflicts |= 1LL << back_edges[edge].step;
      const int degree = index.get_degree(image[back_edges[edge].step]);
      if (degree < pivot_degree) {
        selected_edge = edge;
        pivot_degree = degree;
      }
    }
    const int twin_step = steps[step].twin_step;
    if (twin_step >= 0) {
      min_rank = image[twin_step] + 1;
      conflicts |= 1LL << twin_step;
    }
    const int pivot = image[back_edges[selected_edge].step];
    base_key[step] = index.compute_base_key(pivot, back_edges[selected_edge].label);
    cursor[step] = index.find_edge_key(pivot, base_key[step] + min_rank);
    pivot_edge[step] = selected_edge;
    conflict_set[step] = conflicts;
    return min_rank;
  }

  // Return whether `vertex` is a feasible image for `step`. An earlier step with that image enters the conflict set.
  INLINE bool is_feasible(int step, int vertex) {
    const int slot = vertex - steps[step].rank_start;
    // Other warps clear bits of the domains, so the load bypasses L1.
    if (MEASURE == MNI &&
        !((__ldcg(batch.domains + steps[step].domain_offset + slot / WARP_SIZE) >> (slot % WARP_SIZE)) & 1))
      return false;
    if (index.get_degree(vertex) < steps[step].min_degree) return false;
    for (int earlier_step = 0; earlier_step < step; earlier_step++) {
      if (image[earlier_step] == vertex) {
        conflict_set[step] |= 1LL << earlier_step;
        return false;
      }
    }
    for (int edge = steps[step - 1].back_edge_stop; edge < steps[step].back_edge_stop; edge++)
      if (edge != pivot_edge[step] &&
          !index.has_edge(vertex, back_edges[edge].label ^ REVERSE_MASK, image[back_edges[edge].step]))
        return false;
    return true;
  }

  // Return the number of ways to assign the steps from first_leaf_step on. A run of k twin leaves, whose pivot has n
  // unused neighbours of the required type, contributes the factor C(n, k).
  INLINE Int64 count_leaf_assignments() {
    Int64 assignment_count = 1;
    for (int step = first_leaf_step, available_count = 0, assigned_count = 0; step < step_count;
         step++, assigned_count++) {
      if (step == first_leaf_step || steps[step].twin_step != step - 1) {
        const int min_rank = begin_step(step);
        const int rank_stop = steps[step].rank_stop;
        const BackEdge edge = back_edges[pivot_edge[step]];
        const int pivot = image[edge.step];
        if (__ldg(index.edge_keys + cursor[step]) >= base_key[step] + rank_stop) return 0;
        const int cursor_stop = find_lower_bound(index.edge_keys, cursor[step] + 1,
                                                 __ldg(index.edge_offsets + pivot + 1), base_key[step] + rank_stop);
        available_count = cursor_stop - cursor[step];
        assigned_count = 0;
        for (int earlier_step = 0; earlier_step < first_leaf_step; earlier_step++) {
          const int vertex = image[earlier_step];
          if (min_rank <= vertex && vertex < rank_stop && vertex != pivot)
            available_count -= index.has_edge(pivot, edge.label, vertex);
        }
      }
      if (available_count == assigned_count) return 0;
      // C(n, k + 1) = C(n, k) * (n - k) / (k + 1). The slow division is skipped where the divisor is 1.
      assignment_count = assigned_count ? assignment_count * (available_count - assigned_count) / (assigned_count + 1)
                                        : assignment_count * available_count;
    }
    return assignment_count;
  }

  // Return the number of embeddings that map step 0 to the rank `root`, at most 1 unless MEASURE is COUNT, or
  // UNFINISHED. With `is_cooperative`, each lane tries every 32nd image of step 1, and stops once `match_flag` is set.
  INLINE Int64 search_from_root(int root, bool is_cooperative, volatile int* match_flag) {
    if (index.get_degree(root) < steps[0].min_degree) return 0;
    image[0] = root;
    Int64 embedding_count = 0;
    for (int step = 0;;) {
      // All steps up to `step` have an image.
      if (step + 1 < first_leaf_step) {
        step++;
        begin_step(step);
        if (is_cooperative && step == 1)
          cursor[1] = min(cursor[1] + int(threadIdx.x % WARP_SIZE), index.get_sentinel_index());
      } else if (MEASURE != COUNT) {
        return 1;
      } else {
        // After a solution, no step may be skipped, so the conflict set contains all earlier steps.
        conflict_set[step] = (1LL << step) - 1;
        embedding_count += count_leaf_assignments();
      }
      // Advance `step` to its next feasible image.
      while (step) {
        iteration_budget--;
        if (iteration_budget < 0) {
          if (!is_cooperative) return UNFINISHED;
          if (*match_flag) return embedding_count;
          if (iteration_budget % ITERATIONS_PER_CANCEL_CHECK == 0) {
            iteration_budget = 0;
            if (*batch.cancel_flag) return embedding_count;
          }
        }
        const Int64 edge_key = __ldg(index.edge_keys + cursor[step]);
        if (edge_key < base_key[step] + steps[step].rank_stop) {
          cursor[step] = is_cooperative && step == 1 ? min(cursor[step] + WARP_SIZE, index.get_sentinel_index())
                                                     : cursor[step] + 1;
          image[step] = edge_key - base_key[step];
          if (is_feasible(step, image[step])) break;
        } else {
          // When a step has no images left, backjump to the deepest step in conflict_set[step].
          const Int64 conflicts = conflict_set[step];
          step = HIGHEST_BIT - __clzll(conflicts);
          conflict_set[step] |= conflicts ^ (1LL << step);
        }
      }
      if (!step) return embedding_count;
    }
  }

  // Return the result of search_from_root for `slot`. For GRAPHS, try each vertex of that graph with the root's label.
  INLINE Int64 search_slot(int slot, bool is_cooperative, volatile int* match_flag) {
    iteration_budget = is_cooperative ? 0 : MAX_LANE_ITERATIONS;
    conflict_set[0] = 0;
    int root = steps[0].rank_start + slot;
    if (MEASURE != GRAPHS) return search_from_root(root, is_cooperative, match_flag);
    const Int64 vertex_key = index.vertex_keys[steps[0].rank_start] / index.graph_count * index.graph_count + slot;
    Int64 result = 0;
    root = find_lower_bound(index.vertex_keys, steps[0].rank_start, steps[0].rank_stop, vertex_key);
    while (!result && index.vertex_keys[root] == vertex_key)
      result = search_from_root(root++, is_cooperative, match_flag);
    return result;
  }
};

extern "C" __global__ void __launch_bounds__(THREADS_PER_BLOCK)
    search_embeddings(const __grid_constant__ GraphIndex index, const __grid_constant__ SearchBatch batch) {
  __shared__ int match_flags[THREADS_PER_BLOCK / WARP_SIZE];
  int* match_flag = match_flags + threadIdx.x / WARP_SIZE;
  const int lane = threadIdx.x % WARP_SIZE;
  Search search{index, batch};
  for (int claim = 0;; claim++) {
    Int64 work_start = 0;
    if (lane == 0) {
      const bool is_cancelled = claim % CLAIMS_PER_CANCEL_CHECK == CLAIMS_PER_CANCEL_CHECK - 1 && *batch.cancel_flag;
      work_start = is_cancelled ? NO_WORK_INDEX : atomicAdd(batch.next_work_index, batch.claim_size);
    }
    work_start = __shfl_sync(FULL_WARP_MASK, work_start, 0);
    const Int64 work_stop = min(work_start + batch.claim_size, batch.work_offsets[batch.search_count]);
    if (work_start >= work_stop) return;
    int search_index = find_lower_bound(batch.work_offsets, 0, int(batch.search_count), work_start + 1) - 1;
    for (Int64 work_index = work_start; work_index < work_stop; work_index++) {
      search_index += work_index == batch.work_offsets[search_index + 1];
      SearchHeader& header = batch.headers[search_index];
      // The flag can change between the loads of two lanes, so a warp vote prevents divergence.
      if (MEASURE != COUNT && __any_sync(FULL_WARP_MASK, batch.pruned_flags[header.candidate])) continue;
      search.steps = batch.steps + search_index * (batch.pattern_edge_count + 1);
      search.back_edges = batch.back_edges + search_index * batch.pattern_edge_count;
      search.step_count = header.step_count;
      search.first_leaf_step = header.first_leaf_step;

      // Search one slot per lane.
      const PlanStep& root_step = search.steps[0];
      const int word = work_index - batch.work_offsets[search_index];
      const int slot = word * WARP_SIZE + lane;
      const bool is_active = MEASURE == COUNT ? slot < root_step.rank_stop - root_step.rank_start
                                              : (batch.domains[root_step.domain_offset + word] >> lane) & 1;
      Int64 result = is_active ? search.search_slot(slot, false, match_flag) : 0;

      // Repeat each unfinished slot with the whole warp.
      for (unsigned unfinished_mask = __ballot_sync(FULL_WARP_MASK, result == UNFINISHED); unfinished_mask;
           unfinished_mask &= unfinished_mask - 1) {
        const int owner_lane = __ffs(unfinished_mask) - 1;
        if (lane == 0) *match_flag = 0;
        __syncwarp();
        Int64 partial_result = search.search_slot(word * WARP_SIZE + owner_lane, true, match_flag);
        if (MEASURE != COUNT && partial_result) atomicOr(match_flag, 1);
        __syncwarp();
        const Int64 warp_result = reduce_warp(partial_result, [](Int64 a, Int64 b) { return a + b; });
        if (lane == owner_lane) result = warp_result;
      }

      // Add the results to the counts, or clear the slots without an embedding.
      if (MEASURE == COUNT) {
        // With one class, lane 0 adds the sum of the warp in one atomic operation.
        if (batch.class_count == 1) result = reduce_warp(result, [](Int64 a, Int64 b) { return a + b; }) * (lane == 0);
        if (!result) continue;
        const int class_index =
            batch.class_count == 1
                ? 0
                : index.graph_classes[index.vertex_keys[root_step.rank_start + slot] % index.graph_count];
        atomicAdd(batch.embedding_counts + header.candidate * batch.class_count + class_index, result);
      } else {
        const unsigned cleared_mask = __ballot_sync(FULL_WARP_MASK, is_active && !result);
        if (cleared_mask && lane == 0) {
          atomicAnd(batch.domains + root_step.domain_offset + word, ~cleared_mask);
          const int previous_slot_count = atomicSub(&header.remaining_slot_count, __popc(cleared_mask));
          if (previous_slot_count - __popc(cleared_mask) < batch.min_support) batch.pruned_flags[header.candidate] = 1;
        }
      }
    }
  }
}
