//===- Dropout.cpp - Dropout, for the references --------------------------===//

#include "Dropout.h"

#include "ckc/Operators/Philox.h"

#include <cmath>

namespace ckc::reference {

uint8_t DropoutSpec::byteOf(int64_t entry, int64_t head, int64_t query,
                            int64_t key) const {
  constexpr int kRounds = 7;
  uint64_t counter =
      offset + 64 * (entry * heads + head) + 32 * (query / 8 % 2) + key % 32;
  auto word = [](uint64_t number) { return static_cast<uint32_t>(number); };
  std::array words = philox(
      {word(counter), word(counter >> 32), word(query / 32), word(key / 32)},
      {word(seed), word(seed >> 32)}, kRounds);
  int64_t number = 8 * (query / 16 % 2) + query % 8;
  return static_cast<uint8_t>(words[number / 4] >> 8 * (number % 4));
}

double DropoutSpec::factorOf(int64_t entry, int64_t head, int64_t query,
                             int64_t key) const {
  if (probability == 0)
    return 1;
  // In f32, as CK computes it.
  float threshold = std::floor(255 * (1 - probability));
  return static_cast<float>(byteOf(entry, head, query, key)) <= threshold
             ? factor()
             : 0;
}

} // namespace ckc::reference
