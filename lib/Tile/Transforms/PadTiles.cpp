//===- PadTiles.cpp - Pad tiles of odd sizes ------------------------------===//
//
// Expects: composite ops expanded, and tiles without layouts.
// Ensures: lanes can share each tile about evenly, and dots that are not skinny
//          suit the matrix instructions.
//
// Lanes and waves divide a tile only by powers of two, so every lane would hold
// all of a row of 781. A size is padded wherever it occurs in the launch, which
// keeps the shapes of all ops in agreement. The padding holds whatever the ops
// make of it, and is masked only where it could reach memory or a result.
//
//===----------------------------------------------------------------------===//

#include "ckc/Tile/TileOpBuilder.h"
#include "ckc/Tile/Utils.h"

namespace ckc {
#define GEN_PASS_DEF_PADTILESPASS
#include "ckc/Tile/Passes.h.inc"
} // namespace ckc

using namespace mlir;
using namespace ckc;
using namespace ckc::tile;

using Padding = DenseMap<int64_t, int64_t>;

int64_t ckc::roundUpTileSize(int64_t size, int64_t unit) {
  auto power = std::max(static_cast<int64_t>(llvm::PowerOf2Ceil(size)), unit);
  int64_t lower = power / 4 * 3;
  return lower >= size && lower % unit == 0 ? lower : power;
}

/// Whether lanes would hold far more than their share of a tile.
static bool isWasteful(Shape shape, int64_t threads) {
  constexpr int64_t kHarmless = 8;
  int64_t elements = llvm::product_of(shape);
  int64_t held = elements / std::min(elements & -elements, threads);
  return held >
         std::max(kHarmless, 2 * llvm::divideCeilSigned(elements, threads));
}

Padding ckc::choosePadding(LaunchOp launch, const Target &target) {
  constexpr int64_t kBlock = 16, kSkinny = 8, kHuge = 1 << 24;
  Schedule schedule = getSchedule(launch);
  int64_t threads = std::max<int64_t>(schedule.waves, 4) * target.waveSize;
  Padding padding;
  auto pad = [&](int64_t size, int64_t unit) {
    if (int64_t padded = roundUpTileSize(size, unit);
        padded > size && !llvm::isPowerOf2_64(size))
      padding[size] = std::max(padding.lookup(size), padded);
  };
  SmallVector<int64_t> fixed;
  launch.walk([&](Operation *op) {
    for (Shape shape : llvm::map_range(op->getResults(), getShape)) {
      // Layout assignment refuses a huge tile, and should name its true size.
      if (llvm::accumulate(shape, 1.0, std::multiplies<double>()) > kHuge)
        continue;
      for (int64_t size : shape)
        if (isWasteful(shape, threads) || (size > kBlock && size % 8 != 0))
          pad(size, 1);
    }
    auto dot = dyn_cast<DotOp>(op);
    if (!dot)
      return;
    int64_t m = getShape(dot)[0], n = getShape(dot)[1],
            k = getShape(dot.getB())[0];
    Type element = getElementTypeOrSelf(dot.getA());
    for (const MatrixInstruction &instruction :
         target.instructionsFor(*getDataType(element), getPrecision(dot))) {
      if (instruction.name() != schedule.instruction.str() ||
          !instruction.fits(m, n, k))
        continue;
      // A dot that suits the instruction that was asked for stays as it is.
      // Plain multiply-adds suit any size, so there the lanes decide.
      if (instruction.size > 1 ||
          !(isWasteful({m, n}, threads) || isWasteful({m, k}, threads) ||
            isWasteful({k, n}, threads)))
        fixed.append({m, n, k});
      return;
    }
    int64_t depth = std::max(kBlock, getElementsIn(element, 2 * kWidestAccess));
    for (auto [size, unit] : {std::pair(m, kBlock), {n, kBlock}, {k, depth}})
      if (std::min(m, n) > kSkinny && size % unit != 0)
        pad(size, unit);
  });
  // A short side of a dot grows severalfold. Another tile may have that size
  // twice over, and must not grow by the square.
  launch.walk([&](Operation *op) {
    constexpr double kMostGrowth = 8;
    for (Shape shape : llvm::map_range(op->getResults(), getShape)) {
      double growth = 1;
      for (int64_t size : shape)
        growth *= static_cast<double>(padding.lookup_or(size, size)) /
                  static_cast<double>(size);
      if (growth > kMostGrowth)
        llvm::copy_if(shape, std::back_inserter(fixed), [&](int64_t size) {
          return padding.lookup(size) > 2 * size;
        });
    }
  });
  for (int64_t size : fixed)
    padding.erase(size);
  return padding;
}

namespace {

/// Keeps the padding out of one op's effect, once all types have grown.
class Masking {
public:
  /// `shape` is what the op's `getMainTile` had before.
  Masking(Operation *op, Value tile, Shape shape)
      : b(op), padded(getShape(tile)), shape(shape) {}

  void apply(LoadOp op) { limitWindow(op); }
  void apply(StoreOp op) { limitWindow(op); }
  void apply(LookupOp op) { limitMask(op); }
  void apply(ScatterOp op) { limitMask(op); }
  void apply(AtomicOp op) { limitMask(op); }

  void apply(DotOp op) {
    for (OpOperand &operand : op->getOpOperands().take_front(2)) {
      Value tile = operand.get(), source = tile;
      while (auto transpose = source.getDefiningOp<TransposeOp>())
        source = transpose.getSource();
      // A load has zeros there already.
      if (padded[1] == shape[1] || source.getDefiningOp<LoadOp>())
        continue;
      Value depth = b.iota(getShape(tile), 1 - operand.getOperandNumber());
      operand.set(b.where(isBelow(depth, shape[1]), tile,
                          b.zeros({}, getElementTypeOrSelf(tile))));
    }
  }

  void apply(ReduceOp op) {
    if (Value inside = isInside(op.getDim()))
      op.getSourceMutable().assign(
          b.where(inside, op.getSource(), identityOf(op)));
  }

  void apply(ReduceWithOp op) { skipPadding(op); }

  /// A forward scan meets the padding only after all that counts.
  void apply(ScanOp op) {
    if (op.getReverse())
      skipPadding(op);
  }

  void apply(TakeOp op) {
    for (auto [index, size] : llvm::zip(op.getIndicesMutable(), shape))
      index.set(b.map<arith::MinUIOp>(index.get(), b.i32(size - 1)));
  }

private:
  Value isBelow(Value positions, int64_t size) {
    return b.compare(positions, arith::CmpIPredicate::slt, b.i32(size));
  }

  /// Null if the dimension has no padding.
  Value isInside(size_t dim) {
    if (padded[dim] == shape[dim])
      return {};
    return isBelow(b.iota(padded, static_cast<int64_t>(dim)), shape[dim]);
  }

  /// Sees the view through a window of the true size, in which the padding is
  /// invalid like any other coordinate outside a view.
  template <typename Op>
  void limitWindow(Op op) {
    for (int64_t dim : llvm::seq(std::ssize(shape))) {
      Value start = op.getOrigin()[dim];
      bool endsWithView = isZeroInteger(start) &&
                          op.getView().getType().getShape()[dim] == shape[dim];
      if (padded[dim] == shape[dim] || endsWithView)
        continue;
      OpFoldResult one = b.getIndexAttr(1);
      Value windows = EmbedOp::create(
          b, op.getView(), dim,
          Mixed{b.getIndexAttr(kMaxSize), b.getIndexAttr(shape[dim])},
          Mixed{one, one});
      op.getViewMutable().assign(
          SelectOp::create(b, windows, dim, Mixed{start}));
      op.getOriginMutable()[dim].assign(b.index(0));
    }
  }

  template <typename Op>
  void limitMask(Op op) {
    for (size_t dim : llvm::seq(shape.size()))
      if (Value inside = isInside(dim))
        op.getMaskMutable().assign(b.both(op.getMask(), inside));
  }

  Value identityOf(ReduceOp op) {
    Type type = getElementTypeOrSelf(op.getSource());
    bool isSum = op.getKind() == ReduceKind::Add;
    if (type.isF32())
      return b.f32(isSum ? -0.0 : NAN);
    int64_t bits = getBitWidth(type);
    return b.integer(type, isSum ? 0
                           : op.getKind() == ReduceKind::Max
                               ? llvm::minIntN(bits)
                               : llvm::maxIntN(bits));
  }

  /// A region has no known identity. So a further operand says which elements
  /// count, and the region passes over the others.
  template <typename Op>
  void skipPadding(Op op) {
    Value inside = isInside(op.getDim());
    if (!inside)
      return;
    op.getSourcesMutable().append(inside);
    SmallVector<Type> types(op.getResultTypes());
    types.push_back(getTileOrScalar(getShape(op.getResult(0)), b.getI1Type()));
    auto wider = Op::create(b, types, op->getOperands(), op.getProperties());
    wider.getRegion().takeBody(op.getRegion());
    unsigned count = op.getNumResults();
    IRRewriter(b).replaceOp(op, wider.getResults().take_front(count));

    Block *body = wider.getBody();
    Value hasFirst = body->insertArgument(count, b.getI1Type(), b.getLoc());
    Value hasSecond = body->addArgument(b.getI1Type(), b.getLoc());
    auto yield = cast<YieldOp>(body->getTerminator());
    b.setInsertionPoint(yield);
    for (OpOperand &result : yield->getOpOperands()) {
      unsigned index = result.getOperandNumber();
      Value withFirst =
          b.where(hasSecond, result.get(), body->getArgument(index));
      result.set(
          b.where(hasFirst, withFirst, body->getArgument(count + 1 + index)));
    }
    yield.getValuesMutable().append(b.map<arith::OrIOp>(hasFirst, hasSecond));
  }

  TileOpBuilder b;
  Shape padded, shape;
};

} // namespace

/// The tile whose padding could reach memory or a result. Null if there is
/// none.
static Value getMainTile(Operation *op) {
  if (isa<LoadOp, LookupOp>(op))
    return op->getResult(0);
  if (isa<StoreOp, ScatterOp, AtomicOp, DotOp, ReduceOp, ReduceWithOp, ScanOp,
          TakeOp>(op))
    return op->getOperand(0);
  return {};
}

static LogicalResult padTiles(LaunchOp launch, const Target &target) {
  Padding padding = choosePadding(launch, target);
  if (padding.empty())
    return success();
  splatConstants(launch);
  SmallVector<std::pair<Operation *, Shape>> before;
  launch.walk([&](Operation *op) {
    if (Value tile = getMainTile(op))
      before.emplace_back(op, getShape(tile));
  });
  auto grow = [&](Value value) {
    if (auto type = dyn_cast<RankedTensorType>(value.getType()))
      value.setType(
          type.clone(llvm::map_to_vector(type.getShape(), [&](int64_t size) {
            return padding.lookup_or(size, size);
          })));
  };
  launch.walk(
      [&](Block *block) { llvm::for_each(block->getArguments(), grow); });
  launch.walk([&](Operation *op) { llvm::for_each(op->getResults(), grow); });
  for (auto [op, shape] : before)
    if (Value tile = getMainTile(op); getShape(tile) != shape)
      TypeSwitch<Operation *>(op)
          .Case<LoadOp, LookupOp, StoreOp, ScatterOp, AtomicOp, DotOp, ReduceOp,
                ReduceWithOp, ScanOp, TakeOp>(
              [&](auto each) { Masking(op, tile, shape).apply(each); });
  return success();
}

template struct ckc::PassOf<ckc::impl::PadTilesPassBase,
                            forEachLaunch<padTiles>>;
