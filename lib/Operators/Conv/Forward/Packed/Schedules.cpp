//===- Schedules.cpp - The packings that may suit a convolution -----------===//

#include "Packed.h"

using namespace mlir;

namespace ckc {

/// The numbers of groups that together have from 16 to 128 channels. Divisors
/// of all groups leave no tile partly empty.
static Choices proposeGroups(std::optional<int64_t> groups, int64_t channels) {
  constexpr int64_t kFewest = 16, kMost = 128, kEnough = 32;
  Choices counts;
  for (int64_t count = 2; channels <= kEnough && count * channels <= kMost &&
                          count <= groups.value_or(kMost);
       ++count)
    if ((count * channels >= kFewest || count == groups) &&
        (llvm::isPowerOf2_64(count) || (groups && *groups % count == 0)))
      counts.push_back(count);
  return counts;
}

static std::vector<Packing> proposePackings(ViewMeasurer &views, ck::ConvOp op,
                                            const ProductShape &plain) {
  constexpr int64_t kMostColumns = 1024;
  std::optional<int64_t> groups = views.fixedSize(op.getB(), 0);
  int64_t outputs = *views.fixedSize(op.getB(), 1);
  int64_t inputs = *views.fixedSize(op.getB(), 2);
  std::vector<Packing> packings;
  if (groups != 1) {
    // Depthwise convolutions have a variant of their own.
    if (inputs > 1 && plain.interleavesBatch)
      for (int64_t count : proposeGroups(groups, std::max(inputs, outputs)))
        packings.push_back({count, 1});
  } else if (byteCount(plain.a.type, inputs) < kWidestAccess &&
             byteCount(plain.a.type, plain.a.width) < kWidestAccess) {
    for (int64_t pixels : {1, 2, 4, 8, 16})
      if (pixels * outputs <= kMostColumns)
        packings.push_back({1, pixels});
  }
  return packings;
}

static PackedShape measurePacking(ViewMeasurer &views, ck::ConvOp op,
                                  Packing packing) {
  TileBuilder &b = views.builder;
  PackedShape shape = {packing, findObstacle(b, op, packing)};
  if (!shape.obstacle.empty())
    return shape;
  MatrixProduct product = buildPackedProduct(b, op, packing);
  shape.k = *views.fixedSize(product.b.view, 1);
  shape.n = *views.fixedSize(product.b.view, 2);
  shape.width = views.fixedSize(op.getC(), b.rankOf(op.getC()) - 1);
  shape.a = views.access(product.a.view, /*depthIsLast=*/true);
  shape.c = views.access(product.c.view, /*depthIsLast=*/true);
  return shape;
}

std::vector<PackedShape> measurePackings(ViewMeasurer &views, ck::ConvOp op,
                                         const ProductShape &plain) {
  std::vector<PackedShape> shapes;
  if (findObstacle(views.builder, op, {}).empty()) {
    for (Packing packing : proposePackings(views, op, plain)) {
      PackedShape shape = measurePacking(views, op, packing);
      shape.isProposed = true;
      // Without groups, the only gain is in wider loads.
      if (shape.obstacle.empty() &&
          (packing.groups > 1 || shape.a.width > plain.a.width))
        shapes.push_back(shape);
    }
  }
  auto keys = tile::getSchedule<ConvSchedule>(op);
  if ((keys.isPacked() || keys.packGroups || keys.packPixels) &&
      llvm::none_of(shapes, [&](const PackedShape &shape) {
        return keys.allows(shape.packing.groups, shape.packing.pixels);
      }))
    shapes.push_back(measurePacking(views, op,
                                    {std::max<int64_t>(keys.packGroups, 1),
                                     std::max<int64_t>(keys.packPixels, 1)}));
  return shapes;
}

ProductShape getPackedShape(const PackedShape &packed, ProductShape plain) {
  ProductShape shape = plain;
  int64_t pixels = packed.packing.pixels;
  shape.batch = ceilDiv(plain.batch, packed.packing.groups);
  shape.m = packed.width > 0 && plain.m % *packed.width == 0
                ? plain.m / *packed.width * ceilDiv(*packed.width, pixels)
                : ceilDiv(plain.m, pixels);
  shape.n = packed.n;
  shape.k = packed.k;
  shape.a = packed.a;
  shape.a.isFused = plain.a.isFused;
  shape.a.checks = plain.a.checks;
  // Unsigned operands keep their type, which some instructions cannot take.
  DataType staged = plain.b.isFused ? plain.type : plain.b.type;
  shape.b = {.type = staged,
             .width = elementsIn(staged, kWidestAccess),
             .isStrided = true};
  shape.c = packed.c;
  shape.c.isFused = plain.c.isFused;
  return shape;
}

} // namespace ckc
