//===- Schedules.h - The schedules of a transposed convolution ------------===//

#pragma once

#include "lib/Operators/Common/Tiling/StagedCopy.h"

namespace ckc {

struct TransposedSchedule : ProductSchedule {
  /// With these, first launches copy the filter to the workspace, and the input
  /// too unless its loads are wide. `kShuffled` also reorders the filter's
  /// columns, as `shuffleColumns` describes.
  static constexpr Variant kStaged{2}, kShuffled{3};

  ScheduleKeys keys() { return ProductSchedule::keys({"staged", "shuffled"}); }
};

struct TransposedProduct : MatrixProduct {
  /// The copies that its views read, which are still to be launched. The
  /// filter's is last.
  std::vector<StagedCopy> copies;
  bool stagesInput = false;
};

/// Builds the views that make a transposed convolution a matrix product.
mlir::FailureOr<TransposedProduct>
buildTransposedProduct(TileBuilder &builder, ck::ConvTransposeOp op,
                       ProductSchedule::Variant variant);

} // namespace ckc
