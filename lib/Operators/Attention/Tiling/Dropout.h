//===- Dropout.h - Which probabilities dropout keeps ----------------------===//
//
// Each score has a random byte that depends on its coordinates alone, as the
// description of `ck.attention` says. One call of Philox gives the bytes of one
// key and 16 queries, which few layouts keep in one lane. So a workgroup makes
// each call once, packs its 16 verdicts into a word, and passes the words to
// the lanes through LDS.
//
//===----------------------------------------------------------------------===//

#pragma once

#include "Entry.h"

namespace ckc {

class Dropout {
public:
  using Value = mlir::Value;

  /// Reads the seed and the offset, if the op has dropout.
  explicit Dropout(const Batch &batch);

  explicit operator bool() const { return static_cast<bool>(op.dropout); }

  /// Whether a block of scores may have these sizes. Its first row must be a
  /// multiple of its rows, and it must have one head.
  static bool suits(int64_t rows, int64_t keys);
  static constexpr const char *kTileRule =
      "dropout needs block_m and block_n to be powers of two, with at least 16 "
      "queries";
  /// The LDS that the words of such a block take.
  static int64_t countLdsBytes(int64_t rows, int64_t keys);
  /// Roughly the instructions that it adds for each score.
  static constexpr int64_t kOperations = 6;

  /// Which scores of the block are kept.
  Value findKept(const Entry &entry, const ScoreBlock &block) const;
  /// What the kept probabilities are multiplied by.
  Value factor() const;

private:
  TileBuilder::Values drawBytes(const Entry &entry, const ScoreBlock &block,
                                Shape shape) const;
  Value flagDropped(Value bytes) const;

  TileBuilder &b;
  const AttentionOperands &op;
  Value seed, offset;
};

} // namespace ckc
