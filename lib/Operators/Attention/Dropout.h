//===- Dropout.h - Dropout, for the references ----------------------------===//

#pragma once

#include <cstdint>

namespace ckc::reference {

/// The rule in the description of `ck.attention`, one score at a time.
struct DropoutSpec {
  /// The share of probabilities to drop. Zero for none.
  float probability = 0;
  uint64_t seed = 0, offset = 0;
  /// The query heads of an entry.
  int64_t heads = 1;

  uint8_t byteOf(int64_t entry, int64_t head, int64_t query, int64_t key) const;

  /// What a probability that is kept is multiplied by.
  double factor() const { return probability < 1 ? 1 / (1 - probability) : 0; }
  /// That, or zero.
  double factorOf(int64_t entry, int64_t head, int64_t query,
                  int64_t key) const;
};

} // namespace ckc::reference
