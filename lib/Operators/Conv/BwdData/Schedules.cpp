//===- Schedules.cpp - The schedules of a transposed convolution ----------===//

#include "Schedules.h"

#include "ckc/Support/Sort.h"

using namespace mlir;
using namespace ckc::tile;

namespace ckc {
namespace {

using Variant = ProductSchedule::Variant;

/// A transposed convolution as one variant sees it.
struct MeasuredVariant {
  Variant variant;
  MeasuredProduct product;
  bool stagesInput;
};

/// What the launches that fill the workspace add to an estimate.
void chargeCopies(Estimate &estimate, const ProductShape &shape, double taps,
                  bool stagesInput, const Target &target) {
  constexpr double kLaunchMicroseconds = 4;
  constexpr int64_t kCodeSize = 400;
  auto charge = [&](DataType type, double elements) {
    estimate.microseconds +=
        kLaunchMicroseconds +
        2 * bytesOf(type, elements) / (1e3 * real(target.gigabytesPerSecond));
    estimate.codeSize += kCodeSize;
  };
  double depth = real(shape.batch) * real(shape.k);
  charge(shape.b.type, depth * real(shape.n) *
                           real(std::max<int64_t>(shape.phases, 1)) *
                           shape.meanDepthShare);
  if (stagesInput)
    charge(shape.a.type, depth * real(shape.m) / taps);
}

bool hasNarrowLoads(const ProductShape &shape) {
  return byteCount(shape.a.type, shape.a.width) < kWidestAccess ||
         byteCount(shape.b.type, shape.b.width) < kWidestAccess;
}

/// Whether a variant may be faster than the plain one, whose shape is given.
bool isWorthRanking(Variant variant, const ProductShape &plain,
                    const Target &target) {
  if (variant == TransposedSchedule::kShuffled)
    return target.hasTma && plain.c.alongDepth && plain.c.width > 2 &&
           !plain.c.isStrided;
  return !plain.a.allowsAsyncCopy() || !plain.b.allowsAsyncCopy();
}

/// `variants` starts with the plain one. `taps` are those of the longest phase.
Ranking<TransposedSchedule> rank(ArrayRef<MeasuredVariant> variants,
                                 double taps, ProductSchedule fixed,
                                 const RankRequest &request) {
  ProductShape plain = variants.front().product.at(request);
  // With one group, as in a first layer, K is deep enough to pay for dots.
  if (plain.batch > 1 && prefersDirect(plain, fixed))
    fixed.variant = Variant::Direct;
  // A schedule that has a tile and names no variant means the plain one. Like
  // splits, the others take a workspace.
  bool isOpen = fixed.variant == Variant::Unset && !fixed.blockM &&
                !fixed.blockN && !fixed.blockK && !fixed.blockGroups &&
                plain.maySplit;
  Variant asked = fixed.isDirect() ? Variant::Unset : fixed.variant;

  std::vector<Candidate<TransposedSchedule>> all;
  for (const auto &[variant, product, stagesInput] : variants) {
    if (variant != asked &&
        !(isOpen && isWorthRanking(variant, plain, request.target)))
      continue;
    ProductShape shape = product.at(request);
    if (variant != Variant::Unset)
      fixed.variant = variant;
    auto ranking =
        rankProduct(shape, fixed, request.target, request.spareRegisters);
    if (!ranking) {
      if (variant == asked)
        return ranking.takeError();
      llvm::consumeError(ranking.takeError());
      continue;
    }
    for (auto [schedule, estimate] : *ranking) {
      if (variant != Variant::Unset)
        chargeCopies(estimate, shape, taps, stagesInput, request.target);
      else if (!schedule.isDirect() && hasNarrowLoads(plain))
        estimate.microseconds *= kOptimismOfNarrowLoads;
      all.push_back({{schedule}, estimate});
    }
  }
  constexpr size_t kMostCandidates = 256;
  stableSort(all, [](const auto &x, const auto &y) {
    return x.estimate.microseconds < y.estimate.microseconds;
  });
  all.resize(std::min(all.size(), kMostCandidates));
  return all;
}

} // namespace

llvm::Expected<std::string>
ck::ConvTransposeOp::spellSchedule(DictionaryAttr schedule) {
  return spellScheduleAs<TransposedSchedule>(schedule);
}

FailureOr<RankFunction> ck::ConvTransposeOp::measure(ViewMeasurer &views) {
  // Each axis with several taps needs a range check. Sizes that are not fixed
  // are taken to give phases of equal length.
  int64_t checks = 0;
  double taps = 1, meanDepthShare = 1;
  for (auto [size, stride] :
       llvm::zip(cast<ViewType>(getB().getType()).getShape().drop_front(3),
                 getStaticStrides())) {
    checks += size != 1;
    if (size < 1 || stride < 1)
      continue;
    taps *= real(ceilDiv(size, stride));
    meanDepthShare *= real(size) / real(stride * ceilDiv(size, stride));
  }
  std::vector<MeasuredVariant> variants;
  for (Variant variant : {Variant::Unset, TransposedSchedule::kStaged,
                          TransposedSchedule::kShuffled}) {
    FailureOr<TransposedProduct> product =
        buildTransposedProduct(views.builder, *this, variant);
    if (failed(product))
      return failure();
    // Every variant has the sizes of the plain one, but for a little padding.
    MeasuredProduct measured =
        variants.empty()
            ? MeasuredProduct(views, *product, {.m = 32 * 4096, .n = 256})
            : variants.front().product;
    if (!variants.empty())
      measured.measureAccesses(views, *product);
    measured.common.a.checks = checks;
    measured.common.meanDepthShare = meanDepthShare;
    variants.push_back({variant, measured, product->stagesInput});
  }
  return rankWith<TransposedSchedule>(
      [=](const TransposedSchedule &fixed, const RankRequest &request) {
        return rank(variants, taps, fixed, request);
      });
}

} // namespace ckc
