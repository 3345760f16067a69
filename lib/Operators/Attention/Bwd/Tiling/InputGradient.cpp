//===- InputGradient.cpp - The gradient of a bias, or another fused input -===//
//
// The gradient has the axes of the scores, and is summed along those where it
// has size 1. A workgroup takes one tile of it, and loops over all the blocks
// of scores that add to that tile, so the sum has a fixed order.
//
//===----------------------------------------------------------------------===//

#include "Backward.h"

#include "ckc/Tile/Utils.h"
#include "lib/Operators/Common/Tiling/Derivative.h"

using namespace mlir;
using namespace ckc::tile;

namespace ckc {
namespace {

using Values = TileBuilder::Values;

enum Axis : uint8_t { kEntries, kHeads, kQueries, kKeys };

/// The queries and the keys of a block.
constexpr int64_t kSide = 64;

HeadTiles cutInSteps(const Backward &whole) {
  SweepSchedule schedule;
  schedule.blockK = schedule.blockV = 32;
  return {whole.headSizes(), schedule, Stays::Queries};
}

class InputGradient {
public:
  InputGradient(const Backward &whole, Value gradient, Region &derivative)
      : whole(whole), b(whole.b), op(whole.operands), gradient(gradient),
        derivative(derivative), cut(cutInSteps(whole)) {
    Shape shape = cast<ViewType>(gradient.getType()).getShape();
    for (auto [axis, size] : llvm::enumerate(shape))
      isSummed[axis] = size == 1;
    hasGaps = (op.queryStarts && !isSummed[kQueries]) ||
              (op.keyStarts && !isSummed[kKeys]);
  }

  void run(const Target &target) {
    if (hasGaps)
      launchPerTile([&](Value view, ValueRange, ValueRange origin) {
        StoreOp::create(b, b.zeros(tileShape(), b.elementOf(view)), view,
                        origin);
      });
    Values all = {whole.batch.entries, whole.batch.heads,
                  b.ceilDiv(whole.batch.mostQueries, kSide),
                  b.ceilDiv(whole.mostKeys, kSide)};
    for (auto [axis, size] : llvm::enumerate(all))
      grid.push_back(isSummed[axis] ? b.index(1) : size);
    // Packed entries each have a part of the gradient to themselves.
    if (hasGaps)
      grid[kEntries] = all[kEntries];
    else if (isSummed[kEntries])
      splits = countSplits(target);
    if (splits == 1)
      return launchMain(gradient);
    Values sizes = b.sizes(gradient);
    sizes[kEntries] = grid[kEntries] = b.index(splits);
    Value partial = b.workspace(sizes, b.getF32Type());
    launchMain(partial);
    launchPerTile([&](Value view, ValueRange point, ValueRange origin) {
      sumSplits(b, b.select(partial, 1, point[kHeads]), view, origin,
                tileShape());
    });
  }

private:
  /// A small bias that many entries share, as in windowed vision models, has
  /// too few tiles to fill the chip. Workgroups then share out the entries.
  int64_t countSplits(const Target &target) const {
    auto most = [&](Value size) {
      return b.analysis.space.range(b.analysis.get(size)).hi;
    };
    int64_t splits = 4 * target.units;
    for (Value size : grid)
      splits /= std::max<int64_t>(most(size), 1);
    return std::max<int64_t>(std::min(splits, most(whole.batch.entries)), 1);
  }

  Dims tileShape() const {
    return {isSummed[kQueries] ? 1 : kSide, isSummed[kKeys] ? 1 : kSide};
  }

  /// Starts a launch over `sizes`, of which the last varies fastest.
  Values launch(ValueRange sizes, const Schedule &schedule = {}) {
    return Values(
        llvm::reverse(b.launch(Values(llvm::reverse(sizes)), schedule)));
  }

  /// Gives `body` a matrix of the gradient, the grid's point, and the origin of
  /// a tile.
  void launchPerTile(function_ref<void(Value, ValueRange, ValueRange)> body) {
    OpBuilder::InsertionGuard guard(b);
    Values sizes = b.sizes(gradient);
    for (Axis axis : {kQueries, kKeys})
      sizes[axis] = b.ceilDiv(sizes[axis], kSide);
    Values point = launch(sizes);
    body(b.select(b.select(gradient, 0, point[kEntries]), 0, point[kHeads]),
         point, {b.mul(point[kQueries], kSide), b.mul(point[kKeys], kSide)});
  }

  /// Adds what `body` gives for each number from `first` to `last`.
  Value sumOver(Value first, Value last, Value sum,
                function_ref<Value(Value, Value)> body) {
    return b.loop(first, last, sum, [&](Value number, ValueRange old) {
      return Values{body(number, old[0])};
    })[0];
  }

  /// The same over a whole axis if that is summed, and otherwise only for the
  /// workgroup's own number.
  Value sumAlong(Axis axis, Value count, Value sum,
                 function_ref<Value(Value, Value)> body) {
    return isSummed[axis] ? sumOver(b.index(0), count, sum, body)
                          : body(point[axis], sum);
  }

  Value computeBlock(const Entry &entry, const Dropout &dropout,
                     const ScoreBlock &block) {
    Dims shape = block.shape();
    Value head = block.firstHead, row = block.firstRow;
    auto loadTerm = [&](RowTerm term) {
      return b.broadcast(b.load(whole.termsOf(entry, head)[term], row, kSide),
                         1, shape);
    };
    Value isPast =
        b.compare(entry.iota(shape, row, 0), arith::CmpIPredicate::sge,
                  b.toI32(entry.queries.length));
    RecomputedBlock found(
        {entry, dropout, block, loadTerm,
         b.map<arith::OrIOp>(entry.findHidden(block), isPast)},
        Side::ofQueries(whole, entry, head, row, kSide),
        Side::ofKeys(whole, entry, entry.kvHeadOf(head), block.firstKey, kSide),
        cut);
    return found.gradientThrough(derivative);
  }

  Value addEntry(const Entry &entry, const Dropout &dropout, Value sum) {
    auto addRows = [&](Value head, Value rowBlock, Value sum) {
      Value row = b.mul(rowBlock, kSide);
      Visible visible =
          entry.findVisible(entry.window(), row, b.add(row, kSide - 1));
      Value first = b.div(visible.from, kSide),
            last = b.ceilDiv(visible.to, kSide);
      if (!isSummed[kKeys]) {
        first = b.max(first, point[kKeys]);
        last = b.min(last, b.add(point[kKeys], 1));
      }
      return sumOver(first, last, sum, [&](Value keyBlock, Value sum) {
        ScoreBlock block = {head, row, b.mul(keyBlock, kSide), kSide, kSide};
        return b.map<arith::AddFOp>(sum, computeBlock(entry, dropout, block));
      });
    };
    return sumAlong(kHeads, whole.batch.heads, sum, [&](Value head, Value sum) {
      return sumAlong(
          kQueries, b.ceilDiv(entry.queries.length, kSide), sum,
          [&](Value block, Value sum) { return addRows(head, block, sum); });
    });
  }

  void launchMain(Value result) {
    OpBuilder::InsertionGuard guard(b);
    Schedule schedule;
    schedule.waves = schedule.wavesM = 4;
    schedule.stages = 1;
    point = launch(grid, schedule);
    Dropout dropout(whole.batch);
    Value sum = b.zeros({kSide, kSide}, b.getF32Type());
    bool hasOneMatrix = isSummed[kEntries] && splits == 1;
    result = b.select(result, 0, hasOneMatrix ? b.index(0) : point[kEntries]);
    result = b.select(result, 0, point[kHeads]);
    if (isSummed[kEntries] && !hasGaps) {
      Entry::Blocks share = {b.index(0), whole.batch.entries, 1};
      share.takeShare(b, point[kEntries], splits);
      sum = sumOver(share.first, share.last, sum, [&](Value number, Value sum) {
        return addEntry(Entry(whole.batch, number), dropout, sum);
      });
    } else {
      Entry entry(whole.batch, point[kEntries]);
      sum = addEntry(entry, dropout, sum);
      if (op.queryStarts && !isSummed[kQueries])
        result = b.slice(result, 0, entry.queries.start, entry.queries.length);
      if (op.keyStarts && !isSummed[kKeys])
        result = b.slice(result, 1, entry.keys.start, entry.keys.length);
    }
    for (int64_t dim : {0, 1}) {
      if (!isSummed[kQueries + dim])
        continue;
      Dims shape(b.shapeOf(sum));
      shape[dim] = 1;
      sum = b.broadcast(b.reduce(ReduceKind::Add, sum, dim), dim, shape);
    }
    StoreOp::create(
        b, b.convert(sum, b.elementOf(result)), result,
        ValueRange{b.mul(point[kQueries], kSide), b.mul(point[kKeys], kSide)});
  }

  const Backward &whole;
  TileBuilder &b;
  const AttentionOperands &op;
  Value gradient;
  Region &derivative;
  HeadTiles cut;
  std::array<bool, 4> isSummed;
  /// Whether packed entries leave parts of the gradient that none of them has.
  bool hasGaps;
  int64_t splits = 1;
  /// By axis.
  Values grid, point;
};

} // namespace

LogicalResult launchInputGradient(const Backward &whole, unsigned input) {
  const Target *target = getTarget(whole.op);
  Region derivative;
  if (!target ||
      failed(differentiate(whole.op.getScore(), 1 + input, derivative)))
    return failure();
  InputGradient(whole, whole.op.getScoreGradients()[input], derivative)
      .run(*target);
  return success();
}

} // namespace ckc
