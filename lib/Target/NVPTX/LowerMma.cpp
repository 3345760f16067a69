//===- LowerMma.cpp - Choose the instructions for tile.mma ----------------===//

#include "NVPTX.h"

namespace ckc::nvidia {
#define GEN_PASS_DEF_LOWERMMASYNCPASS
#include "lib/Target/NVPTX/Passes.h.inc"
} // namespace ckc::nvidia

using namespace mlir;
using namespace ckc;
using namespace ckc::nvidia;
using tile::MmaOp;

static Value emitMmaSync(LaneBuilder &b, MmaOp op) {
  auto split = [&](Value vector, Type part) {
    SmallVector<Value> parts;
    for (int64_t index : llvm::seq(bitsOf(vector.getType()) / bitsOf(part)))
      parts.push_back(
          b.bitcast(b.op<LLVM::ExtractElementOp>(vector, b.i32(index)), part));
    return parts;
  };
  Type element = op.getAType(), accType = getElementTypeOrSelf(op.getType());
  Type word =
      element.isF16() ? VectorType::get(2, element) : Type(b.getI32Type());
  NVVM::MMATypes input = *toPtxType(element);
  std::optional<NVVM::MMAIntOverflow> overflow;
  if (accType.isInteger())
    overflow = NVVM::MMAIntOverflow::wrapped;
  SmallVector<Value> accumulators = split(op.getC(), accType);
  Value all = NVVM::MmaOp::create(
      b, structOf(ValueRange(accumulators).getTypes()), split(op.getA(), word),
      split(op.getB(), word), accumulators, op.getShape(),
      /*b1Op=*/std::nullopt, overflow, std::array{input, input},
      std::array{NVVM::MMALayout::row, NVVM::MMALayout::col});
  return b.vectorOf(fieldsOf(b, all));
}

static LogicalResult lowerMmas(ModuleOp module) {
  for (MmaOp op : collectOps<MmaOp>(module))
    if (op.getKind() == tile::MmaKind::Sync && !toPtxType(op.getAType()))
      return emitError(op.getLoc())
             << "mma.sync takes f16, bf16, f32 or i8, not " << op.getAType();
  return replaceMmas<tile::MmaKind::Sync, emitMmaSync>(module);
}

template struct ckc::PassOf<nvidia::impl::LowerMmaSyncPassBase, lowerMmas>;
