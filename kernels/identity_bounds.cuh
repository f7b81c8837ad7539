// The definitions that both bounds on an identity use. Their proofs are in
// src/warpmill/methods/nw/identity_pruning/bounds.py. The source defines MODE and ALPHABET_SIZE.
#pragma once

#include "warps.cuh"

enum Mode { GLOBAL_MODE, OVERLAP_MODE, LOCAL_MODE };

// Encoded records. The unambiguous symbols have the codes 1 to ALPHABET_SIZE.
struct Strand {
  const unsigned char* codes;
  const long long* offsets;
  const long long* unambiguous_counts;

  INLINE const unsigned char* get_codes(int record) const { return codes + offsets[record]; }
  INLINE int get_length(int record) const { return offsets[record + 1] - offsets[record]; }
};

// The terms of a pair's identity that no alignment changes.
struct PairTerms {
  int max_matches;
  int slack;  // The number of errors that ambiguous symbols can cause.
  float min_overlap;

  // Return the highest identity with at most `match_count` matches and at least `error_count - slack` errors.
  INLINE float bound_identity(int match_count, int error_count) const {
    float matches = min(match_count, max_matches);
    float min_denominator = fmaxf(min_overlap * max_matches, 1);
    return __fdividef(matches, fmaxf(matches + max(error_count - slack, 0), min_denominator));
  }
};
