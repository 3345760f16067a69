//===- Interpret.cpp - What a ck.attention_bwd must compute ---------------===//

#include "lib/Operators/Attention/Interpret.h"

#include "Reference.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace ckc::interpreter;

namespace ckc {

/// The derivative of the score's fusion with respect to one of its arguments.
/// It comes from differences, so that it owes nothing to the compiler's rules.
/// The interval spans the slopes on either side, and so takes in any kink.
static reference::GradientSpec::Derivative
estimateDerivative(const AttentionInterpreter &host, Region &fusion,
                   unsigned argument) {
  // Rounding to 16 bits makes stairs, whose slope counts as 1. A step must span
  // many of them.
  bool rounds = !fusion.getOps<arith::TruncFOp>().empty();
  return [&host, argument, rounds](const reference::ScoreRun &run,
                                   std::span<const float> scores,
                                   std::span<Expected> slopes) {
    double share = rounds ? 0x1p-4 : 0x1p-8, stair = rounds ? 0x1p-8 : 0;
    std::vector<double> steps(scores.size());
    auto moved = [&](double direction) {
      return host.modify(run, scores, [&](unsigned number, Numbers &values) {
        if (number != argument)
          return;
        for (auto [value, step] : llvm::zip_equal(values, steps)) {
          step = share * std::max(std::abs(value.value), 1.0);
          value = Expected::exactly(value.value + direction * step);
        }
      });
    };
    Numbers below = moved(-1), here = moved(0), above = moved(1);
    for (auto [slope, step, low, middle, high] :
         llvm::zip_equal(slopes, steps, below, here, above)) {
      double central = (high.value - low.value) / (2 * step);
      double bend = std::abs(high.value - 2 * middle.value + low.value);
      double noise = radius(low) + radius(high) +
                     stair * (std::abs(low.value) + std::abs(high.value));
      double slack = step * step + stair / share;
      slope = Expected::around(central, (bend + noise) / (2 * step) +
                                            slack * std::abs(central));
    }
  };
}

void ck::AttentionBwdOp::interpret(const Frame &frame) {
  AttentionInterpreter host(*this, AttentionOperands(*this), frame);
  Shape q = host.sizes(getQ());
  host.check("dout", getDout(), host.sizes(getO()));
  host.check("dlse", getDlse(), q.drop_back());
  host.check("dq", getDq(), q);
  host.check("dk", getDk(), host.sizes(getK()));
  host.check("dv", getDv(), host.sizes(getV()));
  host.check("dsinks", getDsinks(), q[1]);
  reference::GradientSpec spec = {.forward = host.specify(),
                                  .dout = host.input(getDout()),
                                  .dlse = host.input(getDlse()),
                                  .dq = host.output(getDq()),
                                  .dk = host.output(getDk()),
                                  .dv = host.output(getDv()),
                                  .dsinks = host.output(getDsinks())};
  spec.forward.o = host.input(getO());
  spec.forward.lse = host.input(getLse());
  if (!getScore().empty())
    spec.slope = estimateDerivative(host, getScore(), 0);
  for (auto [number, gradient] : llvm::enumerate(getScoreGradients())) {
    tile::Dims shape = {host.entries, q[1], q[2], host.sizes(getK())[2]};
    for (auto [needed, size] :
         llvm::zip(shape, cast<tile::ViewType>(gradient.getType()).getShape()))
      needed = size == 1 ? 1 : needed;
    host.check("a gradient of score", gradient, shape);
    spec.inputs.push_back({host.output(gradient),
                           estimateDerivative(host, getScore(), 1 + number)});
  }
  host.run(spec.forward, [&] { return reference::attentionGradient(spec); });
}

} // namespace ckc
