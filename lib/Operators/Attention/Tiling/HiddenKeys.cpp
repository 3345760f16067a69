//===- HiddenKeys.cpp - The keys that a score's fusion hides --------------===//

#include "HiddenKeys.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace ckc::tile;

namespace ckc {
namespace {

/// Adds to a copy of the score's fusion the ops that tell whether its values
/// are minus infinity.
class ConditionBuilder {
public:
  explicit ConditionBuilder(Block &body) : body(body), b(&body.back()) {
    fromScore.insert(body.getArgument(0));
    for (Operation &op : body)
      if (llvm::any_of(op.getOperands(),
                       [&](Value value) { return fromScore.contains(value); }))
        fromScore.insert_range(op.getResults());
  }

  /// Null if `value` is never known to be minus infinity without the score.
  Value whenHidden(Value value) {
    if (!known.contains(value)) {
      Value condition = build(value);
      known[value] = condition;
    }
    return known[value];
  }

private:
  Value build(Value value) {
    if (FloatAttr constant; matchPattern(value, m_Constant(&constant)))
      return constant.getValue().isNegInfinity() ? flag(true) : Value();
    if (auto sum = value.getDefiningOp<arith::AddFOp>()) {
      Value x = whenHidden(sum.getLhs()), y = whenHidden(sum.getRhs());
      if (x && y)
        return arith::OrIOp::create(b, x, y);
      return x ? x : y;
    }
    if (auto select = value.getDefiningOp<arith::SelectOp>()) {
      Value x = whenHidden(select.getTrueValue()),
            y = whenHidden(select.getFalseValue());
      if ((!x && !y) || fromScore.contains(select.getCondition()))
        return {};
      x = x ? x : flag(false);
      y = y ? y : flag(false);
      return arith::SelectOp::create(b, select.getCondition(), x, y);
    }
    // A computed term, such as ALiBi's, is hardly ever infinite.
    if (!isLoaded(value) || !value.getType().isF32())
      return {};
    return arith::CmpFOp::create(b, arith::CmpFPredicate::OEQ, value,
                                 b.f32(-INFINITY));
  }

  bool isLoaded(Value value) {
    if (auto widened = value.getDefiningOp<arith::ExtFOp>())
      value = widened.getIn();
    return value.getParentBlock() == &body && !fromScore.contains(value) &&
           (isa<BlockArgument>(value) || value.getDefiningOp<ReadOp>());
  }

  Value flag(bool value) { return arith::ConstantIntOp::create(b, value, 1); }

  Block &body;
  TileOpBuilder b;
  DenseSet<Value> fromScore;
  DenseMap<Value, Value> known;
};

} // namespace

HidingCondition::HidingCondition(ck::AttentionOp op) {
  if (op.getScore().empty())
    return;
  IRMapping copies;
  op.getScore().cloneInto(&region, copies);
  Block &body = region.front();
  Value hidden = ConditionBuilder(body).whenHidden(body.back().getOperand(0));
  body.back().setOperands(hidden ? ValueRange(hidden) : ValueRange());
  for (Operation &each :
       llvm::make_early_inc_range(llvm::drop_begin(llvm::reverse(body))))
    if (each.use_empty())
      each.erase();
  for (auto [argument, view] :
       llvm::zip(body.getArguments().drop_front(), op.getScoreInputs()))
    if (!argument.use_empty())
      inputs.push_back(view);
}

bool HidingCondition::variesAlong(IndexAnalysis &analysis, int64_t axis) {
  auto isAlongAxis = [&](ck::CoordinateOp coordinate) {
    return std::cmp_equal(coordinate.getAxis(), axis);
  };
  return llvm::any_of(region.getOps<ck::CoordinateOp>(), isAlongAxis) ||
         llvm::any_of(inputs, [&](Value view) {
           return !analysis.isBroadcast(view, axis);
         });
}

int64_t HidingCondition::accessWidth(IndexAnalysis &analysis) {
  int64_t width = region.getOps<ReadOp>().empty() ? kWidestAccess : 1;
  for (Value view : inputs)
    if (!analysis.isBroadcast(view, 3))
      width = std::min(width, analysis.vectorWidth(view, 3));
  return width;
}

Value countHiddenKeys(TileBuilder &b, const KeyScan &scan) {
  Value all = b.toI32(scan.keys);
  // Looks at the block of `width` keys that is `number` blocks from the end.
  auto countIn = [&](Value number, int64_t width) {
    Value mirrored = b.sub(b.add(b.ceilDiv(scan.keys, width), -1), number);
    Value firstKey =
        b.mul(b.max(b.where(scan.isFromEnd, mirrored, number), 0), width);
    Dims shape = {b.shapeOf(scan.hasRow)[0], width};
    Value key = b.map<arith::AddIOp>(b.iota(shape, 1), b.toI32(firstKey));
    Value fromEnd =
        b.map<arith::SubIOp>(b.splat(b.sub(all, b.i32(1)), shape), key);
    Value distance = b.where(b.splat(scan.isFromEnd, shape), fromEnd, key);
    distance = b.where(b.less(key, b.splat(all, shape)), distance, all);
    Value counts = b.where(scan.isHidden(shape, firstKey), all, distance);
    counts = b.where(scan.hasRow, b.reduce(ReduceKind::Min, counts, 1), all);
    return b.reduce(ReduceKind::Min, counts, 0);
  };
  // A narrow first look keeps the cost low where nothing is hidden.
  constexpr int64_t kFirstLook = 16;
  Value zero = b.index(0), steps = b.ceilDiv(scan.keys, scan.step);
  TileBuilder::Values initial = {zero, countIn(zero, kFirstLook)};
  auto loop = scf::WhileOp::create(b, ValueRange(initial).getTypes(), initial,
                                   nullptr, nullptr);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToEnd(loop.getBeforeBody());
  ValueRange state = loop.getBeforeArguments();
  Value isOpen = b.compare(state[1], arith::CmpIPredicate::eq, all);
  scf::ConditionOp::create(b, b.both(isOpen, b.less(state[0], steps)), state);
  b.setInsertionPointToEnd(loop.getAfterBody());
  Value number = loop.getAfterArguments()[0];
  scf::YieldOp::create(
      b, TileBuilder::Values{b.add(number, 1), countIn(number, scan.step)});
  return loop.getResult(1);
}

} // namespace ckc
