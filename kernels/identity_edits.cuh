// The edit bound on identities, with one pair per thread. The symbols of the pattern are the rows, padded at the top to
// complete words, and those of the text are the columns. A tile is one word of rows by one chunk of columns.
#include "identity_bounds.cuh"

using Word = unsigned __int128;

constexpr int WORD_BITS = 128;
constexpr int CHUNK_COLUMNS = 32;
constexpr int CODE_COUNT = ALPHABET_SIZE + 2;
constexpr bool IS_GLOBAL = MODE == GLOBAL_MODE;

INLINE int count_bits(Word bits) { return __popcll(bits) + __popcll(bits >> WORD_BITS / 2); }
INLINE unsigned get_top_bits(Word bits) { return bits >> WORD_BITS - CHUNK_COLUMNS; }

// The edit distance of a cell, and its longest common subsequence minus the padding rows below it.
struct Cell {
  int edit_count;
  int match_count;
};

// The vertical differences of a word: where the edit distance rises and falls, and where the subsequence does not grow.
struct Deltas {
  Word rises;
  Word falls;
  Word plateaus;

  INLINE Cell get_bottom_cell(Cell top) const {
    return {top.edit_count + count_bits(rises) - count_bits(falls), top.match_count + count_bits(~plateaus)};
  }
  INLINE Cell get_top_cell(Cell bottom) const {
    return {bottom.edit_count - count_bits(rises) + count_bits(falls), bottom.match_count - count_bits(~plateaus)};
  }
};

// The horizontal differences of a chunk, with its first column in the highest bit.
struct Carries {
  unsigned rises;
  unsigned falls;
  unsigned gains;
};

// Store the masks of each record of `strand` from `word_offsets` on, by word and code. A block builds one record.
// The mask of code 0 has the rows that are not padding. Padding repeats the top boundary, so it matches every symbol in
// overlap mode and none in global mode.
extern "C" __global__ void build_profiles(Strand strand, const long long* word_offsets, Word* profiles) {
  int record = blockIdx.x;
  int word_count = word_offsets[record + 1] - word_offsets[record];
  int padding_length = word_count * WORD_BITS - strand.get_length(record);
  for (int row = threadIdx.x; row < word_count * WORD_BITS; row += blockDim.x) {
    bool is_padding = row < padding_length;
    int row_code = is_padding ? 0 : strand.get_codes(record)[row - padding_length];
    Word* masks = profiles + (word_offsets[record] + row / WORD_BITS) * CODE_COUNT;
    for (int code = 0; code < CODE_COUNT; code++) {
      bool is_match = is_padding ? !IS_GLOBAL : code == row_code && code <= ALPHABET_SIZE;
      unsigned bits = __ballot_sync(FULL_WARP_MASK, code ? is_match : !is_padding);
      if (row % WARP_SIZE == 0) ((unsigned*)(masks + code))[row % WORD_BITS / WARP_SIZE] = bits;
    }
  }
}

// Advance `deltas` by `column_count` columns, whose `codes` are THREADS_PER_BLOCK apart, and pass `carries` through it.
INLINE void compute_tile(const Word* masks, const unsigned char* codes, int column_count, Deltas& deltas,
                         Carries& carries) {
#pragma unroll 4
  for (int column = 0; column < column_count; column++) {
    Word matches = masks[codes[column * THREADS_PER_BLOCK]];

    // The edit distance, by Myers's recurrence.
    Word sources = matches | carries.falls >> CHUNK_COLUMNS - 1;
    Word equal_diagonals = ((sources & deltas.rises) + deltas.rises ^ deltas.rises) | sources | deltas.falls;
    Word horizontal_rises = deltas.falls | ~(equal_diagonals | deltas.rises);
    Word horizontal_falls = deltas.rises & equal_diagonals;
    Word shifted_rises = horizontal_rises << 1 | carries.rises >> CHUNK_COLUMNS - 1;
    Word shifted_falls = horizontal_falls << 1 | carries.falls >> CHUNK_COLUMNS - 1;
    deltas.rises = shifted_falls | ~(equal_diagonals | shifted_rises);
    deltas.falls = shifted_rises & equal_diagonals;

    // The longest common subsequence, by the recurrence of Crochemore and others.
    Word matched_plateaus = deltas.plateaus & matches;
    Word total = deltas.plateaus + matched_plateaus + (carries.gains >> CHUNK_COLUMNS - 1);
    Word gains = matched_plateaus | deltas.plateaus & ~total;
    deltas.plateaus = total | deltas.plateaus & ~matches;

    carries.rises = __funnelshift_l(get_top_bits(horizontal_rises), carries.rises, 1);
    carries.falls = __funnelshift_l(get_top_bits(horizontal_falls), carries.falls, 1);
    carries.gains = __funnelshift_l(get_top_bits(gains), carries.gains, 1);
  }
  int unused_count = CHUNK_COLUMNS - column_count;
  carries = {carries.rises << unused_count, carries.falls << unused_count, carries.gains << unused_count};
}

// The table of one pair. Its current column is the words from `first_word` to `stop_word`, between two known cells.
struct Table {
  PairTerms terms;
  float min_identity;
  const Word* profile;
  int word_count;
  Word* scratch;  // The thread's first vector. Its vectors are one grid apart.
  int first_word = 0;
  int stop_word = 0;
  Cell top_cell{};
  Cell bottom_cell{};
  float identity = 0;

  INLINE Word& get_vector(int word, int vector) const {
    return scratch[(long long)(word * (sizeof(Deltas) / sizeof(Word)) + vector) * gridDim.x * blockDim.x];
  }
  INLINE Deltas load_deltas(int word) const { return {get_vector(word, 0), get_vector(word, 1), get_vector(word, 2)}; }
  INLINE void store_deltas(int word, Deltas deltas) const {
    get_vector(word, 0) = deltas.rises;
    get_vector(word, 1) = deltas.falls;
    get_vector(word, 2) = deltas.plateaus;
  }

  INLINE void initialize_first_column() {
    stop_word = word_count;
    top_cell = {0, word_count ? -count_bits(~profile[0]) : 0};
    bottom_cell = top_cell;
    for (int word = 0; word < word_count; word++) {
      Word symbol_mask = profile[word * CODE_COUNT];
      Deltas deltas{IS_GLOBAL ? symbol_mask : 0, 0, symbol_mask};
      store_deltas(word, deltas);
      bottom_cell = deltas.get_bottom_cell(bottom_cell);
    }
  }

  // Return whether a required alignment can cross an edge that has `rise_count` rises and ends in `last_cell`.
  // `row_count` rows and `column_count` columns follow its first cell, and it spans `height` rows and `width` columns.
  INLINE bool is_edge_viable(Cell last_cell, int rise_count, int row_count, int column_count, int height,
                             int width) const {
    int gap_length = IS_GLOBAL ? max(max(row_count - height - column_count, column_count - width - row_count), 0) : 0;
    int match_count = last_cell.match_count + min(row_count, column_count);
    return terms.bound_identity(match_count, last_cell.edit_count - rise_count + gap_length) >= min_identity;
  }

  // Drop the words at both ends of the current column that are not viable with `column_count` remaining columns.
  INLINE void trim_words(int column_count) {
    auto is_word_viable = [&](int word, Deltas deltas, Cell bottom) {
      int row_count = (word_count - word) * WORD_BITS;
      return is_edge_viable(bottom, count_bits(deltas.rises), row_count, column_count, WORD_BITS, 0);
    };
    for (; first_word < stop_word; first_word++) {
      Deltas deltas = load_deltas(first_word);
      if (is_word_viable(first_word, deltas, deltas.get_bottom_cell(top_cell))) break;
      top_cell = deltas.get_bottom_cell(top_cell);
    }
    for (; first_word < stop_word; stop_word--) {
      Deltas deltas = load_deltas(stop_word - 1);
      if (is_word_viable(stop_word - 1, deltas, bottom_cell)) break;
      bottom_cell = deltas.get_top_cell(bottom_cell);
    }
  }

  // Advance by the chunk `codes`, the first of `remaining_columns`, and extend the column while its bottom is viable.
  INLINE void compute_chunk(const unsigned char* codes, int remaining_columns) {
    int column_count = min(remaining_columns, CHUNK_COLUMNS);
    bool has_rising_top = IS_GLOBAL || first_word > 0;
    Carries carries{has_rising_top ? FULL_WARP_MASK : 0, 0, 0};
    top_cell.edit_count += has_rising_top * column_count;
    bottom_cell = top_cell;
    for (int word = first_word; word < word_count; word++) {
      Deltas deltas{~Word{}, 0, ~Word{}};
      if (word < stop_word) {
        deltas = load_deltas(word);
      } else {
        int row_count = (word_count - word) * WORD_BITS;
        if (!is_edge_viable(bottom_cell, __popc(carries.rises), row_count, remaining_columns, 0, CHUNK_COLUMNS)) return;
        stop_word++;
      }
      compute_tile(profile + word * CODE_COUNT, codes, column_count, deltas, carries);
      store_deltas(word, deltas);
      bottom_cell = deltas.get_bottom_cell(bottom_cell);
    }
    if (!IS_GLOBAL) bound_last_row(carries, column_count);
  }

  // Raise `identity` to the bounds of the last row, in the `column_count` columns of `carries`.
  INLINE void bound_last_row(Carries carries, int column_count) {
    Cell cell = bottom_cell;
    for (int bit = CHUNK_COLUMNS - column_count; bit < CHUNK_COLUMNS; bit++) {
      identity = fmaxf(identity, terms.bound_identity(cell.match_count, cell.edit_count));
      cell.edit_count += (carries.falls >> bit & 1) - (carries.rises >> bit & 1);
      cell.match_count -= carries.gains >> bit & 1;
    }
  }

  // Raise `identity` to the bounds of the cells of the current column in which an alignment can end.
  INLINE void bound_last_column() {
    if (IS_GLOBAL) {
      if (stop_word == word_count) identity = terms.bound_identity(bottom_cell.match_count, bottom_cell.edit_count);
      return;
    }
    trim_words(0);
    Cell cell = top_cell;
    for (int word = first_word; word < stop_word; word++) {
      Deltas deltas = load_deltas(word);
      for (int bit = 0; bit < WORD_BITS; bit++) {
        cell.edit_count += int(deltas.rises & 1) - int(deltas.falls & 1);
        cell.match_count += int(~deltas.plateaus & 1);
        identity = fmaxf(identity, terms.bound_identity(max(cell.match_count, 0), cell.edit_count));
        deltas = {deltas.rises >> 1, deltas.falls >> 1, deltas.plateaus >> 1};
      }
    }
  }
};

// Store the bounds of `pair_count` pairs of `patterns` and `texts` in `identities`. `counters` must be zero: the first
// is the next unclaimed pair, and the second receives the number of computed cells.
extern "C" __global__ void __launch_bounds__(THREADS_PER_BLOCK)
    bound_by_edits(Strand patterns, const long long* word_offsets, const Word* profiles, Strand texts, int pair_count,
                   const int* pattern_indices, const int* text_indices, const float* min_identities, float min_overlap,
                   Word* scratch, unsigned long long* counters, float* identities) {
  __shared__ unsigned char chunk_codes[CHUNK_COLUMNS][THREADS_PER_BLOCK];
  int lane = threadIdx.x % WARP_SIZE;
  unsigned long long tile_count = 0;
  while (true) {
    int first_pair = shuffle_from_lane(lane ? 0 : int(atomicAdd(counters, WARP_SIZE)), 0);
    if (first_pair >= pair_count) break;
    int pair = min(first_pair + lane, pair_count - 1);
    int pattern = pattern_indices[pair];
    int text = text_indices[pair];
    int text_length = texts.get_length(text);
    int pattern_count = patterns.unambiguous_counts[pattern];
    int text_count = texts.unambiguous_counts[text];
    int slack = patterns.get_length(pattern) - pattern_count + text_length - text_count;
    Table table{{min(pattern_count, text_count), slack, min_overlap},
                min_identities[pair],
                profiles + word_offsets[pattern] * CODE_COUNT,
                int(word_offsets[pattern + 1] - word_offsets[pattern]),
                scratch + blockIdx.x * blockDim.x + threadIdx.x};
    table.initialize_first_column();
    int start = 0;
    for (; start < text_length; start += CHUNK_COLUMNS) {
      table.trim_words(text_length - start);
      if (table.first_word == table.stop_word) break;
      const unsigned char* codes = texts.get_codes(text) + start;
#pragma unroll
      for (int column = 0; column < CHUNK_COLUMNS; column++)
        if (start + column < text_length) chunk_codes[column][threadIdx.x] = codes[column];
      table.compute_chunk(&chunk_codes[0][threadIdx.x], text_length - start);
      tile_count += table.stop_word - table.first_word;
    }
    if (start >= text_length) table.bound_last_column();
    if (first_pair + lane < pair_count) identities[pair] = table.identity;
  }
  atomicAdd(counters + 1, tile_count * WORD_BITS * CHUNK_COLUMNS);
}
