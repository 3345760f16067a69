//===- Tiling.cpp - The tile program of the sliding variant ---------------===//
//
// With few channels in a group, loads cost more than the products. So a lane
// computes a box of `lane_height` by `lane_width` outputs for a few channels.
// It loads each input under the box once, and adds it to every output that it
// reaches:
//
//   3 taps, lane_width=4    input    0  1  2  3  4  5       6 loads, not 12
//                           output 0 w0 w1 w2
//                           output 1    w0 w1 w2
//                           ...
//
// Each pixel of the box is a tile of its own, of boxes by channels, so sliding
// the filter moves no data. A tap is applied in one of two ways:
//
//   depthwise  A multiply-add. The weights pass through LDS, since a channel's
//              taps lie together in memory, but lanes want different channels.
//   otherwise  A dot with the block-diagonal matrix of `block_groups` groups.
//              Lanes load both operands themselves.
//
//===----------------------------------------------------------------------===//

#include "Sliding.h"

#include "ckc/Tile/DirectDots.h"
#include "ckc/Tile/Utils.h"
#include "lib/Operators/Conv/Forward/Packed/Packed.h"

using namespace mlir;
using namespace ckc::tile;

namespace ckc {

using Values = TileBuilder::Values;

SmallVector<int64_t> SlidingAxis::positions(int64_t outputs) const {
  SmallVector<int64_t> all;
  for (int64_t output : llvm::seq(outputs))
    for (int64_t tap : llvm::seq(taps))
      all.push_back(output * stride + tap * dilation);
  llvm::sort(all);
  all.erase(llvm::unique(all), all.end());
  return all;
}

std::optional<int64_t> SlidingAxis::tapAt(int64_t output,
                                          int64_t position) const {
  int64_t offset = position - output * stride;
  if (offset < 0 || offset % dilation != 0 || offset / dilation >= taps)
    return std::nullopt;
  return offset / dilation;
}

std::optional<SlidingWindow> SlidingWindow::of(TileBuilder &b, ck::ConvOp op) {
  constexpr int64_t kLargest = 256;
  Exprs filter = b.analysis.sizes(op.getB());
  SlidingWindow window = {filter[2].asConstant().value_or(0),
                          filter[1].asConstant().value_or(0)};
  for (auto [taps, stride, dilation] : llvm::zip(
           llvm::drop_begin(filter, 3), op.getStrides(), op.getDilations())) {
    SlidingAxis axis = {taps.asConstant().value_or(0),
                        getConstantIntValue(stride).value_or(0),
                        getConstantIntValue(dilation).value_or(0)};
    auto [least, most] = std::minmax(
        {window.inputs, window.outputs, axis.taps, axis.stride, axis.dilation});
    if (least < 1 || most > kLargest)
      return std::nullopt;
    window.rows = std::exchange(window.columns, axis);
    window.taps *= axis.taps;
  }
  return window;
}

int64_t countStagedWeights(const SlidingWindow &window, int64_t channels) {
  return roundUpTileSize(channels * window.taps, /*unit=*/256);
}

namespace {

class SlidingProgram {
public:
  SlidingProgram(TileBuilder &b, ck::ConvOp op, const SlidingWindow &window,
                 const ConvSchedule &schedule)
      : b(b), op(op), window(window), schedule(schedule),
        operands(getOperands(op)), spatial(b.rankOf(op.getA()) - 3),
        unrollsRows(spatial > 1 && window.unrollsRows(schedule.laneHeight)),
        rows(unrollsRows ? window.rows : SlidingAxis()),
        rowPositions(rows.positions(schedule.laneHeight)),
        columnPositions(window.columns.positions(schedule.laneWidth)),
        shape{schedule.blockM, 1,
              schedule.blockGroups * (window.hasDots() ? window.outputs : 1)},
        type(getAccumulatorType(operands.a.getFusedType(),
                                operands.b.getFusedType())) {}

  LogicalResult run() {
    if (failed(b.limit(b.sizes(op.getB()), kMaxSize / 2,
                       "the elements of the filter")))
      return failure();
    operands.a.transform([&](Value view) { return input(view); });
    operands.b.transform([&](Value view) { return filter(view); });
    operands.c.transform([&](Value view) { return output(view); });

    OpBuilder::InsertionGuard guard(b);
    Values sizes = b.sizes(operands.c.view);
    Schedule launch = schedule;
    launch.wavesM = window.hasDots() ? schedule.waves : 0;
    ValueRange point = b.launch(
        {b.ceilDiv(sizes[2], shape[2]), b.ceilDiv(sizes[0], shape[0])}, launch);
    channelTile = point[0];
    firstChannel = b.mul(channelTile, shape[2]);
    firstBox = b.mul(point[1], shape[0]);
    if (!window.hasDots())
      weights = loadOperand(b, operands.b, b.mul(firstChannel, window.taps),
                            countStagedWeights(window, shape[2]));
    Values sums(
        schedule.laneHeight * schedule.laneWidth,
        b.zeros(window.hasDots() ? Dims{shape[0], shape[2]} : shape, type));
    int64_t steps = window.taps / tapsPerStep();
    if (steps == 1) {
      sums = slide(b.index(0), sums);
    } else {
      widenWeights();
      sums = b.loop(b.index(0), b.index(steps), sums,
                    [&](Value step, ValueRange in) { return slide(step, in); });
    }
    // Stores to one view, at different origins, are known not to need barriers.
    for (Value &sum : sums)
      sum = window.hasDots() ? b.reshape(sum, shape) : sum;
    // With no store between them, the epilogues can share their loads.
    for (int64_t pixel : llvm::seq(std::ssize(sums)))
      sums[pixel] = finishResult(b, operands.c, sums[pixel], originOf(pixel));
    for (int64_t pixel : llvm::seq(std::ssize(sums)))
      StoreOp::create(b, sums[pixel], operands.c.view, originOf(pixel));
    return success();
  }

private:
  int64_t tapsPerStep() const { return rows.taps * window.columns.taps; }

  /// Of each dot.
  int64_t depth() const { return schedule.blockGroups * window.inputs; }

  /// A box's size along a spatial axis.
  int64_t boxSize(int64_t axis) const {
    if (axis == spatial - 1)
      return schedule.laneWidth;
    return axis == spatial - 2 ? schedule.laneHeight : 1;
  }

  /// `[boxes, steps of the loop, positions under a box, channels]`.
  Value input(Value view) {
    if (!window.hasDots())
      view =
          b.repeat(b.select(view, 2, b.index(0)), 2, b.index(window.outputs));
    Dims boxes = {1}, steps, positions;
    for (int64_t axis : llvm::seq(spatial)) {
      int64_t dim = 3 + 2 * axis;
      bool isLast = axis == spatial - 1;
      bool isUnrolled = isLast || (unrollsRows && axis == spatial - 2);
      Value reach =
          isUnrolled
              ? b.index((isLast ? columnPositions : rowPositions).back() + 1)
              : b.size(op.getB(), 3 + axis);
      Value count = b.ceilDiv(b.size(op.getC(), 3 + axis), boxSize(axis));
      int64_t stride = *getConstantIntValue(op.getStrides()[axis]);
      view = PadOp::create(b, view, dim,
                           Mixed{op.getPadLeft()[axis], b.getIndexAttr(0)});
      view = EmbedOp::create(
          b, view, dim, getAsOpFoldResult(ValueRange{count, reach}),
          Mixed{b.getIndexAttr(stride * boxSize(axis)),
                isUnrolled ? b.getIndexAttr(1) : op.getDilations()[axis]});
      boxes.push_back(dim);
      (isUnrolled ? positions : steps).push_back(dim + 1);
    }
    if (steps.empty()) {
      steps.push_back(b.rankOf(view));
      view = b.repeat(view, steps[0], b.index(1));
    }
    return b.merge(view, {boxes, steps, positions, {0, 2}});
  }

  /// With dots `[tiles of channels, taps, inputs, outputs]`, and otherwise the
  /// taps of all channels, end to end.
  Value filter(Value view) {
    if (!window.hasDots())
      return b.merge(view, {range(0, 3 + spatial)});
    return b.merge(asBlockDiagonal(b, view, schedule.blockGroups),
                   {{0}, range(3, 3 + spatial), {2}, {1}});
  }

  /// `[boxes, pixels of a box, channels]`.
  Value output(Value view) {
    Dims boxes = {1}, pixels;
    for (int64_t axis : llvm::seq(spatial)) {
      view = b.block(view, 3 + 2 * axis, boxSize(axis));
      boxes.push_back(3 + 2 * axis);
      pixels.push_back(4 + 2 * axis);
    }
    return b.merge(view, {boxes, pixels, {0, 2}});
  }

  Values originOf(int64_t position) {
    return {firstBox, b.index(position), firstChannel};
  }

  /// Floats are converted once for the workgroup. Integers stay narrow, so that
  /// the back end sees that a short multiplication will do.
  void widenWeights() {
    if (weights && type.isF32())
      weights = b.convert(weights, type);
  }

  Value weightOf(Value tap) {
    if (window.hasDots()) {
      Matrices matrix = operands.b;
      matrix.transform([&](Value view) {
        return b.select(b.select(view, 0, channelTile), 0, tap);
      });
      return loadOperand(b, matrix, {b.index(0), b.index(0)},
                         {depth(), shape[2]});
    }
    Value indices = b.map<arith::AddIOp>(
        b.map<arith::MulIOp>(b.iota(shape[2], 0), b.i32(window.taps)),
        b.toI32(tap));
    Value taken = TakeOp::create(
        b, RankedTensorType::get(shape[2], getElementTypeOrSelf(weights)),
        weights, indices);
    return b.broadcast(b.convert(taken, type, operands.b.isUnsigned()), {0, 1},
                       shape);
  }

  Value multiplyAdd(Value x, Value weight, Value sum) {
    if (window.hasDots()) {
      DotOp dot = multiplyTiles(b, operands, x, weight, sum);
      dot->setAttr(kDirectAttr, b.getUnitAttr());
      return dot;
    }
    if (type.isF32())
      return b.map<math::FmaOp>(x, weight, sum);
    return b.map<arith::AddIOp>(b.map<arith::MulIOp>(x, weight), sum);
  }

  Value loadInput(Matrices input, int64_t position) {
    if (!window.hasDots())
      return loadOperand(b, input, originOf(position), shape);
    input.transform(
        [&](Value view) { return b.select(view, 1, b.index(position)); });
    return loadOperand(b, input, {firstBox, b.mul(channelTile, depth())},
                       {shape[0], depth()});
  }

  Values loadRow(const Matrices &input, int64_t row) {
    return llvm::map_to_vector<4>(columnPositions, [&](int64_t column) {
      return loadInput(input, row * (columnPositions.back() + 1) + column);
    });
  }

  /// Adds the taps of one step to the sums of a box.
  Values slide(Value step, Values sums) {
    Matrices input = operands.a;
    input.transform([&](Value view) { return b.select(view, 1, step); });
    // Loads run at least a row ahead of the arithmetic, to hide their latency.
    constexpr int64_t kLoadsAhead = 24;
    int64_t ahead =
        std::max<int64_t>(2, kLoadsAhead / std::ssize(columnPositions));
    SmallVector<Values> loaded;
    Values taps(tapsPerStep());
    auto fetch = [&](int64_t tap) {
      if (!taps[tap])
        taps[tap] = weightOf(b.add(b.mul(step, tapsPerStep()), tap));
      return taps[tap];
    };
    // The weights of dots come from global memory too, and so start early.
    for (int64_t tap = 0; window.hasDots() && tap < tapsPerStep(); ++tap)
      fetch(tap);
    for (auto [number, row] : llvm::enumerate(rowPositions)) {
      while (loaded.size() < std::min(number + ahead, rowPositions.size()))
        loaded.push_back(loadRow(input, rowPositions[loaded.size()]));
      widenWeights();
      for (auto [column, narrow] : llvm::zip(columnPositions, loaded[number])) {
        Value x = window.hasDots()
                      ? narrow
                      : b.convert(narrow, type, input.isUnsigned());
        for (int64_t pixel : llvm::seq(std::ssize(sums))) {
          auto down = rows.tapAt(pixel / schedule.laneWidth, row);
          auto across =
              window.columns.tapAt(pixel % schedule.laneWidth, column);
          if (!down || !across)
            continue;
          int64_t tap = *down * window.columns.taps + *across;
          sums[pixel] = multiplyAdd(x, fetch(tap), sums[pixel]);
        }
      }
    }
    return sums;
  }

  TileBuilder &b;
  ck::ConvOp op;
  const SlidingWindow &window;
  const ConvSchedule &schedule;
  MatrixProduct operands;
  int64_t spatial;
  bool unrollsRows;
  /// The rows of the filter that one step covers.
  SlidingAxis rows;
  SmallVector<int64_t> rowPositions, columnPositions;
  /// Of one pixel's results.
  Dims shape;
  /// Of the sums.
  Type type;
  Value firstBox, channelTile, firstChannel;
  /// The taps of the tile's channels, end to end. Null with dots.
  Value weights;
};

} // namespace

LogicalResult launchSliding(TileBuilder &b, ck::ConvOp op,
                            const ConvSchedule &schedule) {
  std::optional<SlidingWindow> window = SlidingWindow::of(b, op);
  if (!window)
    return b.emitError(kSlidingNeeds);
  if (b.rankOf(op.getA()) == 4 && schedule.laneHeight > 1)
    return b.emitError("lane_height needs two spatial axes or more");
  return SlidingProgram(b, op, *window, schedule).run();
}

} // namespace ckc
