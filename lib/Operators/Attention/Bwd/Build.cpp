//===- Build.cpp - Attention's gradient as a ck.attention_bwd -------------===//

#include "Problem.h"

#include "lib/Operators/Attention/Build.h"

using namespace mlir;

namespace ckc {

/// A caller that brings its own fusion names the gradients of that fusion's
/// views `dscore0`, `dscore1` and so on.
static SmallVector<Value> scoreGradients(ProgramBuilder &builder) {
  constexpr int kRepeated = ProgramBuilder::kRepeated;
  if (Value bias = builder.view("dbias"))
    return {bias};
  if (const TensorSpec *slopes = builder.find("dslopes"))
    return {builder.view(*slopes, {0, 1, kRepeated, kRepeated},
                         {slopes->axes[0].size, slopes->axes[1].size, 1, 1})};
  SmallVector<Value> views;
  while (Value view = builder.given("dscore" + std::to_string(views.size())))
    views.push_back(view);
  return views;
}

FusionSite buildAttentionBwd(ProgramBuilder &builder, const Problem &problem) {
  const auto &attention = static_cast<const AttentionBwdProblem &>(problem);
  std::map<std::string, Value> views;
  for (const char *name :
       {"q", "k", "v", "o", "lse", "do", "dq", "dk", "dv", "dlse", "sinks",
        "dsinks", "q_start", "kv_start", "kv_len", "rng_state"})
    views[name] = builder.view(name);
  SmallVector<Value> score = scoreViews(builder, attention);
  if (attention.centresSlopeGradient())
    score.push_back(Value(score.front()));
  SmallVector<Value> gradients = scoreGradients(builder);
  Value maxQueries =
      boundOf(builder, attention, "max_queries", attention.maxSeq);
  Value maxKeys = boundOf(builder, attention, "max_keys", attention.maxKvSeq);
  Value scale = builder.real("scale", attention.scale);
  Value dropout = dropoutOf(builder, attention);
  return finishAttention(
      ck::AttentionBwdOp::create(
          builder, views["q"], views["k"], views["v"], views["o"], views["lse"],
          views["do"], views["dq"], views["dk"], views["dv"], scale,
          views["dlse"], views["sinks"], views["dsinks"], views["q_start"],
          views["kv_start"], views["kv_len"], maxQueries, maxKeys, score,
          gradients, dropout, views["rng_state"], DenseI64ArrayAttr(),
          /*bottom_right=*/false, /*schedule=*/nullptr),
      attention);
}

} // namespace ckc
