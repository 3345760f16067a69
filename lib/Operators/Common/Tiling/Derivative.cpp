//===- Derivative.cpp - The derivative of a fusion ------------------------===//
//
// This is forward-mode differentiation: each value that depends on the argument
// gets a *tangent*, which is its derivative. Unlike the reverse mode, that
// keeps a NaN in the branch that a `select` rejects out of the result. A
// tangent of zero stays zero, even through an infinite slope, as in
// `sqrt(max(x, 0))`.
//
//===----------------------------------------------------------------------===//

#include "Derivative.h"

#include "TileBuilder.h"

#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/TypeSwitch.h"

#include <limits>
#include <numbers>

using namespace mlir;

namespace ckc {
namespace {

using std::numbers::inv_sqrtpi, std::numbers::ln10, std::numbers::ln2;

class Differentiator {
public:
  Differentiator(Block &body, unsigned argument) : b(&body.back()) {
    tangents[body.getArgument(argument)] = b.f32(1);
  }

  LogicalResult visit(Operation *op) {
    bool varies = llvm::any_of(op->getOperands(), [&](Value operand) {
      return tangents.lookup(operand) != nullptr;
    });
    if (!varies ||
        isa<math::FloorOp, math::CeilOp, math::RoundOp, math::RoundEvenOp,
            math::TruncOp>(op) ||
        (!isa<FloatType>(op->getResult(0).getType()) &&
         !isa<arith::BitcastOp>(op)))
      return success();
    Value tangent = op->getNumOperands() == 1 ? ofUnary(op) : ofOthers(op);
    if (!tangent)
      return emitError(op->getLoc())
             << "'" << op->getName() << "' has no derivative, so the gradient "
             << "cannot pass through it";
    tangents[op->getResult(0)] = tangent;
    return success();
  }

  Value tangentOf(Value value) {
    Value tangent = tangents.lookup(value);
    return tangent ? tangent : b.f32(0);
  }

private:
  // A null tangent is zero.
  Value add(Value x, Value y) {
    if (x && y)
      return b.createOrFold<arith::AddFOp>(x, y);
    return x ? x : y;
  }
  Value mul(Value x, Value y) {
    return x ? b.createOrFold<arith::MulFOp>(y, x) : x;
  }
  Value div(Value x, Value y) {
    return x ? b.createOrFold<arith::DivFOp>(x, y) : x;
  }
  Value negate(Value x) { return x ? b.createOrFold<arith::NegFOp>(x) : x; }
  Value add(Value x, double y) { return add(x, b.f32(y)); }
  Value mul(Value x, double y) { return mul(b.f32(y), x); }
  Value inverse(Value x) { return div(b.f32(1), x); }
  Value oneLess(Value x) { return add(negate(x), 1); }
  Value wide(Value x) { return b.convert(x, b.getF32Type()); }

  Value choose(arith::CmpFPredicate how, Value x, Value y, Value then,
               Value otherwise) {
    return b.where(arith::CmpFOp::create(b, how, x, y), then, otherwise);
  }

  /// `result`, a multiple of `tangent`, but zero wherever that is zero.
  Value chain(Value tangent, Value result) {
    if (!tangent || matchPattern(tangent, m_Constant()))
      return tangent && matchPattern(tangent, m_AnyZeroFloat()) ? tangent
                                                                : result;
    return choose(arith::CmpFPredicate::OEQ, tangent, b.f32(0), tangent,
                  result);
  }

  /// An exponential may overflow where the whole does not, as in a sigmoid. A
  /// finite tangent lets the factor of zero that follows cancel it.
  Value keepFinite(Value tangent) {
    constexpr double kMost = std::numeric_limits<float>::max();
    return b.map<arith::MinimumFOp>(
        b.map<arith::MaximumFOp>(tangent, b.f32(-kMost)), b.f32(kMost));
  }

  Value sign(Value x) {
    return choose(arith::CmpFPredicate::OEQ, x, b.f32(0), x,
                  b.map<math::CopySignOp>(b.f32(1), x));
  }

  Value ofUnary(Operation *op) {
    Value tangent = tangents[op->getOperand(0)];
    if (isa<arith::ExtFOp, arith::TruncFOp>(op))
      return tangent;
    if (isa<arith::BitcastOp>(op))
      return {};
    // What the slope does not use is erased later.
    Value x = wide(op->getOperand(0)), y = wide(op->getResult(0));
    Value square = mul(x, x);
    auto rsqrt = [&](Value z) { return b.map<math::RsqrtOp>(z); };
    auto bell = [&](double height) {
      return mul(b.map<math::ExpOp>(negate(square)), height);
    };
    Value slope =
        TypeSwitch<Operation *, Value>(op)
            .Case([&](arith::NegFOp) { return b.f32(-1); })
            .Case([&](math::AbsFOp) { return sign(x); })
            .Case([&](math::ExpOp) { return y; })
            .Case([&](math::Exp2Op) { return mul(y, ln2); })
            .Case([&](math::ExpM1Op) { return b.map<math::ExpOp>(x); })
            .Case([&](math::LogOp) { return inverse(x); })
            .Case([&](math::Log2Op) { return inverse(mul(x, ln2)); })
            .Case([&](math::Log10Op) { return inverse(mul(x, ln10)); })
            .Case([&](math::Log1pOp) { return inverse(add(x, 1)); })
            .Case([&](math::SqrtOp) { return div(b.f32(0.5), y); })
            .Case([&](math::RsqrtOp) { return div(mul(y, -0.5), x); })
            .Case([&](math::CbrtOp) { return inverse(mul(mul(y, y), 3)); })
            .Case([&](math::SinOp) { return b.map<math::CosOp>(x); })
            .Case([&](math::CosOp) { return negate(b.map<math::SinOp>(x)); })
            .Case([&](math::TanOp) { return add(mul(y, y), 1); })
            .Case([&](math::AsinOp) { return rsqrt(oneLess(square)); })
            .Case([&](math::AcosOp) { return negate(rsqrt(oneLess(square))); })
            .Case([&](math::AtanOp) { return inverse(add(square, 1)); })
            .Case([&](math::SinhOp) { return b.map<math::CoshOp>(x); })
            .Case([&](math::CoshOp) { return b.map<math::SinhOp>(x); })
            .Case([&](math::TanhOp) { return oneLess(mul(y, y)); })
            .Case([&](math::AsinhOp) { return rsqrt(add(square, 1)); })
            .Case([&](math::AcoshOp) { return rsqrt(add(square, -1)); })
            .Case([&](math::AtanhOp) { return inverse(oneLess(square)); })
            .Case([&](math::ErfOp) { return bell(2 * inv_sqrtpi); })
            .Case([&](math::ErfcOp) { return bell(-2 * inv_sqrtpi); })
            .Default(Value());
    if (!slope)
      return {};
    Value result = mul(tangent, slope);
    if (!matchPattern(slope, m_Constant()))
      result = chain(tangent, result);
    return isa<math::ExpOp, math::Exp2Op, math::ExpM1Op>(op)
               ? keepFinite(result)
               : result;
  }

  Value ofOthers(Operation *op) {
    using enum arith::CmpFPredicate;
    if (auto select = dyn_cast<arith::SelectOp>(op)) {
      Value then = tangentOf(select.getTrueValue());
      return b.where(select.getCondition(), then,
                     tangentOf(select.getFalseValue()));
    }
    Value first = op->getOperand(0), second = op->getOperand(1);
    Value x = wide(first), y = wide(second), z = wide(op->getResult(0));
    Value dx = tangents.lookup(first), dy = tangents.lookup(second);
    auto ofProduct = [&] {
      Value left = mul(dx, y);
      return add(left, mul(dy, x));
    };
    return TypeSwitch<Operation *, Value>(op)
        .Case([&](arith::AddFOp) { return add(dx, dy); })
        .Case([&](arith::SubFOp) { return add(dx, negate(dy)); })
        .Case([&](arith::MulFOp) { return ofProduct(); })
        .Case([&](math::FmaOp fma) {
          return add(ofProduct(), tangents.lookup(fma.getC()));
        })
        .Case([&](arith::DivFOp) {
          Value top = add(dx, negate(chain(dy, mul(dy, z))));
          return matchPattern(y, m_Constant()) ? div(top, y)
                                               : chain(top, div(top, y));
        })
        .Case([&](arith::RemFOp) {
          return add(dx, negate(mul(dy, b.map<math::TruncOp>(div(x, y)))));
        })
        .Case<arith::MaximumFOp, arith::MaxNumFOp, arith::MinimumFOp,
              arith::MinNumFOp>([&](auto) {
          Value then = tangentOf(second);
          return choose(OEQ, z, y, then, tangentOf(first));
        })
        .Case([&](math::ClampFOp clamp) {
          Value then = tangentOf(first), high = wide(clamp.getMax());
          Value inside = choose(OGE, x, y, then, tangentOf(second));
          return choose(OGT, x, high, tangentOf(clamp.getMax()), inside);
        })
        .Case([&](math::CopySignOp) {
          Value was = sign(x);
          return mul(tangentOf(first), mul(was, sign(z)));
        })
        .Case([&](math::Atan2Op) {
          Value turn = mul(dx, y), norm = mul(x, x);
          turn = add(turn, negate(mul(dy, x)));
          return div(turn, add(norm, mul(y, y)));
        })
        .Case([&](math::PowFOp) {
          Value zero = b.f32(0);
          Value alongBase = mul(b.map<math::PowFOp>(x, add(y, -1)), y);
          alongBase = chain(dx, mul(dx, choose(OEQ, y, zero, zero, alongBase)));
          Value alongExponent = mul(b.map<math::LogOp>(x), z);
          alongExponent = mul(dy, choose(OEQ, x, zero, zero, alongExponent));
          return add(alongBase, chain(dy, alongExponent));
        })
        .Default(Value());
  }

  TileBuilder b;
  DenseMap<Value, Value> tangents;
};

} // namespace

/// The operand that a `select` takes where it does not take minus infinity.
static Value skipMask(Value value) {
  auto select = value.getDefiningOp<arith::SelectOp>();
  if (select && matchPattern(select.getFalseValue(), m_NegInfFloat()))
    return skipMask(select.getTrueValue());
  if (select && matchPattern(select.getTrueValue(), m_NegInfFloat()))
    return skipMask(select.getFalseValue());
  return value;
}

static void eraseUnused(Block &body) {
  for (Operation &op :
       llvm::make_early_inc_range(llvm::drop_begin(llvm::reverse(body))))
    if (op.use_empty())
      op.erase();
}

LogicalResult differentiate(Region &fusion, unsigned argument,
                            Region &derivative) {
  IRMapping copies;
  fusion.cloneInto(&derivative, copies);
  Block &body = derivative.front();
  Operation &yield = body.back();
  yield.setOperand(0, skipMask(yield.getOperand(0)));
  eraseUnused(body);
  auto ops =
      llvm::to_vector(llvm::make_pointer_range(body.without_terminator()));
  Differentiator differentiator(body, argument);
  for (Operation *op : ops)
    if (failed(differentiator.visit(op)))
      return failure();
  yield.setOperand(0, differentiator.tangentOf(yield.getOperand(0)));
  eraseUnused(body);
  return success();
}

} // namespace ckc
