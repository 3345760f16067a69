//===- SizeRanges.cpp - Which schedule serves which run-time sizes --------===//

#include "ckc/Tile/SizeRanges.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

#include <cmath>
#include <numbers>

using llvm::ArrayRef;

namespace ckc {

/// About `count` values from 1 to `top`, each a round number in binary, as the
/// sizes of tiles are.
static std::vector<int64_t> listValues(int64_t top, int64_t count) {
  std::vector<int64_t> values = {1};
  double step = std::log2(static_cast<double>(top)) /
                static_cast<double>(std::max<int64_t>(count - 1, 1));
  // The values that one doubling can hold.
  double parts = step < 0.5 ? 4 : step < 1 ? 2 : 1;
  for (int64_t i = 1; i < count; ++i) {
    double exponent = step * static_cast<double>(i);
    double unit = std::max(1.0, std::exp2(std::floor(exponent)) / parts);
    auto value =
        static_cast<int64_t>(std::round(std::exp2(exponent) / unit) * unit);
    if (value > values.back())
      values.push_back(value);
  }
  return values;
}

SizeGrid::SizeGrid(ArrayRef<int64_t> typical) {
  constexpr double kMostPoints = 260;
  constexpr int64_t kMostValues = 64, kAboveTypical = 8, kLeastTop = 256;
  auto count = static_cast<int64_t>(
      std::pow(kMostPoints, 1 / static_cast<double>(typical.size())));
  for (int64_t size : typical)
    axes.push_back(listValues(std::max(kAboveTypical * size, kLeastTop),
                              std::min(count, kMostValues)));
}

size_t SizeGrid::size() const {
  size_t points = 1;
  for (const std::vector<int64_t> &axis : axes)
    points *= axis.size();
  return points;
}

SizePoint SizeGrid::at(size_t point) const {
  SizePoint sizes;
  for (const std::vector<int64_t> &axis : axes) {
    sizes.push_back(axis[point % axis.size()]);
    point /= axis.size();
  }
  return sizes;
}

std::vector<size_t> SizeGrid::sample(size_t count) const {
  // The multiples of an irrational number spread evenly, modulo 1.
  constexpr double kSteps[] = {std::numbers::phi, std::numbers::sqrt2,
                               std::numbers::sqrt3, std::numbers::e,
                               std::numbers::pi};
  // The far end of each axis comes first, as no other point lies beyond it.
  std::vector<size_t> points;
  for (size_t stride = 1; const std::vector<int64_t> &axis : axes) {
    if (points.size() < count && axis.size() > 1)
      points.push_back(stride * (axis.size() - 1));
    stride *= axis.size();
  }
  for (size_t i : llvm::seq(count - points.size())) {
    size_t point = 0;
    for (size_t dim : llvm::reverse(llvm::seq(axes.size()))) {
      double place = std::fmod(
          static_cast<double>(i) * kSteps[dim % std::size(kSteps)], 1);
      size_t values = axes[dim].size();
      point = point * values +
              static_cast<size_t>(place * static_cast<double>(values));
    }
    if (!llvm::is_contained(points, point))
      points.push_back(point);
  }
  return points;
}

static double bestTime(ArrayRef<ScheduleCosts> schedules, size_t point) {
  double best = INFINITY;
  for (const ScheduleCosts &each : schedules)
    best = std::min(best, each.times[point]);
  return best;
}

std::vector<size_t> rankByPromise(const SizeGrid &grid,
                                  ArrayRef<ScheduleCosts> schedules) {
  auto work = [&](size_t point) {
    return llvm::product_of(grid.at(point), 1.0);
  };
  size_t last = grid.size() - 1;
  double least = bestTime(schedules, 0),
         rate = bestTime(schedules, last) / work(last);
  std::vector<std::pair<double, size_t>> order;
  for (size_t point : llvm::seq(grid.size()))
    order.emplace_back(std::max(least, rate * work(point)) /
                           bestTime(schedules, point),
                       point);
  // A point at which no schedule is valid gives no number.
  llvm::erase_if(order, [](auto each) { return std::isnan(each.first); });
  llvm::sort(order);
  auto points = llvm::make_second_range(order);
  return {points.begin(), points.end()};
}

namespace {

/// Builds the list greedily. It minimises a loss for each point, which grows
/// quickly with the distance from its best time, plus a price for all code.
class RangeChooser {
public:
  RangeChooser(const SizeGrid &grid, ArrayRef<ScheduleCosts> schedules)
      : grid(grid), schedules(schedules), losses(schedules.size()) {
    for (size_t point : llvm::seq(grid.size())) {
      points.push_back(grid.at(point));
      double best = bestTime(schedules, point);
      for (auto [each, loss] : llvm::zip(schedules, losses))
        loss.push_back(
            each.times[point] > best ? lossOf(each.times[point] / best) : 0);
    }
  }

  std::vector<SizeRange> choose(int64_t budget) {
    // At first, a small kernel is worth adding if it saves a tenth of the time
    // at one point. The price then rises until the code is within the budget.
    constexpr double kSmallKernel = 1000, kRise = 1.3;
    constexpr size_t kMostRanges = 12;
    price = lossOf(1.1) / kSmallKernel;
    for (size_t added = 0; added < kMostRanges && insertBest(); ++added)
      revise();
    for (; codeSize() > budget; price *= kRise)
      revise();
    std::vector<SizeRange> ranges;
    for (auto [corner, schedule] : list) {
      SizeRange &range = ranges.emplace_back(SizeRange{{}, schedule});
      for (auto [limit, axis] : llvm::zip(points[corner], grid.axes))
        range.limits.push_back(limit < axis.back() ? std::optional(limit)
                                                   : std::nullopt);
    }
    return ranges;
  }

private:
  /// A range, which reaches up to the point `corner`.
  struct Entry {
    size_t corner, schedule;
  };

  static double lossOf(double slowdown) {
    constexpr double kHarmless = 1.04, kHopeless = 1000;
    return std::pow(std::log(std::clamp(slowdown / kHarmless, 1.0, kHopeless)),
                    3);
  }

  int64_t codeSize() const {
    int64_t total = 0;
    for (const Entry &entry : list)
      total += schedules[entry.schedule].codeSize;
    return total;
  }

  /// Replaces each range with the best one to go with the others, or with none.
  void revise() {
    for (size_t place = list.size(); place-- > 0;) {
      list.erase(list.begin() + static_cast<ptrdiff_t>(place));
      insertBest();
    }
  }

  /// The place of the first range that holds a point, or the list's length.
  size_t placeOf(size_t point) const {
    auto holds = [&](const Entry &entry) {
      return llvm::all_of_zip(points[point], points[entry.corner],
                              std::less_equal());
    };
    return llvm::find_if(list, holds) - list.begin();
  }

  /// Replaces each point's value with the sum over the range up to that point.
  void accumulate(std::vector<double> &values) const {
    size_t stride = 1;
    for (const std::vector<int64_t> &axis : grid.axes) {
      size_t span = stride * axis.size();
      for (size_t start = 0; start < values.size(); start += span)
        for (size_t point = start + stride; point < start + span; ++point)
          values[point] += values[point - stride];
      stride = span;
    }
  }

  /// Tries every schedule with every corner at every place in the list. Returns
  /// whether any was worth its price.
  bool insertBest() {
    std::vector<size_t> owners;
    std::vector<double> current, gains(points.size());
    for (size_t point : llvm::seq(points.size())) {
      size_t place = owners.emplace_back(placeOf(point));
      current.push_back(
          losses[place < list.size() ? list[place].schedule : 0][point]);
    }
    double mostGain = 0;
    std::optional<std::pair<size_t, Entry>> best;
    for (size_t place = 0; place <= list.size(); ++place) {
      for (auto [schedule, loss] : llvm::enumerate(losses)) {
        for (size_t point = 0; point < gains.size(); ++point)
          gains[point] =
              owners[point] < place ? 0 : current[point] - loss[point];
        accumulate(gains);
        auto corner = llvm::max_element(gains);
        double gain =
            *corner - price * static_cast<double>(schedules[schedule].codeSize);
        if (gain > mostGain) {
          mostGain = gain;
          best = {place,
                  {static_cast<size_t>(corner - gains.begin()), schedule}};
        }
      }
    }
    if (best)
      list.insert(list.begin() + static_cast<ptrdiff_t>(best->first),
                  best->second);
    return best.has_value();
  }

  const SizeGrid &grid;
  ArrayRef<ScheduleCosts> schedules;
  std::vector<SizePoint> points;
  /// By schedule, and then by point.
  std::vector<std::vector<double>> losses;
  /// The loss that one instruction of code counts as.
  double price = 0;
  std::vector<Entry> list;
};

} // namespace

std::vector<SizeRange> chooseRanges(const SizeGrid &grid,
                                    ArrayRef<ScheduleCosts> schedules,
                                    int64_t budget) {
  return RangeChooser(grid, schedules).choose(budget);
}

} // namespace ckc
