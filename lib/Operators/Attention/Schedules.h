//===- Schedules.h - The schedules of attention ---------------------------===//

#pragma once

#include "Mask.h"

#include "ckc/Tile/CostModel.h"

namespace ckc {

struct AttentionSchedule : Schedule {
  enum class Variant : uint8_t { Unset, Single, Grouped };
  enum class Rescale : uint8_t { Unset, Eager, Lazy };
  enum class Skip : uint8_t { Unset, None, Ends };

  Variant variant = Variant::Unset;
  int64_t blockM = 0, blockN = 0, blockK = 0, blockV = 0;
  Rescale rescale = Rescale::Unset;
  Skip skip = Skip::Unset;
  int64_t splits = 0;

  ScheduleKeys keys();

  /// Whether a tile holds all the query heads of one KV head.
  bool packsHeads() const { return variant == Variant::Grouped; }
  bool isLazy() const { return rescale == Rescale::Lazy; }
  bool skipsEnds() const { return skip == Skip::Ends; }
  bool isComplete() const {
    return blockM && blockN && blockK && blockV && splits;
  }
};

/// A size that is not fixed holds a typical value.
struct AttentionShape {
  DataType type = DataType::F16;
  /// The KV heads of all batch entries, and the query heads that share each.
  int64_t kvHeads = 1, headsPerKvHead = 1;
  int64_t queries = 0, keys = 0, dim = 0, valueDim = 0;
  AttentionMask window;
  /// How many keys a query sees, on average.
  int64_t visibleKeys = 0;
  bool hasFixedHeads = true, hasFixedDim = true;
  /// Whether enough is known of the sizes to propose splits.
  bool maySplit = true;
  /// Whether the score's fusion can hide keys, as a mask tensor does.
  bool hidesKeys = false;
  /// As in `RankRequest`.
  bool hasFallback = false;
  /// Whether probabilities above one fit the type that they are rounded to.
  bool hasHeadroom = true;
  /// The bits that the score's fusion loads for each score.
  int64_t scoreInputBits = 0;
  MatrixAccess k, v, o;
};

/// The complete schedules that keep the keys of `fixed`.
Ranking<AttentionSchedule> rankAttention(const AttentionShape &shape,
                                         const AttentionSchedule &fixed,
                                         const Target &target,
                                         int64_t spareRegisters = 0);

} // namespace ckc
