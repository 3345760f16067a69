//===- MeasuredFunction.h - A function's operators, ready to be ranked ----===//

#pragma once

#include "Measure.h"

namespace ckc {

/// Measures all operators of a function, which share its run-time sizes. The
/// views that they build for that are erased along with this object.
class MeasuredFunction {
public:
  explicit MeasuredFunction(tile::FuncOp func);
  MeasuredFunction(const MeasuredFunction &) = delete;
  MeasuredFunction &operator=(const MeasuredFunction &) = delete;
  ~MeasuredFunction();

  /// Fails after reporting an error.
  mlir::LogicalResult measure();

  /// The candidates of one operator that keep its own keys, best first, at
  /// `sizes` as in `RankRequest`. Fails after reporting an error.
  mlir::FailureOr<Candidates> rank(size_t number, llvm::ArrayRef<int64_t> sizes,
                                   int64_t spareRegisters = 0);

  /// One operator's candidate for a complete schedule, unless the model would
  /// not consider that at these sizes.
  std::optional<Candidate<std::string>> rankOne(size_t number,
                                                mlir::DictionaryAttr schedule,
                                                llvm::ArrayRef<int64_t> sizes,
                                                int64_t spareRegisters = 0);

  /// The ops that were built for measuring, the last first.
  llvm::SmallVector<mlir::Operation *> getScaffolding();

  const llvm::SmallVector<ck::OperatorInterface> operators;
  TileBuilder builder;
  ViewMeasurer views;
  /// As in `RankRequest`.
  bool hasFallback = false;

private:
  tile::FuncOp func;
  const Target *target = nullptr;
  llvm::DenseSet<mlir::Operation *> original;
  std::vector<RankFunction> rankers;
};

} // namespace ckc
