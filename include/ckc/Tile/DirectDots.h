//===- DirectDots.h - Dots whose operands do not pass through LDS ---------===//

#pragma once

#include "ckc/Tile/DotLayouts.h"

#include "llvm/ADT/StringRef.h"

namespace ckc {

/// On a `tile.dot`. Base.td says what it means.
constexpr llvm::StringLiteral kDirectAttr = "tile.direct";

/// The layouts of a dot whose lanes load their own operands.
///
/// A lane of `mma.sync` holds two runs of K that lie half an instruction apart,
/// and likewise two pairs of columns. Any order of K will do that both operands
/// share, and any order of columns that B and the result share. So these
/// layouts give the same registers adjacent elements, for accesses that are
/// twice as wide. Other instructions' layouts have such runs already.
DotLayouts withAdjacentRuns(DotLayouts layouts,
                            const MatrixInstruction &instruction);

} // namespace ckc
