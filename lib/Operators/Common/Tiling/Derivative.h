//===- Derivative.h - The derivative of a fusion --------------------------===//

#pragma once

#include "dialects/ck/CK.h"

namespace ckc {

/// Fills `derivative` with a fusion that has the arguments of `fusion`, and
/// yields as an `f32` the derivative of its result with respect to one of them.
///
/// Integers, comparisons and roundings to whole numbers have a derivative of
/// zero. Where a maximum's or a minimum's operands tie, the second one counts,
/// so `max(x, 0)` is flat at 0. Where the fusion selects minus infinity as its
/// result, the derivative is unspecified.
mlir::LogicalResult differentiate(mlir::Region &fusion, unsigned argument,
                                  mlir::Region &derivative);

} // namespace ckc
