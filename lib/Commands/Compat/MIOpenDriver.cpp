//===- MIOpenDriver.cpp - Convolutions as MIOpen logs them ----------------===//
//
// A line describes one layer, and `-F` picks among its passes. A transposed
// layer is the ordinary convolution from its output back to its input, with the
// same filter. Its forward pass is that convolution's data gradient, and its
// data gradient is that convolution itself.
//
//===----------------------------------------------------------------------===//

#include "Translators.h"

#include <algorithm>
#include <map>
#include <utility>

namespace ckc::compat {
namespace {

constexpr std::string_view kUsage =
    R"(usage: MIOpenDriver conv|convfp16|convbfp16|convint8 [flags]

Takes a convolution as MIOPEN_ENABLE_LOGGING_CMD=1 logs it:

  MIOpenDriver convfp16 -n 128 -c 192 -H 71 -W 71 -k 128 -y 3 -x 3 -p 1 -q 1 -u 2 -v 2 -F 1

-F adds 1 for the forward pass, 2 for the data gradient and 4 for the weight
gradient. 0, the default, is all three. -m trans transposes the convolution.)";

constexpr std::string_view kCommands[] = {"conv", "convfp16", "convbfp16",
                                          "convint8"};
constexpr std::string_view kTypes[] = {"f32", "f16", "bf16", "i8"};
constexpr std::string_view kLayouts[] = {"NCHW", "NHWC", "NCDHW", "NDHWC"};
constexpr std::string_view kPadModes[] = {"default", "same", "valid"};
constexpr std::string_view kModes[] = {"conv", "trans"};

struct Flag {
  char letter;
  const char *name, *fallback;
};

constexpr Flag kFlags[] = {{'n', "batchsize", "100"},
                           {'c', "in_channels", "3"},
                           {'k', "out_channels", "32"},
                           {'g', "group_count", "1"},
                           {'!', "in_d", "32"},
                           {'H', "in_h", "32"},
                           {'W', "in_w", "32"},
                           {'@', "fil_d", "3"},
                           {'y', "fil_h", "3"},
                           {'x', "fil_w", "3"},
                           {'$', "pad_d", "0"},
                           {'p', "pad_h", "0"},
                           {'q', "pad_w", "0"},
                           {'#', "conv_stride_d", "1"},
                           {'u', "conv_stride_h", "1"},
                           {'v', "conv_stride_w", "1"},
                           {'^', "dilation_d", "1"},
                           {'l', "dilation_h", "1"},
                           {'j', "dilation_w", "1"},
                           {'%', "trans_output_pad_d", "0"},
                           {'Y', "trans_output_pad_h", "0"},
                           {'X', "trans_output_pad_w", "0"},
                           {'_', "spatial_dim", "2"},
                           {'I', "in_layout", "NCHW"},
                           {'f', "fil_layout", "NCHW"},
                           {'O', "out_layout", "NCHW"},
                           {'F', "forw", "0"},
                           {'m', "mode", "conv"},
                           {'z', "pad_mode", "default"},
                           {'b', "bias", "0"},
                           {'M', "math_type", "-1"},
                           {'V', "verify", "1"},
                           {'t', "time", "0"},
                           {'i', "iter", "10"},
                           {'w', "wall", "0"},
                           {'s', "search", "0"},
                           {'S', "solution", "-1"},
                           {'P', "printconv", "1"},
                           {'G', "gpualloc", "0"}};

class Values {
public:
  explicit Values(Words args) {
    for (const Flag &flag : kFlags)
      values[flag.name] = flag.fallback;
    for (size_t i = 0; i < args.size(); i += 2) {
      const auto *flag = std::ranges::find_if(kFlags, [&](const Flag &each) {
        return args[i] == std::string{'-', each.letter} ||
               args[i] == std::string("--") + each.name;
      });
      if (flag == std::end(kFlags))
        throw InputError("unknown MIOpenDriver flag '", args[i],
                         "'; leave it out");
      if (i + 1 == args.size())
        throw InputError(args[i], " needs a value");
      values[flag->name] = args[i + 1];
    }
  }

  const std::string &text(const std::string &name) const {
    return values.at(name);
  }

  int64_t number(const std::string &name, int64_t min = 0,
                 int64_t max = kMaxSize) const {
    return parseInteger("--" + name, text(name), min, max);
  }

  bool isChannelsLast(const std::string &name) const {
    return parseChoice("--" + name, text(name), kLayouts) % 2 == 1;
  }

  bool isTransposed() const {
    return parseChoice("--mode", text("mode"), kModes) == 1;
  }

private:
  std::map<std::string, std::string> values;
};

/// One spatial axis of the ordinary convolution.
struct Axis {
  int64_t input, filter, stride, dilation, padLeft = 0, padRight = 0;

  int64_t reach() const { return dilation * (filter - 1) + 1; }
};

/// `letter` ends the names of the axis's flags.
Axis readAxis(const Values &values, char letter) {
  auto read = [&](const std::string &name, int64_t min) {
    return values.number(name + letter, min);
  };
  Axis axis = {read("in_", 1), read("fil_", 1), read("conv_stride_", 1),
               read("dilation_", 1)};
  std::string_view padMode =
      kPadModes[parseChoice("--pad_mode", values.text("pad_mode"), kPadModes)];
  int64_t padding = 0;
  if (padMode == "default" || values.isTransposed())
    padding = 2 * read("pad_", 0);
  else if (padMode == "same")
    padding = std::max<int64_t>((axis.input - 1) / axis.stride * axis.stride +
                                    axis.reach() - axis.input,
                                0);
  axis.padLeft = padding / 2;
  axis.padRight = padding - axis.padLeft;
  if (!values.isTransposed())
    return axis;

  int64_t added = read("trans_output_pad_", 0);
  if (added >= axis.stride)
    throw InputError("--trans_output_pad_", letter, " is ", added,
                     ", but must be less than the stride, ", axis.stride);
  axis.input = (axis.input - 1) * axis.stride - padding + axis.reach() + added;
  if (axis.input < 1 || axis.input > kMaxSize)
    throw InputError("the transposed convolution's output has size ",
                     axis.input, " along ", letter,
                     ", but that must be from 1 to ", kMaxSize,
                     "; check --pad_", letter, " and --conv_stride_", letter);
  return axis;
}

/// The flags that all passes of the ordinary convolution take.
std::string describeConv(const Values &values, std::span<const Axis> axes) {
  std::string flags = concat(" --n ", values.number("batchsize"), " --groups ",
                             values.number("group_count"));
  for (auto [name, field] : {std::pair("input", &Axis::input),
                             {"filter", &Axis::filter},
                             {"stride", &Axis::stride},
                             {"dilation", &Axis::dilation},
                             {"pad-left", &Axis::padLeft},
                             {"pad-right", &Axis::padRight}})
    flags += concat(" --", name, " ", joinText(axes, "x", field));
  std::string x = "in", y = "out";
  if (values.isTransposed())
    std::swap(x, y);
  auto layoutOf = [&](const std::string &side) {
    return values.isChannelsLast(side + "_layout") ? "nhwc" : "nchw";
  };
  return concat(flags, " --c ", values.number(x + "_channels"), " --k ",
                values.number(y + "_channels"), " --layout ", layoutOf(x),
                " --out-layout ", layoutOf(y), " --filter-layout ",
                values.isChannelsLast("fil_layout") ? "kyxc" : "kcyx");
}

/// The flags of `reduce` that sum the layer's output over its images and
/// pixels.
std::string describeBiasGradient(const Values &values,
                                 std::span<const Axis> axes) {
  std::vector<int64_t> shape = {values.number("batchsize")}, summed = {0};
  bool isLast = values.isChannelsLast("out_layout");
  for (const Axis &axis : axes) {
    int64_t slack = axis.input + axis.padLeft + axis.padRight - axis.reach();
    summed.push_back(std::ssize(shape) + !isLast);
    shape.push_back(values.isTransposed() ? axis.input
                                          : slack / axis.stride + 1);
  }
  shape.insert(isLast ? shape.end() : shape.begin() + 1,
               values.number("out_channels"));
  return concat(" --shape ", joinText(shape, "x"), " --axes ",
                joinText(summed, ","));
}

std::vector<Pass> listPasses(const Values &values, std::string_view type) {
  std::vector<Axis> axes;
  for (char letter :
       std::string_view("dhw").substr(3 - values.number("spatial_dim", 2, 3)))
    axes.push_back(readAxis(values, letter));
  std::string conv = describeConv(values, axes);
  if (values.number("math_type", -1, 1) == 0 && type == "f32")
    conv += " --precision tf32";
  std::string_view forward = "conv", backward = "conv-bwd-data";
  if (values.isTransposed())
    std::swap(forward, backward);

  constexpr int64_t kForward = 1, kData = 2, kWeights = 4, kAll = 7;
  int64_t chosen = values.number("forw", 0, kAll);
  bool hasBias = values.number("bias");
  std::vector<Pass> passes;
  auto add = [&](int64_t bits, const char *name, const auto &...words) {
    if (chosen == 0 || (chosen & bits))
      append(passes.emplace_back(name).args, words..., " --dtype ", type);
  };
  add(kForward, "forward", forward, conv, hasBias ? " --epilogue bias" : "");
  add(kData, "data gradient", backward, conv);
  add(kWeights, "weight gradient", "conv-bwd-weight", conv);
  if (hasBias)
    add(kData | kWeights, "bias gradient", "reduce",
        describeBiasGradient(values, axes));
  return passes;
}

} // namespace

Translation translateMIOpenDriver(Words args, std::string_view) {
  offerHelp(args, kUsage);
  size_t type =
      parseChoice("the command", args.empty() ? "" : args[0], kCommands);
  Values values(args.subspan(1));
  Translation result = {.passes = listPasses(values, kTypes[type])};
  if (result.passes.size() == 1)
    result.args = std::exchange(result.passes, {}).front().args;
  if (values.number("verify"))
    append(result.args, "--verify");
  if (values.number("time"))
    append(result.timingArgs, "--time --repeat ", values.number("iter", 1),
           values.number("wall") ? " --timer host" : "");
  return result;
}

} // namespace ckc::compat
