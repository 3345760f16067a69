//===- Reference.h - The reference for attention's gradient ---------------===//

#pragma once

#include "lib/Operators/Attention/Reference.h"

namespace ckc::reference {

struct GradientSpec {
  /// Gives the derivative of a run of modified scores, from the scaled scores
  /// before their modification. An empty one stands for 1.
  using Derivative = std::function<void(
      const ScoreRun &, std::span<const float>, std::span<Expected>)>;

  /// The gradient of a tensor that modifies the scores. It has their four axes,
  /// and is summed along those of size 1.
  struct Input {
    View gradient;
    Derivative derivative = {};
  };

  /// Its `o` and `lse` are read, and taken as exact.
  AttentionSpec forward;
  /// `dlse` and `dsinks` are optional.
  View dout, dlse, dq, dk, dv, dsinks;
  /// With respect to the score itself.
  Derivative slope = {};
  std::vector<Input> inputs = {};
  /// Whether the operands are random, so that the errors of rounding P and dS
  /// partly cancel. If not, the intervals allow for their worst case.
  bool isRandom = false;
};

/// Throws `InputError` if an index tensor points outside the others.
std::unique_ptr<Reference> attentionGradient(GradientSpec spec);

} // namespace ckc::reference
