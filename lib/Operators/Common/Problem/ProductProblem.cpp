//===- ProductProblem.cpp - What GEMM and convolution share ---------------===//

#include "ProductProblem.h"

#include "ckc/Support/Error.h"

#include <algorithm>

namespace ckc {

constexpr size_t kMaxEpilogueSteps = 16;
constexpr Names<2> kRoundings = {"nearest", "zero"};
constexpr Names<2> kPrecisions = {"exact", "tf32"};
constexpr Names<2> kScaleExtents = {"tensor", "channel"};

static std::string nameOf(EpilogueOp op) {
  return std::string(kEpilogues.at(static_cast<size_t>(op)));
}

DataType ProductProblem::aOperandType() const {
  return bitWidth(bType) > bitWidth(aType) ? bType : aType;
}

DataType ProductProblem::bOperandType() const {
  return bitWidth(aType) > bitWidth(bType) ? aType : bType;
}

DataType ProductProblem::accumulatorType() const {
  return isInteger(aOperandType()) ? DataType::I32 : DataType::F32;
}

std::vector<EpilogueStep> ProductProblem::steps() const {
  std::vector<EpilogueStep> result;
  std::map<EpilogueOp, int> uses;
  DataType running = accumulatorType();
  bool isWideFloat = !isInteger(outType) && !isFloat8(outType);
  for (EpilogueOp op : epilogue) {
    EpilogueStep step = {op, nameOf(op), DataType::F32, DataType::F32};
    if (int use = ++uses[op]; use > 1)
      step.tensor += std::to_string(use);
    using enum EpilogueOp;
    switch (op) {
    case Bias:
      step.tensorType = biasType.value_or(running == DataType::I32 ? running
                                          : isWideFloat ? outType
                                                        : DataType::F32);
      break;
    case Residual:
      step.tensorType = outType;
      break;
    case Scale:
    case RowScale:
    case ColScale:
      break;
    case Relu:
    case Gelu:
    case GeluTanh:
    case Silu:
    case Tanh:
      step.tensor.clear();
    }
    if (op == Relu || isInteger(step.tensorType))
      step.arithmetic = running;
    running = step.arithmetic;
    result.push_back(std::move(step));
  }
  return result;
}

void ProductProblem::describeProduct(FlagList &flags, const std::string &a,
                                     const std::string &b,
                                     const std::string &primal) {
  DataType common = aType;
  flags.type("dtype", "f32, f16 (default), bf16, i8, u8, fp8, bf8, ...", common,
             DataType::F16, /*isPrinted=*/true);
  flags.type(a + "-dtype", "of " + a + " alone", aType, common);
  flags.type(b + "-dtype", "of " + b + " alone", bType, common);
  DataType result = isInteger(aOperandType()) ? DataType::I32 : aOperandType();
  if (!primal.empty())
    flags.type(primal + "-dtype", "of " + primal + ", and so of the result",
               result, result);
  flags.type("out-dtype", "of the result (--dtype, but i32 for i8)", outType,
             result);
  flags.toggle("dequantize", "scale narrow weights, for each output channel",
               dequantize);
  if (flags.declare("epilogue", "STEP,...",
                    "applied in order: " + joinText(kEpilogues, ", ")) &&
      flags.text("epilogue") != "none")
    for (const std::string &step : splitText(flags.text("epilogue"), ','))
      epilogue.push_back(static_cast<EpilogueOp>(
          parseChoice("a step of --epilogue", step, kEpilogues)));
  if (!epilogue.empty())
    flags.print("epilogue", joinText(epilogue, ",", nameOf));
  flags.needs("scale-per", std::ranges::count(epilogue, EpilogueOp::Scale),
              "--epilogue scale");
  flags.needs("bias-dtype", std::ranges::count(epilogue, EpilogueOp::Bias),
              "--epilogue bias");
  flags.choice("scale-per", "one scale for the tensor (default) or channel",
               scalePerChannel, kScaleExtents);
  DataType ofBias = biasType.value_or(common);
  flags.type("bias-dtype", "of the bias", ofBias, common, biasType.has_value());
  if (flags.has("bias-dtype"))
    biasType = ofBias;
  flags.choice("rounding", "to bf16 or integers: nearest (default), zero",
               rounding, kRoundings);
  flags.choice("precision",
               "exact (default), or tf32, which may cut f32 operands",
               precision, kPrecisions);
}

static bool isFnuz(DataType type) {
  return type == DataType::F8E4M3FNUZ || type == DataType::F8E5M2FNUZ;
}

void ProductProblem::check(Conditions &) const {
  DataType a = aOperandType();
  DataType b = bOperandType();
  std::string inputs = concat(toString(aType), " and ", toString(bType));
  for (DataType type : {aType, bType})
    if (isInteger(type) && bitWidth(type) > 8)
      throw InputError(toString(type),
                       " is a type for outputs only; multiply i8 or u8 inputs");
  for (DataType type : {outType, biasType.value_or(outType)})
    if (type == DataType::U32 || bitWidth(type) > 32)
      throw InputError(
          "a product accumulates in 32 bits, and has no tensor of ",
          toString(type), "; use i32");
  if (a != b && !(isInteger(a) && isInteger(b)) &&
      !(isFloat8(a) && isFloat8(b) && isFnuz(a) == isFnuz(b)))
    throw InputError(
        "cannot multiply ", inputs,
        "; the types must be equal, or one must be narrower, or "
        "both must be 8-bit integers, or 8-bit floats of one family");
  if (dequantize && bitWidth(bType) >= bitWidth(aType))
    throw InputError("--dequantize needs weights narrower than the "
                     "activations, such as bf16 and i8, but the inputs are ",
                     inputs);
  if (epilogue.size() > kMaxEpilogueSteps)
    throw InputError("the epilogue has ", epilogue.size(),
                     " steps, and may have at most ", kMaxEpilogueSteps);
  if (rounding == OutputRounding::TowardZero &&
      (outType == DataType::F16 || isFloat8(outType)))
    throw InputError("--rounding zero applies to bf16 and integer outputs, but "
                     "the output is ",
                     toString(outType), "; leave it out");
}

std::vector<TensorSpec> ProductProblem::tensors() const {
  auto [a, b, result, channelOfB, channelOfResult, rowOfResult] = core();
  std::vector<TensorSpec> all = {a, b};
  if (dequantize)
    all.push_back(packedTensor(b.name + "_scale", aType, TensorRole::Prologue,
                               b.shape(), channelOfB));
  for (const EpilogueStep &step : steps()) {
    if (step.tensor.empty())
      continue;
    FileAxes varies = channelOfResult;
    if (step.op == EpilogueOp::RowScale)
      varies = rowOfResult;
    else if (step.op == EpilogueOp::Scale && !scalePerChannel)
      varies = FileAxes(1);
    all.push_back(packedTensor(step.tensor, step.tensorType,
                               TensorRole::Epilogue, result.shape(), varies));
    if (step.op == EpilogueOp::Residual) {
      all.back().axes = result.axes;
      all.back().fileAxes = result.fileAxes;
    }
  }
  all.push_back(result);
  return all;
}

void ProductProblem::adaptToFiles(const Shapes &files,
                                  const FlagValues &given) {
  if (files.contains("scale") && !given.contains("scale-per"))
    scalePerChannel = std::ranges::any_of(
        files.at("scale"), [](int64_t size) { return size != 1; });
}

} // namespace ckc
