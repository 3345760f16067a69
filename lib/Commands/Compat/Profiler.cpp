//===- Profiler.cpp - ckProfiler's GEMM and convolution lines -------------===//

#include "Translators.h"

#include <algorithm>
#include <limits>

namespace ckc::compat {
namespace {

constexpr std::string_view kUsage =
    R"(usage: ckProfiler gemm dtype layout verify init log time  M N K
                  strideA strideB strideC  [warmup iters]
       ckProfiler gemm_universal dtype layout verify init log time  M N K
                  strideA strideB strideC  splitK  [warmup iters rotatingMiB]
       ckProfiler grouped_conv_fwd dtype layout [index] verify init log time  SIZES
       ckProfiler grouped_conv_bwd_data dtype layout verify init log time  SIZES [splitK]
       ckProfiler grouped_conv_bwd_weight dtype layout verify init log time  SIZES splitK

SIZES are those of the forward convolution:

  ndim  G N K C  filter... input... stride... dilation... leftpad... rightpad...)";

using Table = std::span<const std::string_view>;

// Each table has the flags for the codes of one field. Among the types, an
// empty entry is a code that CKC lacks.
constexpr std::string_view kF32 = "--dtype f32", kF16 = "--dtype f16",
                           kBf16 = "--dtype bf16",
                           kTf32 = "--dtype f32 --precision tf32",
                           kInt8 = "--dtype i8 --out-dtype i8";
constexpr std::string_view kGemmTypes[] = {kF32, kF16, kBf16, kInt8,
                                           "--dtype fp8"};
constexpr std::string_view kUniversalTypes[] = {kF32,
                                                kF16,
                                                kBf16,
                                                kInt8,
                                                "--dtype f16 --a-dtype fp8",
                                                "--dtype f16 --b-dtype fp8",
                                                "",
                                                "--dtype fp8 --out-dtype bf16",
                                                "",
                                                ""};
constexpr std::string_view kConvTypes[] = {
    kF32,
    kF16,
    kBf16,
    kInt8,
    "--dtype fp8",
    "--dtype bf8 --out-dtype fp8",
    "--dtype fp8 --w-dtype bf8",
    "--dtype fp8 --x-dtype bf8 --out-dtype fp8",
    kTf32};
constexpr std::string_view kBwdDataTypes[] = {kF32, kF16, kBf16, kTf32};
constexpr std::string_view kBwdWeightTypes[] = {
    kF32, kF16, "--dtype bf16 --out-dtype f32", "", kInt8, kBf16, kTf32};

constexpr std::string_view kGemmLayouts[] = {
    "--layout mk_kn", "--layout mk_nk", "--layout km_kn", "--layout km_nk"};
constexpr std::string_view kConvLayouts[] = {
    "--layout gnhwc", "--layout nhwc", "--layout nchw --filter-layout kyxc",
    "--layout nchw"};
constexpr std::string_view kBwdWeightLayouts[] = {
    "--layout gnchw", "--layout gnhwc", "--layout nhwc",
    "--layout nchw --filter-layout kyxc", "--layout nchw"};

constexpr std::string_view kGemmData[] = {"--init ones", "--init integers:-5,5",
                                          "--init uniform:-1,1"};
constexpr std::string_view kUniversalData[] = {
    "", "--init integers:-1,1",
    "--init a=uniform:0,1 --init b=uniform:-0.5,0.5"};
constexpr std::string_view kConvData[] = {
    "", "--init integers:-5,4",
    "--init x=uniform:0,1 --init w=uniform:-0.5,0.5"};
constexpr std::string_view kBwdDataData[] = {
    "", "--init integers:-5,4",
    "--init dy=uniform:0,1 --init w=uniform:-0.5,0.5", "--init ones"};
constexpr std::string_view kBwdWeightData[] = {
    "", "--init integers:-5,4",
    "--init x=uniform:0,1 --init dy=uniform:-0.5,0.5"};

/// The field that only some versions or directions of a convolution have.
enum class Extra : uint8_t { OptionalIndex, OptionalSplits, Splits };

/// How the lines of one direction of a convolution differ from the others'.
struct ConvOperation {
  std::string_view name, ownName;
  Table types, layouts, data;
  Extra extra;
};

constexpr ConvOperation kConvOperations[] = {
    {"grouped_conv_fwd", "conv", kConvTypes, kConvLayouts, kConvData,
     Extra::OptionalIndex},
    {"grouped_conv_bwd_data", "conv-bwd-data", kBwdDataTypes, kConvLayouts,
     kBwdDataData, Extra::OptionalSplits},
    {"grouped_conv_bwd_weight", "conv-bwd-weight", kBwdWeightTypes,
     kBwdWeightLayouts, kBwdWeightData, Extra::Splits}};

/// Returns whether the inputs are integers.
bool readType(Fields &fields, Table types, Translation &result) {
  int64_t code = fields.next("dtype", 0, std::ssize(types) - 1);
  if (types[code].empty())
    throw InputError("dtype ", code,
                     " needs int4, or fp16 computed as fp8, which are not "
                     "supported; 0 and 1 are fp32 and fp16");
  append(result.args, types[code]);
  return types[code] == kInt8;
}

/// Reads `verify init log time`, and returns `time`.
bool readSwitches(Fields &fields, Table data, bool isInteger,
                  Translation &result) {
  // 2 asks CK for a reference on the GPU. CKC has only the host's.
  if (fields.next("verify", 0, 2))
    append(result.args, "--verify");
  // Fractions would round to little but zeros.
  int64_t init = fields.next("init", 0, std::ssize(data) - 1);
  append(result.args, data[isInteger ? std::min<int64_t>(init, 1) : init]);
  result.printsTensors = fields.next("log", 0, 1);
  result.triesAllSchedules = fields.next("time", 0, 1);
  return result.triesAllSchedules;
}

/// With `all`, 0 or less, CK chooses the splits or tries several. Here the
/// compiler then chooses, and a timed run tries each of its proposals.
void readSplits(Fields &fields, Translation &result) {
  if (fields.skip("all"))
    return;
  if (int64_t splits = fields.next("splitK", -kMaxSize); splits > 0)
    append(result.args, "--schedule splits=", splits);
}

Translation translateGemm(Fields fields, bool isUniversal) {
  Translation result = {{"gemm"}};
  bool isInteger = readType(
      fields, isUniversal ? Table(kUniversalTypes) : kGemmTypes, result);
  append(result.args, fields.pick("layout", kGemmLayouts));
  bool times = readSwitches(fields, isUniversal ? kUniversalData : kGemmData,
                            isInteger, result);
  for (const char *name : {"m", "n", "k"})
    append(result.args, fields.flag(name));
  for (const char *name : {"--lda", "--ldb", "--ldc"})
    if (int64_t stride = fields.next(name + 2, -kMaxSize,
                                     std::numeric_limits<int64_t>::max());
        stride >= 0)
      append(result.args, name, " ", stride);
  if (isUniversal)
    readSplits(fields, result);

  std::string timing = "--time --warmup 1 --repeat 10";
  if (fields.remaining() > 0) {
    timing = "--time" + fields.flag("warmup");
    timing += fields.flag("repeat");
    if (int64_t mebibytes = isUniversal ? fields.next("rotatingMiB") : 0)
      timing += " --cold --rotating-mib " + std::to_string(mebibytes);
  }
  if (fields.remaining() > 0)
    throw InputError("the line has ", fields.remaining(), " fields too many\n",
                     kUsage);
  if (times)
    append(result.timingArgs, timing);
  return result;
}

Translation translateConv(Fields fields, const ConvOperation &operation) {
  // Eleven fields, six for each spatial axis, and perhaps the extra one.
  size_t count = fields.remaining();
  bool hasExtra = count % 6 == 0, needsExtra = operation.extra == Extra::Splits;
  if (count < 17 || count > 30 || (!hasExtra && (needsExtra || count % 6 != 5)))
    throw InputError(operation.name, " takes ", needsExtra ? "12" : "11 or 12",
                     " fields and 6 for each of one to three axes, but got ",
                     count, "\n", kUsage);
  Translation result = {{std::string(operation.ownName)}};
  bool isInteger = readType(fields, operation.types, result);
  append(result.args, fields.pick("layout", operation.layouts));
  if (hasExtra && operation.extra == Extra::OptionalIndex)
    fields.next("index", 0, 1);
  if (readSwitches(fields, operation.data, isInteger, result))
    append(result.timingArgs, "--time --warmup 5 --repeat 50");
  int64_t rank = (static_cast<int64_t>(count) - 11) / 6;
  fields.next("ndim, going by the number of fields,", rank, rank);
  int64_t groups = fields.next("G", 1);
  append(result.args, "--groups ", groups, fields.flag("n"));
  append(result.args, "--k ", groups * fields.next("K"));
  append(result.args, "--c ", groups * fields.next("C"));
  for (const char *name :
       {"filter", "input", "stride", "dilation", "pad-left", "pad-right"})
    append(result.args, fields.flag(name, rank));
  if (fields.remaining() > 0)
    readSplits(fields, result);
  return result;
}

} // namespace

Translation translateProfiler(Words args, std::string_view) {
  offerHelp(args, kUsage);
  constexpr size_t kGemms = 2;
  std::vector<std::string_view> names = {"gemm", "gemm_universal"};
  for (const ConvOperation &each : kConvOperations)
    names.push_back(each.name);
  size_t operation =
      parseChoice("the operation", args.empty() ? "" : args[0], names);
  Fields fields(args.subspan(1));
  return operation < kGemms
             ? translateGemm(fields, operation == 1)
             : translateConv(fields, kConvOperations[operation - kGemms]);
}

} // namespace ckc::compat
