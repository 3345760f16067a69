//===- Schedules.cpp - The schedules of the sliding variant ---------------===//

#include "Sliding.h"

using namespace mlir;

namespace ckc {

std::optional<SlidingShape> SlidingShape::of(ViewMeasurer &views,
                                             ck::ConvOp op) {
  TileBuilder &b = views.builder;
  std::optional<SlidingWindow> window = SlidingWindow::of(b, op);
  if (!window)
    return std::nullopt;
  int64_t rank = b.rankOf(op.getC());
  SlidingShape shape = {*window, /*hasRows=*/rank > 4};
  shape.height = shape.hasRows ? views.fixedSize(op.getC(), rank - 2) : 1;
  shape.width = views.fixedSize(op.getC(), rank - 1);
  Value channels = b.merge(op.getA(), {{0, 2}, range(3, rank), {1}});
  if (b.analysis.typicalStride(channels, 0) <
      b.analysis.typicalStride(op.getA(), rank - 1))
    shape.channelsPerLoad = window->hasDots() || window->outputs == 1
                                ? b.analysis.vectorWidth(channels, 0)
                                : 1;
  return shape;
}

namespace {

/// More sums than this in a lane leave too few waves on a SIMD.
constexpr int64_t kMostSums = 56;

class SlidingRanker {
public:
  SlidingRanker(const SlidingShape &sliding, const ProductShape &plain,
                const ConvSchedule &fixed, const RankRequest &request)
      : sliding(sliding), window(sliding.window), plain(plain), fixed(fixed),
        target(request.target), spareRegisters(request.spareRegisters),
        schedule(fixed), channels(plain.batch * plain.n) {
    schedule.variant = ConvSchedule::kSliding;
    setDefault(schedule.waves, 4);
    setDefault(schedule.xcds, target.xcds);
    threads = schedule.waves * target.waveSize;
  }

  Ranking<ConvSchedule> rank() {
    for (int64_t height :
         choices(fixed.laneHeight, boxSizes(sliding.height, {2, 3, 4, 7, 8})))
      for (int64_t width : choices(
               fixed.laneWidth, boxSizes(sliding.width, {2, 4, 6, 7, 8, 14})))
        if (height * width <= kMostSums || fixed.laneHeight || fixed.laneWidth)
          tryBox(height, width);
    if (candidates.empty())
      return refuseKeys(printSchedule(fixed), refusal);
    return std::move(candidates);
  }

private:
  static Choices boxSizes(std::optional<int64_t> extent, const Choices &sizes) {
    Choices fitting = {1};
    for (int64_t size : sizes)
      if (fitting.back() < extent.value_or(INT64_MAX))
        fitting.push_back(size);
    return fitting;
  }

  void tryBox(int64_t height, int64_t width) {
    constexpr int64_t kMostProducts = 4096;
    SlidingAxis rows = window.unrollsRows(height) ? window.rows : SlidingAxis();
    tapsPerStep = rows.taps * window.columns.taps;
    if (height * width * tapsPerStep > kMostProducts) {
      refusal = "lane_height times lane_width times the filter's taps must be "
                "at most 4096";
      return;
    }
    schedule.laneHeight = height;
    schedule.laneWidth = width;
    loadedRows = std::ssize(rows.positions(height));
    loadedColumns = std::ssize(window.columns.positions(width));
    schedule.stages =
        fixed.stages ? fixed.stages : (tapsPerStep < window.taps ? 2 : 1);
    if (window.hasDots())
      tryDots();
    else
      tryMultiplyAdds();
  }

  /// Whether to propose that a lane takes several channels, which widens its
  /// loads and allows packed multiply-adds.
  bool suitsLane(int64_t perLane) const {
    // Longer code is slow to compile, and overflows the instruction cache.
    constexpr int64_t kMostProducts = 3200;
    // A large filter hides narrow loads. With 7x7 taps, one channel and a
    // larger box were 10% faster on an H100.
    constexpr int64_t kLargeFilter = 49;
    return perLane * pixels() <= kMostSums &&
           perLane * pixels() * tapsPerStep <= kMostProducts &&
           (target.packedF32 || tapsPerStep < kLargeFilter);
  }

  void tryMultiplyAdds() {
    // More weights in LDS leave too few waves on a SIMD.
    constexpr int64_t kMostWeights = 4096;
    for (int64_t groups :
         choices(fixed.blockGroups, {1, 2, 4, 8, 16, 32, 64, 128, 256})) {
      if (4 * countStagedWeights(window, groups) > target.ldsBytes / 4) {
        refusal = "the weights of block_groups channels, as 4 bytes each, must "
                  "fit in a quarter of LDS";
        continue;
      }
      if (!fixed.blockGroups && groups > 1 &&
          (groups >= 2 * channels || groups * window.taps > kMostWeights))
        continue;
      schedule.blockGroups = groups;
      for (int64_t perLane : {1, 2, 4, 8}) {
        schedule.blockM = fixed.blockM;
        setDefault(schedule.blockM,
                   std::clamp<int64_t>(perLane * threads / groups, 1, 1024));
        if (perLane > 1 && (fixed.blockM || !suitsLane(perLane) ||
                            schedule.blockM * groups != perLane * threads))
          break;
        add(countMultiplyAdds());
      }
    }
  }

  /// Each instruction takes the fewest groups that fill it.
  void tryDots() {
    constexpr int64_t kSide = 16, kMostInstructions = 1024;
    setDefault(schedule.blockM, kSide * schedule.waves);
    refusal = "with several input channels in a group, variant=sliding needs a "
              "16x16 matrix instruction that divides a wave's boxes and the "
              "channels of block_groups groups, at most 1024 times in a box";
    for (const MatrixInstruction &row : target.instructionsFor(plain.type)) {
      schedule.instruction = *InstructionName::parse(row.name());
      if (row.size != kSide || schedule.instruction.isWgmma() ||
          (fixed.instruction && fixed.instruction != schedule.instruction) ||
          schedule.blockM % (kSide * schedule.waves) != 0)
        continue;
      for (int64_t groups : choices(fixed.blockGroups, {1, 2, 4, 8, 16, 32})) {
        schedule.blockGroups = groups;
        if (!row.fits(kSide, groups * window.outputs, groups * window.inputs))
          continue;
        if (LaneWork work = countDots(row);
            work.weightRegisters > target.maxVgprs)
          refusal = "the block-diagonal filter of block_groups groups does not "
                    "fit in a lane's registers";
        else if (countInstructions(row) <= kMostInstructions)
          add(work);
        break;
      }
    }
  }

  int64_t pixels() const { return schedule.laneHeight * schedule.laneWidth; }

  int64_t countBoxes() const {
    auto along = [](std::optional<int64_t> extent, int64_t size) {
      return extent > 0 ? real(ceilDiv(*extent, size)) / real(*extent)
                        : 1 / real(size);
    };
    return std::llround(real(plain.m) *
                        along(sliding.height, schedule.laneHeight) *
                        along(sliding.width, schedule.laneWidth));
  }

  /// What a lane does for one position of the input, and one pixel of its box.
  struct LaneWork {
    /// The elements that it loads, and the most that one load brings.
    int64_t inputs, width;
    int64_t sums;
    /// For all taps of a step: the instructions to fetch and apply them, the
    /// cache lines that a wave loads for that, and the registers.
    int64_t instructions, weightLines, weightRegisters;
  };

  LaneWork countMultiplyAdds() const {
    constexpr int64_t kPerStagedWeight = 3;
    int64_t perLane = ceilDiv(schedule.blockM * schedule.blockGroups, threads);
    int64_t products = pixels() * tapsPerStep * perLane /
                       (target.packedF32 && perLane > 1 ? 2 : 1);
    int64_t staging = countStagedWeights(window, schedule.blockGroups) *
                      kPerStagedWeight / threads;
    int64_t liveTaps =
        std::min(tapsPerStep, schedule.laneHeight * window.columns.taps);
    return {.inputs = perLane,
            .width = std::min(perLane, schedule.blockGroups),
            .sums = perLane,
            .instructions =
                products + staging +
                perLane * (tapsPerStep / 2 + loadedRows * loadedColumns),
            .weightRegisters = liveTaps * perLane};
  }

  int64_t countInstructions(const MatrixInstruction &row) const {
    return pixels() * tapsPerStep * schedule.blockM / schedule.waves /
           row.size * (schedule.blockGroups * window.outputs / row.size) *
           (schedule.blockGroups * window.inputs / row.k);
  }

  LaneWork countDots(const MatrixInstruction &row) const {
    constexpr int64_t kPerWeightLoad = 4;
    int64_t depth = schedule.blockGroups * window.inputs;
    int64_t columns = schedule.blockGroups * window.outputs;
    int64_t run =
        count(row.operand.registers) / (row.isOnTensorCores() ? 2 : 1);
    // Some instructions need each operand in two lanes.
    int64_t copies = hasCopies(row.operand.lanes) ? 2 : 1;
    int64_t weights = tapsPerStep * depth * columns * copies / target.waveSize;
    int64_t loads = weights / std::gcd(run, window.inputs);
    return {.inputs = schedule.blockM * depth * copies / threads,
            .width = run,
            .sums = schedule.blockM * columns / threads,
            .instructions =
                countInstructions(row) * row.cycles / target.fmaCycles +
                loads * kPerWeightLoad,
            .weightLines = loads * row.size / 2,
            .weightRegisters = ceilDiv(byteCount(plain.type, weights), 4)};
  }

  void add(const LaneWork &work) {
    // A lane's instructions for each access, to find its box, and for each
    // output of an epilogue. Then its registers for addresses and temporaries.
    constexpr int64_t kPerAccess = 2, kSetUp = 100, kPerFusedOutput = 6,
                      kOtherRegisters = 16;
    constexpr int64_t kLineBytes = 128;
    int64_t steps = window.taps / tapsPerStep;
    int64_t positions = loadedRows * loadedColumns;
    int64_t width = std::clamp<int64_t>(sliding.channelsPerLoad, 1, work.width);
    int64_t accesses = ceilDiv(work.inputs, width);
    int64_t words = accesses * ceilDiv(byteCount(plain.a.type, width), 4);
    int64_t step = work.instructions + positions * accesses * kPerAccess;
    int64_t once =
        kSetUp +
        pixels() * (work.sums * (plain.c.isFused ? kPerFusedOutput : 1) +
                    accesses * kPerAccess);

    // L1 serves one line at a time, however little of it a wave asks for, and
    // no access takes less time than a few lines do.
    constexpr int64_t kLeastLines = 3;
    int64_t loaded = schedule.blockGroups * window.inputs;
    int64_t run = byteCount(plain.a.type,
                            sliding.channelsPerLoad ? loaded : target.waveSize);
    int64_t advance = schedule.laneWidth * window.columns.stride;
    int64_t lines = ceilDiv(byteCount(plain.a.type, width * target.waveSize) *
                                (sliding.channelsPerLoad ? 1 : advance),
                            std::min(run, kLineBytes));
    lines = std::max(lines, kLeastLines);
    int64_t inL1 =
        ((positions + pixels() / steps) * accesses * lines + work.weightLines) *
        schedule.waves * kLineBytes;
    // Neighbouring boxes share columns through L1, but rows only through L2.
    int64_t fromL2 =
        byteCount(plain.a.type, schedule.blockM * loaded * loadedRows *
                                    std::min(loadedColumns, advance));
    int64_t inFlight = std::min(positions, 2 * loadedColumns) *
                       (steps > 1 ? schedule.stages : 1);
    int64_t tiles = window.hasDots() ? plain.batch : channels;
    StreamSummary kernel = {
        .workgroups =
            std::max<int64_t>(1, ceilDiv(countBoxes(), schedule.blockM) *
                                     ceilDiv(tiles, schedule.blockGroups)),
        .waves = schedule.waves,
        .iterations = steps,
        .loadedBytes = std::max(fromL2 / steps, inL1 * 3 / 8),
        .instructions = threads * (step + once / steps),
        .finalBarriers = !window.hasDots(),
        // The neighbouring channels' workgroup uses the rest of a line soon.
        .runBytes =
            sliding.channelsPerLoad && loaded < plain.batch * window.inputs
                ? 2 * run
                : INT64_MAX,
        .registers = kOtherRegisters + spareRegisters + pixels() * work.sums +
                     work.weightRegisters + inFlight * words,
        .stages = schedule.stages,
        .memoryBytes = plain.memoryBytes};
    candidates.push_back({schedule, estimateStreaming(target, kernel)});
  }

  const SlidingShape &sliding;
  const SlidingWindow &window;
  const ProductShape &plain;
  const ConvSchedule &fixed;
  const Target &target;
  int64_t spareRegisters;
  ConvSchedule schedule;
  int64_t channels, threads;
  /// Of the current box, in one step of its loop.
  int64_t tapsPerStep = 0, loadedRows = 0, loadedColumns = 0;
  std::vector<Candidate<ConvSchedule>> candidates;
  StringRef refusal;
};

} // namespace

Ranking<ConvSchedule> rankSliding(const SlidingShape &sliding,
                                  const ProductShape &plain,
                                  const ConvSchedule &fixed,
                                  const RankRequest &request) {
  if (llvm::Error error = checkRules(
          {{fixed.blockN || fixed.blockK || fixed.wavesM || fixed.wavesN ||
                fixed.splits > 1 || fixed.streams || fixed.slots > 1 ||
                fixed.isPingPong() || fixed.cluster > 1,
            "variant=sliding takes only block_m, block_groups, lane_height, "
            "lane_width, waves, instruction and stages"},
           {fixed.instruction && !sliding.window.hasDots(),
            "instruction is for groups of several input channels in "
            "variant=sliding"},
           {fixed.laneHeight > 1 && !sliding.hasRows,
            "lane_height needs two spatial axes or more"}}))
    return std::move(error);
  if (llvm::Error error = fixed.checkFor(request.target))
    return std::move(error);
  return SlidingRanker(sliding, plain, fixed, request).rank();
}

} // namespace ckc
