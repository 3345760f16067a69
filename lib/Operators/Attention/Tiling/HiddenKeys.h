//===- HiddenKeys.h - The keys that a score's fusion hides ----------------===//
//
// A mask that is given as a tensor is just a fusion, such as
// `select(mask, score, -inf)` or `score + mask`. Where that gives minus
// infinity whatever the score, a key needs no dot.
//
//===----------------------------------------------------------------------===//

#pragma once

#include "lib/Operators/Common/Tiling/TileBuilder.h"

namespace ckc {

/// A fusion with the arguments of the score's, which yields whether that gives
/// minus infinity for every finite score.
class HidingCondition {
public:
  explicit HidingCondition(ck::AttentionOp op);

  /// Whether the condition may differ along an axis of `[B, H, Sq, Sk]`. One
  /// that never holds differs along none.
  bool variesAlong(IndexAnalysis &analysis, int64_t axis);
  /// Whether it can hide some of a row's keys, and leave others.
  bool selectsKeys(IndexAnalysis &analysis) { return variesAlong(analysis, 3); }
  /// The fewest neighbouring keys that one access reads of any of its inputs.
  int64_t accessWidth(IndexAnalysis &analysis);

  mlir::Region region;

private:
  /// The score's inputs that the condition reads.
  llvm::SmallVector<mlir::Value> inputs;
};

/// A block of rows, as `countHiddenKeys` sees it.
struct KeyScan {
  /// Gives a tile that tells which scores are hidden.
  llvm::function_ref<mlir::Value(Shape shape, mlir::Value firstKey)> isHidden;
  /// A tile that tells which of the block's rows exist.
  mlir::Value hasRow;
  /// The keys to look at in one step.
  int64_t step;
  mlir::Value keys;
  /// Whether to count from the last key backwards.
  mlir::Value isFromEnd;
};

/// The number of keys before the first that some row sees, as an `i32`.
mlir::Value countHiddenKeys(TileBuilder &b, const KeyScan &scan);

} // namespace ckc
