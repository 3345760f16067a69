//===- Distribute.cpp - From a workgroup's program to a lane's ------------===//
//
// Expects: layouts assigned, LDS allocated, barriers inserted.
// Ensures: each launch is a `tile.call` of an `llvm.func` that holds no tile,
//          and the function states what that kernel's addressing requires.
//
//===----------------------------------------------------------------------===//

#include "ckc/Tile/AccessPlan.h"
#include "ckc/Tile/DirectDots.h"
#include "ckc/Tile/KernelBuilder.h"

#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/LoopInvariantCodeMotionUtils.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

namespace ckc {
#define GEN_PASS_DEF_DISTRIBUTEPASS
#include "ckc/Tile/Passes.h.inc"
} // namespace ckc

using namespace mlir;
using namespace ckc;
using namespace ckc::tile;

/// Checks that each dot has the layouts that its instruction reads and writes.
static LogicalResult verifyDots(LaunchOp launch, const Target &target) {
  Schedule schedule = getSchedule(launch);
  return tryWalk(launch, [&](DotOp dot) -> LogicalResult {
    FailureOr<MatrixInstruction> instruction = getInstruction(dot, target);
    if (failed(instruction))
      return failure();
    Shape shape = dot.getType().getShape();
    int64_t k = dot.getA().getType().getDimSize(1);
    if (instruction->fits(shape[0], shape[1], k) && schedule.wavesM &&
        schedule.wavesN) {
      DotLayouts needed = dotLayouts(*instruction, shape[0], shape[1], k,
                                     getWaves(dot, schedule), target.waveSize);
      if (dot->hasAttr(kDirectAttr))
        needed = withAdjacentRuns(needed, *instruction);
      if (needed.a == getLayout(dot.getA()) &&
          needed.b == getLayout(dot.getB()) && needed.acc == getLayout(dot))
        return success();
    }
    return emitError(dot.getLoc(),
                     "the dot's layouts do not suit its instruction");
  });
}

/// Shares the address arithmetic of different ops, and takes it out of loops.
static void tidy(LLVM::LLVMFuncOp kernel) {
  IRRewriter rewriter(kernel);
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, kernel);
  kernel.walk([](scf::ForOp loop) {
    moveLoopInvariantCode(
        {&loop.getRegion()},
        [&](Value value, Region *) {
          return loop.isDefinedOutsideOfLoop(value);
        },
        [](Operation *op, Region *) { return isMemoryEffectFree(op); },
        [&](Operation *op, Region *) { op->moveBefore(loop); });
  });
  eraseDeadOps(kernel);
}

/// Has the launcher check a limit, unless that can be decided now.
static LogicalResult requireAtMost(KernelBuilder &b, const Expr &expr,
                                   int64_t limit, const Twine &message) {
  Interval range = b.analysis.space.range(expr);
  if (range.lo > limit)
    return b.emitError(message);
  if (range.hi > limit) {
    Value value = b.emitOnHost(expr);
    Value holds = b.compare(value, arith::CmpIPredicate::sle, limit);
    RequireOp::create(b, holds, message.str());
  }
  return success();
}

/// Run-time sizes that each fit an index may still merge into one that does
/// not.
static LogicalResult limitMergedSizes(KernelBuilder &b) {
  llvm::SetVector<Operation *> views;
  b.launch.walk([&](Operation *op) {
    for (Value operand : op->getOperands())
      views.insert_range(getChain(operand));
  });
  std::set<Expr> seen;
  for (Operation *op : llvm::make_filter_range(views, llvm::IsaPred<MergeOp>))
    for (const Expr &size : b.analysis.sizes(op->getResult(0)))
      if (b.analysis.space.onHost(size) && seen.insert(size).second &&
          failed(requireAtMost(b, size, kMaxSize,
                               "a merged dimension would have 2^31 elements or "
                               "more; split the problem")))
        return failure();
  return success();
}

/// Puts a call of the finished kernel before its launch, with the conditions
/// that the kernel's 32-bit arithmetic relies on.
static LogicalResult emitCall(KernelBuilder &b) {
  LaunchOp launch = b.launch;
  b.setInsertionPoint(launch);
  b.setLoc(launch.getLoc());
  if (failed(limitMergedSizes(b)))
    return failure();
  for (auto &[bytes, pointer] : b.bounds) {
    auto parameter = dyn_cast<BlockArgument>(pointer);
    StringRef tensor =
        parameter
            ? launch.getParentOp().getParameterName(parameter.getArgNumber())
            : "workspace";
    if (failed(requireAtMost(b, bytes, kWindowBytes,
                             "one tile of '" + tensor +
                                 "' would span more than 2 GiB; compile for "
                                 "fixed sizes and strides")))
      return failure();
  }
  Expr workgroups =
      llvm::product_of(b.analysis.getAll(launch.getGrid()), Expr(1));
  if (failed(requireAtMost(b, workgroups, UINT32_MAX / b.threads,
                           "the grid would have 2^32 work-items or more; split "
                           "the problem, or use larger tiles")))
    return failure();
  auto call = CallOp::create(b, b.function.getName(), b.emitOnHost(workgroups),
                             b.threads, launch.getScheduleAttr(), /*lds=*/0,
                             /*resident=*/b.isPersistent);
  call->setDiscardableAttrs(launch->getDiscardableAttrDictionary());
  b.setInsertionPoint(call);
  b.hardware->completeCall(call);
  return success();
}

/// Lays the function's workspaces end to end, and returns their total bytes.
static Value placeWorkspaces(FuncOp func, WorkspaceOffsets &offsets) {
  constexpr int64_t kAlignment = 256;
  Value end;
  for (WorkspaceOp part : func.getOps<WorkspaceOp>()) {
    LaneBuilder b(func.getLoc(), part);
    Value start = offsets[part] = end ? end : b.i64(0);
    Value unit = b.i64(kAlignment);
    Value bytes =
        b.mul(part.getCount(),
              b.i64(getByteCount(part.getType().getElementType(), 1)));
    end = b.add(b.mul(b.createOrFold<arith::CeilDivUIOp>(bytes, unit), unit),
                start);
  }
  return end;
}

/// A symbol for a kernel that the code object can hold, and that is not
/// `taken`.
static std::string claimSymbol(StringRef name, const TargetLowering &lowering,
                               llvm::StringSet<> &taken) {
  std::string symbol;
  for (size_t index : llvm::seq(name.size()))
    symbol += lowering.allowsInSymbol(name, index)
                  ? name.substr(index, 1).str()
                  : "$" + llvm::toHex(name.substr(index, 1));
  while (!taken.insert(symbol).second)
    symbol += '_';
  return symbol;
}

static LogicalResult distribute(FuncOp func, const Target &target,
                                llvm::StringSet<> &symbols) {
  WorkspaceOffsets offsets;
  Value workspaceBytes = placeWorkspaces(func, offsets);
  auto launches = llvm::to_vector(func.getOps<LaunchOp>());
  for (auto [index, launch] : llvm::enumerate(launches)) {
    if (failed(verifyLayouts(launch, target)) ||
        failed(verifyDots(launch, target)))
      return failure();
    std::string name = func.getSymName().str();
    if (index > 0)
      name += "_" + std::to_string(index);
    name = claimSymbol(name, getLowering(func.getContext(), target), symbols);
    KernelBuilder b(launch, target, offsets);
    if (failed(lowerKernel(b, name + kKernelSuffix.str())) ||
        failed(emitCall(b)))
      return failure();
    tidy(b.function);
  }
  for (LaunchOp launch : launches)
    launch.erase();
  if (auto b = OpBuilder::atBlockEnd(func.getBody()); workspaceBytes)
    ReserveOp::create(b, func.getLoc(), workspaceBytes);
  return success();
}

namespace {
struct Distribute : ckc::impl::DistributePassBase<Distribute> {
  void getDependentDialects(DialectRegistry &registry) const override {
    dependOnVendorDialects(registry);
  }

  void runOnOperation() override {
    const Target *target = getTarget(getOperation());
    if (!target)
      return signalPassFailure();
    llvm::StringSet<> symbols;
    for (FuncOp func : getOperation().getOps<FuncOp>())
      if (failed(distribute(func, *target, symbols)))
        return signalPassFailure();
  }
};
} // namespace
