//===- SizeRanges.h - Which schedule serves which run-time sizes ----------===//
//
// Given the times of some schedules at many sizes, this chooses a short list of
// ranges. A range has only upper limits, and a launcher takes the first that
// holds its sizes. With these times, and schedule 0 as the default,
//
//                m = 1   16   256   4096
//   schedule 0      40   40    40     90
//   schedule 1       4    5    60    900
//   schedule 2       9    9    12    150
//
// the list is: schedule 1 if m <= 16, else schedule 2 if m <= 256.
//
//===----------------------------------------------------------------------===//

#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"

#include <optional>
#include <vector>

namespace ckc {

/// A value for each run-time size.
using SizePoint = llvm::SmallVector<int64_t, 4>;

/// The sizes at which schedules are compared: every combination of some values
/// of each. The more sizes there are, the fewer values each has.
class SizeGrid {
public:
  /// The values rise geometrically from 1 to well above the typical one.
  explicit SizeGrid(llvm::ArrayRef<int64_t> typical);

  /// The number of points. The first size varies fastest among them.
  size_t size() const;
  SizePoint at(size_t point) const;
  /// At most `count` points, spread over the whole grid.
  std::vector<size_t> sample(size_t count) const;

  /// The values of each size.
  std::vector<std::vector<int64_t>> axes;
};

/// What one schedule costs.
struct ScheduleCosts {
  /// At each point of the grid.
  std::vector<double> times;
  /// As in `Estimate`.
  int64_t codeSize = 0;
};

/// All points, with those first at which a better schedule is likeliest to
/// exist. They lie furthest above a roofline: the time is at least that of the
/// smallest sizes, and at least proportional to that of the largest.
std::vector<size_t> rankByPromise(const SizeGrid &grid,
                                  llvm::ArrayRef<ScheduleCosts> schedules);

struct SizeRange {
  /// The most that each size may be, if it has a limit.
  llvm::SmallVector<std::optional<int64_t>, 4> limits;
  size_t schedule;
};

/// Chooses the ranges that bring the times closest to the best at each point,
/// with at most `budget` of code between them. A gain of a few percent gets no
/// range. Schedule 0 serves the sizes that are in none.
std::vector<SizeRange> chooseRanges(const SizeGrid &grid,
                                    llvm::ArrayRef<ScheduleCosts> schedules,
                                    int64_t budget);

} // namespace ckc
