//===- SizeRangesTest.cpp - Choosing ranges from a table of times ---------===//

#include "ckc/Tile/SizeRanges.h"

#include "llvm/ADT/STLExtras.h"

#include <gtest/gtest.h>

#include <cmath>
#include <functional>

namespace ckc {
namespace {

using Time = std::function<double(const SizePoint &)>;
using Limits = decltype(SizeRange::limits);

/// The budget allows `most` of the schedules.
std::vector<SizeRange> choose(const SizeGrid &grid,
                              llvm::ArrayRef<Time> schedules, int64_t most) {
  constexpr int64_t kCodeSize = 1000;
  std::vector<ScheduleCosts> costs(schedules.size(), {{}, kCodeSize});
  for (auto [each, time] : llvm::zip(costs, schedules))
    for (size_t point = 0; point < grid.size(); ++point)
      each.times.push_back(time(grid.at(point)));
  return chooseRanges(grid, costs, most * kCodeSize);
}

/// A schedule that takes `time` up to a size, and is useless above it.
Time upTo(int64_t limit, double time) {
  return [=](const SizePoint &at) { return at[0] <= limit ? time : INFINITY; };
}

TEST(SizeGrid, RisesFromOneToAboveTheTypicalSizeInBoundedPoints) {
  for (size_t sizes = 1; sizes <= 12; ++sizes) {
    SizeGrid grid(SizePoint(sizes, 4096));
    EXPECT_LE(grid.size(), 260U);
    for (const std::vector<int64_t> &axis : grid.axes) {
      EXPECT_EQ(axis.front(), 1);
      EXPECT_TRUE(sizes > 8 || axis.back() > 4096);
      EXPECT_TRUE(std::ranges::is_sorted(axis));
    }
    for (size_t point : grid.sample(16))
      EXPECT_LT(point, grid.size());
  }
}

TEST(SizeRanges, ThePointFurthestAboveTheRooflineIsMostPromising) {
  SizeGrid grid(4096);
  ScheduleCosts costs;
  for (int64_t size : grid.axes[0])
    costs.times.push_back(std::max(100.0, static_cast<double>(size)) *
                          (size == 1024 ? 1.3 : 1));
  EXPECT_EQ(grid.at(rankByPromise(grid, costs).front()), SizePoint{1024});
}

TEST(SizeRanges, EndWhereAnotherScheduleWins) {
  std::vector<SizeRange> ranges = choose(
      SizeGrid(4096), {upTo(INT64_MAX, 40), upTo(256, 9), upTo(16, 4)}, 8);
  ASSERT_EQ(ranges.size(), 2U);
  EXPECT_EQ(std::pair(ranges[0].limits, ranges[0].schedule),
            std::pair(Limits{16}, size_t{2}));
  EXPECT_EQ(std::pair(ranges[1].limits, ranges[1].schedule),
            std::pair(Limits{256}, size_t{1}));
}

TEST(SizeRanges, AreNotSpentOnSmallGains) {
  EXPECT_TRUE(choose(SizeGrid(4096), {upTo(INT64_MAX, 40), upTo(256, 38.5)}, 8)
                  .empty());
}

TEST(SizeRanges, GoToTheLargestGainIfTheyAreFew) {
  std::vector<SizeRange> ranges = choose(
      SizeGrid(4096), {upTo(INT64_MAX, 40), upTo(16, 8), upTo(256, 9)}, 1);
  ASSERT_EQ(ranges.size(), 1U);
  EXPECT_EQ(ranges[0].schedule, 2U);
}

TEST(SizeRanges, LimitOnlyTheSizesThatMatter) {
  std::vector<SizeRange> ranges =
      choose(SizeGrid({4096, 4096}), {upTo(INT64_MAX, 40), upTo(64, 4)}, 8);
  ASSERT_EQ(ranges.size(), 1U);
  EXPECT_EQ(ranges[0].limits, (Limits{64, std::nullopt}));
}

} // namespace
} // namespace ckc
