//===- Interpret.h - An attention op's operands, for the references -------===//

#pragma once

#include "Reference.h"
#include "Tiling/Operands.h"
#include "lib/Operators/Common/Interpret/Operands.h"

#include <deque>

namespace ckc {

/// Copies an op's inputs for a reference, and writes back that one's results.
class AttentionInterpreter {
public:
  /// Checks the shapes that attention and its gradient have in common.
  AttentionInterpreter(mlir::Operation *op, const AttentionOperands &operands,
                       const interpreter::Frame &frame);

  // These take a null view too.
  void check(llvm::StringRef name, mlir::Value view, Shape needed) const;
  reference::View input(mlir::Value view);
  reference::View output(mlir::Value view);

  Shape sizes(mlir::Value view) const { return frame.view(view).shape; }
  /// One if the scalar is null.
  float real(mlir::Value scalar) const;

  /// All but `o`, `lse` and the scales of `ck.attention`.
  reference::AttentionSpec specify();

  /// Applies the score's fusion. `adjust` is as in `applyFusion`.
  interpreter::Numbers
  modify(const reference::ScoreRun &run, std::span<const float> scores,
         llvm::function_ref<void(unsigned, interpreter::Numbers &)> adjust = {})
      const;

  /// Computes the reference that `make` gives for `spec`, and writes its
  /// results.
  void run(reference::AttentionSpec &spec,
           llvm::function_ref<std::unique_ptr<reference::Reference>()> make);

  int64_t entries;

private:
  mlir::Operation *op;
  AttentionOperands operands;
  const interpreter::Frame &frame;
  std::deque<interpreter::Snapshot> copies;
  std::map<const reference::Array *, const interpreter::View *> destinations;
};

} // namespace ckc
