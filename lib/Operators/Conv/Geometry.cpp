//===- Geometry.cpp - The sizes and layouts of a convolution --------------===//

#include "Geometry.h"

#include "ckc/Operators/RandomFlags.h"
#include "ckc/Support/Error.h"
#include "lib/Operators/Common/Problem/Conditions.h"

#include <algorithm>

namespace ckc {
namespace {

constexpr Names<4> kImageLayouts = {"nchw", "nhwc", "gnhwc", "gnchw"};
constexpr Names<3> kFilterLayouts = {"kcyx", "kyxc", "yxck"};

} // namespace

void ConvGeometry::describeGeometry(FlagList &flags) {
  flags.size("n", "images (1)", n, 1, /*isPrinted=*/true);
  flags.size("c", "input channels, over all groups", c);
  flags.size("k", "output channels, over all groups", k);
  flags.size("groups", "groups (1)", groups, 1);
  describeSpatial(flags, spatial, /*hasWindows=*/true);
  flags.choice("layout", "nchw (default), nhwc, gnhwc or gnchw, at any rank",
               layout, kImageLayouts);
  flags.choice("out-layout", "of y, if it differs from that of x", outLayout,
               kImageLayouts, layout);
  bool hasChannelsFirst = layout == ImageLayout::ChannelsFirst ||
                          layout == ImageLayout::GroupsThenChannelsFirst;
  flags.choice("filter-layout",
               "kcyx (default with nchw), kyxc (default with nhwc) or yxck",
               filterLayout, kFilterLayouts,
               hasChannelsFirst ? FilterLayout::Kcyx : FilterLayout::Kyxc);
}

void ConvGeometry::check(Conditions &conditions) const {
  ProductProblem::check(conditions);
  if (std::ranges::count(epilogue, EpilogueOp::RowScale))
    throw InputError("row_scale is an epilogue of GEMM only; a convolution "
                     "scales its channels with scale or col_scale");
  conditions.atLeast("groups", groups, 1);
  for (const auto &[name, channels] : {std::pair("c", c), {"k", k}})
    conditions.divides(groups, channels,
                       named("groups", groups) + " must divide " +
                           named(name, channels) +
                           ", which counts the channels of all groups");
  std::vector<Size> pixels = {n};
  std::vector<Size> taps = {c / groups};
  checkSpatial(conditions, spatial);
  for (const SpatialAxis &axis : spatial) {
    pixels.push_back(axis.output());
    taps.push_back(axis.filter);
  }
  conditions.fitsOneAxis("n times the output's pixels", pixels);
  conditions.fitsOneAxis("a group's channels times the filter's taps", taps);
}

double ConvGeometry::flop() const {
  std::vector<Size> factors = {n, k, c / groups};
  for (const SpatialAxis &axis : spatial)
    factors.insert(factors.end(), {axis.filter, axis.output()});
  return 2 * volume(factors);
}

std::vector<reference::Window> ConvGeometry::windows() const {
  std::vector<reference::Window> windows;
  for (const SpatialAxis &axis : spatial)
    windows.push_back(
        {axis.stride.value(), axis.dilation.value(), axis.padLeft.value()});
  return windows;
}

FileAxes ConvGeometry::aroundSpatial(FileAxes before,
                                     const FileAxes &after) const {
  for (int axis = 0; axis < std::ssize(spatial); ++axis)
    before.push_back({3 + axis});
  before.insert(before.end(), after.begin(), after.end());
  return before;
}

FileAxes ConvGeometry::imageAxes(ImageLayout order) const {
  switch (order) {
  case ImageLayout::ChannelsFirst:
    return aroundSpatial({{1}, {0, 2}}, {});
  case ImageLayout::ChannelsLast:
    return aroundSpatial({{1}}, {{0, 2}});
  case ImageLayout::GroupsThenChannelsLast:
    return aroundSpatial({{0}, {1}}, {{2}});
  case ImageLayout::GroupsThenChannelsFirst:
    return aroundSpatial({{0}, {1}, {2}}, {});
  }
  std::abort();
}

TensorSpec ConvGeometry::likeInput(std::string name, DataType type,
                                   TensorRole role) const {
  std::vector<Size> shape = {groups, n, c / groups};
  for (const SpatialAxis &axis : spatial)
    shape.push_back(axis.input);
  return packedTensor(std::move(name), type, role, shape, imageAxes(layout));
}

TensorSpec ConvGeometry::likeOutput(std::string name, DataType type,
                                    TensorRole role) const {
  std::vector<Size> shape = {groups, n, k / groups};
  for (const SpatialAxis &axis : spatial)
    shape.push_back(axis.output());
  return packedTensor(std::move(name), type, role, shape, imageAxes(outLayout));
}

TensorSpec ConvGeometry::likeFilter(std::string name, DataType type,
                                    TensorRole role) const {
  std::vector<Size> shape = {groups, k / groups, c / groups};
  for (const SpatialAxis &axis : spatial)
    shape.push_back(axis.filter);
  auto packed = [&](FileAxes axes) {
    return packedTensor(std::move(name), type, role, shape, std::move(axes));
  };
  switch (filterLayout) {
  case FilterLayout::Kcyx:
    return packed(aroundSpatial({{0, 1}, {2}}, {}));
  case FilterLayout::Kyxc:
    return packed(aroundSpatial({{0, 1}}, {{2}}));
  case FilterLayout::Yxck:
    return packed(aroundSpatial({}, {{2}, {0, 1}}));
  }
  std::abort();
}

void ConvGeometry::drawGeometry(RandomFlags &random) {
  int64_t rank = random.pick({1, 2, 2, 2, 3});
  bool isDepthwise = random.chance(15);
  int64_t groups =
      isDepthwise ? random.size(100) : random.pick({1, 1, 1, 2, 3, 8});
  random.add("n", random.chance(2) ? 0 : random.pick({1, 1, 2, 3, 4, 8}));
  if (!isDepthwise && random.chance(20)) {
    // As in a first layer, or in the groups of ResNeXt.
    random.add("c", groups * (groups > 1 ? random.pick({4, 8, 16}) : 3));
    random.add("k", groups * random.pick({4, 8, 16}));
  } else {
    random.add("c",
               groups * (isDepthwise ? 1 : random.size(groups > 1 ? 32 : 130)));
    random.add("k",
               groups * (isDepthwise ? random.pick({1, 1, 2})
                                     : random.size(groups > 1 ? 32 : 150)));
  }
  random.add("groups", groups);
  drawSpatial(random, rank);
  random.add("layout", random.pick({"nchw", "nchw", "nchw", "nhwc", "nhwc",
                                    "nhwc", "gnhwc"}));
  random.maybe(12, "out-layout", {"nchw", "nhwc"});
  random.maybe(40, "filter-layout", {"kcyx", "kyxc", "yxck"});
}

} // namespace ckc
