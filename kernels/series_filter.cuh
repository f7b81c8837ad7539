// Compare the features of all pairs of two blocks of series. BoundFeatures and SeriesFilter in
// src/warpmill/methods/elastic/pruning/base.py define the arrays, and filter_cpu.py is the CPU counterpart.
//
// A warp compares WARP_QUERIES queries with WARP_REFERENCES references. A thread block has one group of queries.
#include "warps.cuh"

constexpr int GROUP_SIZE = 32;
constexpr int WARP_QUERIES = GROUP_SIZE * WARP_SIZE / THREADS_PER_BLOCK;
constexpr int LANE_REFERENCES = 4;
constexpr int WARP_REFERENCES = LANE_REFERENCES * WARP_SIZE;
static_assert(WARP_QUERIES * LANE_REFERENCES == WARP_SIZE, "each lane stores one word of the mask");
constexpr int BLOCKS_PER_MULTIPROCESSOR = 4;

// One feature of COUNT consecutive records.
template <int COUNT>
struct alignas(16) Feature {
  float values[COUNT];
  INLINE float operator[](int record) const { return values[record]; }
};

// The features of COUNT records from `first_record` on, in an array of shape (group, feature_count, GROUP_SIZE).
template <int COUNT>
struct FeatureReader {
  const float* address;

  INLINE FeatureReader(const float* features, int feature_count, int first_record)
      : address(features + (long long)(first_record / GROUP_SIZE) * feature_count * GROUP_SIZE +
                first_record % GROUP_SIZE) {}

  INLINE Feature<COUNT> read_feature() {
    const Feature<COUNT> feature = *(const Feature<COUNT>*)address;
    address += GROUP_SIZE;
    return feature;
  }
};

INLINE int get_first_query() { return blockIdx.x * GROUP_SIZE + threadIdx.x / WARP_SIZE * WARP_QUERIES; }
INLINE int get_first_reference() { return blockIdx.y * WARP_REFERENCES + threadIdx.x % WARP_SIZE * LANE_REFERENCES; }

// Call `visit_pair(i, j)` for each query and reference of this thread.
template <class Visitor>
INLINE void visit_pairs(Visitor visit_pair) {
#pragma unroll
  for (int i = 0; i < WARP_QUERIES; i++)
#pragma unroll
    for (int j = 0; j < LANE_REFERENCES; j++) visit_pair(i, j);
}

// Add the square of the excess of |difference| over `radius` to `sum`. Features are scaled to differ by at most 1, so
// saturation, which takes no instruction, only replaces negative values and NaN by 0.
INLINE void add_excess(float& sum, float difference, float radius) {
  const float excess = __saturatef(fabsf(difference) - radius);
  sum = fmaf(excess, excess, sum);
}

// Set the bits of the pairs whose bound is within a threshold in `mask`, which must be zero, and add their number to
// `pair_counts`. Bit l of word w of a query is the reference w / 4 * WARP_REFERENCES + 4 * l + w % 4.
extern "C" __global__ void __launch_bounds__(THREADS_PER_BLOCK, BLOCKS_PER_MULTIPROCESSOR)
    filter_pairs(const float* __restrict__ query_features, const float* __restrict__ reference_features,
                 const float* __restrict__ query_thresholds, const float* __restrict__ reference_thresholds,
                 int query_count, int reference_count, int corner_count, int segment_count, int is_triangle,
                 unsigned* mask, int* pair_counts) {
  const int first_query = get_first_query();
  const int first_reference = get_first_reference();
  if (first_query >= query_count || (is_triangle && first_query >= (blockIdx.y + 1) * WARP_REFERENCES)) return;
  const int feature_count = 1 + 2 * corner_count + 3 * segment_count;
  FeatureReader<WARP_QUERIES> queries(query_features, feature_count, first_query);
  FeatureReader<LANE_REFERENCES> references(reference_features, feature_count, first_reference);

  float row_bounds[WARP_QUERIES][LANE_REFERENCES] = {};
#pragma unroll 1
  for (int corner = 0; corner < corner_count; corner++) {
    const auto query_centers = queries.read_feature();
    const auto query_radii = queries.read_feature();
    const auto reference_centers = references.read_feature();
    const auto reference_radii = references.read_feature();
    visit_pairs([&](int i, int j) {
      add_excess(row_bounds[i][j], query_centers[i] - reference_centers[j], query_radii[i] + reference_radii[j]);
    });
  }
  float column_bounds[WARP_QUERIES][LANE_REFERENCES];
  visit_pairs([&](int i, int j) { column_bounds[i][j] = row_bounds[i][j]; });
#pragma unroll 1
  for (int segment = 0; segment < segment_count; segment++) {
    const auto query_means = queries.read_feature();
    const auto query_centers = queries.read_feature();
    const auto query_radii = queries.read_feature();
    const auto reference_means = references.read_feature();
    const auto reference_centers = references.read_feature();
    const auto reference_radii = references.read_feature();
    visit_pairs([&](int i, int j) {
      add_excess(row_bounds[i][j], query_means[i] - reference_centers[j], reference_radii[j]);
      add_excess(column_bounds[i][j], reference_means[j] - query_centers[i], query_radii[i]);
    });
  }

  const auto query_weights = queries.read_feature();
  const auto reference_weights = references.read_feature();
  const auto query_limits = FeatureReader<WARP_QUERIES>(query_thresholds, 1, first_query).read_feature();
  const auto reference_limits = FeatureReader<LANE_REFERENCES>(reference_thresholds, 1, first_reference).read_feature();
  const int lane = threadIdx.x % WARP_SIZE;
  unsigned lane_word = 0;
  visit_pairs([&](int i, int j) {
    const float bound = fmaxf(row_bounds[i][j], column_bounds[i][j]) * fminf(query_weights[i], reference_weights[j]);
    const int reference = first_reference + j;
    const bool is_pair = reference < reference_count && (!is_triangle || first_query + i < reference);
    const bool is_within_limit = bound <= fmaxf(query_limits[i], reference_limits[j]);
    const unsigned word = __ballot_sync(FULL_WARP_MASK, is_pair && is_within_limit);
    if (lane == i * LANE_REFERENCES + j) lane_word = word;
  });
  int pair_count = __popc(lane_word);
#pragma unroll
  for (int lane_bit = 1; lane_bit < LANE_REFERENCES; lane_bit *= 2)
    pair_count += __shfl_xor_sync(FULL_WARP_MASK, pair_count, lane_bit);
  const int query = first_query + lane / LANE_REFERENCES;
  if (query >= query_count) return;
  mask[((long long)query * gridDim.y + blockIdx.y) * LANE_REFERENCES + lane % LANE_REFERENCES] = lane_word;
  if (pair_count && lane % LANE_REFERENCES == 0) atomicAdd(pair_counts + query, pair_count);
}

// List the pairs of `query_count` rows of `mask`, one row per warp. The pairs of row k start at `offsets[k]`.
extern "C" __global__ void list_pairs(const unsigned* __restrict__ mask, int query_count, int word_count,
                                      const long long* __restrict__ offsets, const int* __restrict__ query_order,
                                      const int* __restrict__ reference_order, int* query_indices,
                                      int* reference_indices) {
  const int query = (blockIdx.x * THREADS_PER_BLOCK + threadIdx.x) / WARP_SIZE;
  const int lane = threadIdx.x % WARP_SIZE;
  if (query >= query_count) return;
  int row_offset = offsets[query];
  for (int k = row_offset + lane; k < offsets[query + 1]; k += WARP_SIZE) query_indices[k] = query_order[query];
  for (int word_index = lane; word_index - lane < word_count; word_index += WARP_SIZE) {
    unsigned word = word_index < word_count ? mask[(long long)query * word_count + word_index] : 0;
    int prefix_count = __popc(word);
#pragma unroll
    for (int distance = 1; distance < WARP_SIZE; distance *= 2) {
      const int lower_count = __shfl_up_sync(FULL_WARP_MASK, prefix_count, distance);
      if (lane >= distance) prefix_count += lower_count;
    }
    const int first_reference = word_index / LANE_REFERENCES * WARP_REFERENCES + word_index % LANE_REFERENCES;
    for (int k = row_offset + prefix_count - __popc(word); word; word &= word - 1)
      reference_indices[k++] = reference_order[first_reference + (__ffs(word) - 1) * LANE_REFERENCES];
    row_offset += __shfl_sync(FULL_WARP_MASK, prefix_count, WARP_SIZE - 1);
  }
}

// Store in `nearest`, of shape (query, slice), the Euclidean nearest reference of each slice, and its squared
// distance in `nearest_distances`. With S = gridDim.y * WARP_REFERENCES slices, slice s has the references s + k * S.
extern "C" __global__ void __launch_bounds__(THREADS_PER_BLOCK, BLOCKS_PER_MULTIPROCESSOR)
    find_nearest(const float* __restrict__ query_features, const float* __restrict__ reference_features,
                 int query_count, int reference_count, int feature_count, int* nearest, float* nearest_distances) {
  constexpr int FLOAT_INFINITY_BITS = 0x7f800000;
  const int first_query = get_first_query();
  const int first_slice = get_first_reference();
  const int slice_count = gridDim.y * WARP_REFERENCES;
  if (first_query >= query_count) return;
  float minima[WARP_QUERIES][LANE_REFERENCES];
  int nearest_ranks[WARP_QUERIES][LANE_REFERENCES];
  visit_pairs([&](int i, int j) {
    minima[i][j] = __int_as_float(FLOAT_INFINITY_BITS);
    nearest_ranks[i][j] = first_slice + j;
  });
  for (int first_reference = first_slice; first_reference < reference_count; first_reference += slice_count) {
    FeatureReader<WARP_QUERIES> queries(query_features, feature_count, first_query);
    FeatureReader<LANE_REFERENCES> references(reference_features, feature_count, first_reference);
    float distances[WARP_QUERIES][LANE_REFERENCES] = {};
#pragma unroll 1
    for (int feature = 0; feature < feature_count; feature++) {
      const auto query_means = queries.read_feature();
      const auto reference_means = references.read_feature();
      visit_pairs([&](int i, int j) {
        const float difference = query_means[i] - reference_means[j];
        distances[i][j] = fmaf(difference, difference, distances[i][j]);
      });
    }
    visit_pairs([&](int i, int j) {
      if (distances[i][j] < minima[i][j]) {
        minima[i][j] = distances[i][j];
        nearest_ranks[i][j] = first_reference + j;
      }
    });
  }
  visit_pairs([&](int i, int j) {
    if (first_query + i >= query_count) return;
    const long long index = (long long)(first_query + i) * slice_count + first_slice + j;
    nearest[index] = nearest_ranks[i][j];
    nearest_distances[index] = minima[i][j];
  });
}
