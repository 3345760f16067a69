//===- StagedCopy.h - An operand in a layout that suits its loads ---------===//

#pragma once

#include "Product.h"

namespace ckc {

/// A copy of a tensor `[G, ...]` in the workspace, after its prologue. One
/// dimension is contiguous, and is padded with zeros to a multiple of 16 bytes.
class StagedCopy {
public:
  /// Builds only views, so a schedule can measure a copy that it never makes.
  StagedCopy(TileBuilder &builder, Matrices tensor, int64_t contiguousDim);

  /// The copy, with the tensor's dimensions in their own order.
  Matrices get() const { return {.view = view, .source = view}; }
  /// Builds the launch that fills it.
  mlir::LogicalResult launch();

private:
  TileBuilder &b;
  /// The tensor and its copy as `[G, rows, contiguous]`.
  Matrices source;
  mlir::Value destination;
  /// The sizes of the dimensions that make up those rows.
  TileBuilder::Values rowSizes;
  mlir::Value view;
};

} // namespace ckc
