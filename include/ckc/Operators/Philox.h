//===- Philox.h - The references' generator of random words ---------------===//

#pragma once

#include <array>
#include <cstdint>

namespace ckc::reference {

/// Philox4x32, of Salmon, Moraes, Dror and Shaw (2011). Words come lowest
/// first.
inline std::array<uint32_t, 4> philox(std::array<uint32_t, 4> words,
                                      std::array<uint32_t, 2> key,
                                      int64_t rounds) {
  for (; rounds > 0; --rounds) {
    uint64_t first = uint64_t{words[0]} * 0xD2511F53,
             second = uint64_t{words[2]} * 0xCD9E8D57;
    words = {static_cast<uint32_t>(second >> 32) ^ words[1] ^ key[0],
             static_cast<uint32_t>(second),
             static_cast<uint32_t>(first >> 32) ^ words[3] ^ key[1],
             static_cast<uint32_t>(first)};
    key = {key[0] + 0x9E3779B9, key[1] + 0xBB67AE85};
  }
  return words;
}

} // namespace ckc::reference
