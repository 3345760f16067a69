//===- Packed.h - Several narrow convolutions in one matrix tile ----------===//

#pragma once

#include "lib/Operators/Conv/Forward/Schedules.h"

namespace ckc {

/// How many groups, and how many neighbouring outputs along the last axis, lie
/// side by side in the columns of the product.
struct Packing {
  int64_t groups = 1, pixels = 1;
};

/// Why a convolution cannot be packed so. Empty if it can.
llvm::StringRef findObstacle(TileBuilder &builder, ck::ConvOp op,
                             Packing packing);

/// A filter `[G, K, C, ...]` with a fixed C, as one of `G / groups` groups that
/// is zero between the channels of different groups of the original.
mlir::Value asBlockDiagonal(TileBuilder &builder, mlir::Value filter,
                            int64_t groups);

/// The views of the packed product. Its B is still the filter itself.
MatrixProduct buildPackedProduct(TileBuilder &builder, ck::ConvOp op,
                                 Packing packing);

mlir::LogicalResult launchPacked(TileBuilder &builder, ck::ConvOp op,
                                 const ConvSchedule &schedule);

/// What `rankPacked` needs to know of one packing, beyond the plain product.
struct PackedShape {
  Packing packing;
  /// As `findObstacle` gives it. With one, the rest is not set.
  llvm::StringRef obstacle;
  /// Whether the compiler may choose it without being asked.
  bool isProposed = false;
  int64_t n = 0, k = 0;
  /// The output's last size, if it is fixed.
  std::optional<int64_t> width;
  MatrixAccess a, c;
};

/// The packings that may suit a convolution, and those that its keys ask for.
std::vector<PackedShape> measurePackings(ViewMeasurer &views, ck::ConvOp op,
                                         const ProductShape &plain);

/// The product that a packing makes of the plain one.
ProductShape getPackedShape(const PackedShape &packed, ProductShape plain);

} // namespace ckc
