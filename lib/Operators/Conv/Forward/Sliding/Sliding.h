//===- Sliding.h - Sliding the filter over inputs in registers ------------===//

#pragma once

#include "lib/Operators/Conv/Forward/Schedules.h"

namespace ckc {

/// One of the last two spatial axes, along which a lane's code is unrolled.
struct SlidingAxis {
  int64_t taps = 1, stride = 1, dilation = 1;

  /// The input positions that `outputs` neighbouring outputs read, rising.
  llvm::SmallVector<int64_t> positions(int64_t outputs) const;
  /// The tap with which `output` reads `position`, if it does.
  std::optional<int64_t> tapAt(int64_t output, int64_t position) const;
};

/// A convolution whose filter has a fixed shape, stride and dilation.
struct SlidingWindow {
  /// Nothing for any other convolution.
  static std::optional<SlidingWindow> of(TileBuilder &builder, ck::ConvOp op);

  /// Whether a lane's code has all rows of the filter, and not a loop over
  /// them. Only then can rows of outputs share what they load.
  bool unrollsRows(int64_t laneHeight) const {
    constexpr int64_t kFewTaps = 25;
    return laneHeight > 1 || rows.taps * columns.taps <= kFewTaps;
  }

  /// Whether groups have several input channels, which dots then sum over.
  bool hasDots() const { return inputs > 1; }

  /// The channels of a group.
  int64_t inputs = 1, outputs = 1;
  SlidingAxis rows, columns;
  /// Over all axes.
  int64_t taps = 1;
};

constexpr llvm::StringLiteral kSlidingNeeds =
    "variant=sliding needs the channels of a group, and the filter's size, "
    "stride and dilation, to be fixed and from 1 to 256";

/// The elements of LDS that hold the weights of a tile's channels.
int64_t countStagedWeights(const SlidingWindow &window, int64_t channels);

/// What `rankSliding` needs to know beyond the plain product.
struct SlidingShape {
  static std::optional<SlidingShape> of(ViewMeasurer &views, ck::ConvOp op);

  /// Whether the compiler may choose this variant without being asked.
  bool suits(const ProductShape &plain) const {
    constexpr int64_t kFewOutputs = 8, kFewChannels = 16;
    return plain.batch > 1 &&
           (window.hasDots()
                ? channelsPerLoad > 1 && window.taps > 1 &&
                      std::max(window.inputs, window.outputs) <= kFewChannels
                : window.outputs <= kFewOutputs);
  }

  SlidingWindow window;
  bool hasRows = false;
  /// Of the output, where they are fixed.
  std::optional<int64_t> height, width;
  /// The neighbouring channels that one load can bring, or 0 if the input is
  /// channels-first.
  int64_t channelsPerLoad = 0;
};

/// The schedules of the sliding variant that keep the keys of `fixed`.
Ranking<ConvSchedule> rankSliding(const SlidingShape &sliding,
                                  const ProductShape &plain,
                                  const ConvSchedule &fixed,
                                  const RankRequest &request);

mlir::LogicalResult launchSliding(TileBuilder &builder, ck::ConvOp op,
                                  const ConvSchedule &schedule);

} // namespace ckc
