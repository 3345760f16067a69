//===- PlaceArithmetic.cpp - Hide arithmetic behind matrix instructions ---===//
//
// A matrix instruction keeps the vector pipe only for its first cycles, so each
// gap has room for a few other instructions at no cost. Working backwards, each
// op takes the last gap before its users that still has room.
//
// Work on a dot's result that finds no room goes to the first gap that its
// operands allow. Under ping-pong, the other wave has the matrix pipe there.
//
//===----------------------------------------------------------------------===//

#include "Placing.h"

using namespace mlir;

namespace ckc::amd {

using Kind = BlockGraph::Kind;
using Node = BlockGraph::Node;

constexpr int64_t kInstructionCycles = 4;

/// How long an op keeps its wave.
static int64_t issueCycles(Operation *op, const IssueTiming &timing) {
  if (op->getNumRegions() > 0)
    return INT32_MAX;
  // These only name registers, or end up in an instruction's constant offset.
  if (isa<LLVM::BitcastOp, arith::BitcastOp, LLVM::ExtractElementOp,
          LLVM::InsertElementOp, LLVM::ShuffleVectorOp, LLVM::PoisonOp,
          LLVM::GEPOp, arith::ConstantOp>(op))
    return 0;
  if (isa<math::Exp2Op, math::ExpOp, math::Log2Op, math::LogOp, math::RsqrtOp,
          math::SqrtOp>(op))
    return timing.transcendentalCycles;
  if (auto narrow = dyn_cast<arith::TruncFOp>(op);
      narrow && isa<VectorType>(narrow.getType()))
    return getElementTypeOrSelf(narrow).isBF16() ? timing.bf16PairCycles
                                                 : timing.f16PairCycles;
  return kInstructionCycles;
}

namespace {

class ArithmeticPlacer {
public:
  ArithmeticPlacer(const BlockGraph &graph, const Spread &spread,
                   Placement &placement)
      : graph(graph), spread(spread), timing(*spread.target.issue),
        placement(placement), first(graph.nodes.size()), gaps(first),
        isPingPong(graph.block.getParentOp()->hasAttr(tile::kPingPongAttr)) {}

  void run() {
    SmallVector<unsigned> order = graph.order(placement);
    measureRoom();
    findBounds(order);
    for (unsigned index : llvm::reverse(order))
      if (graph.nodes[index].kind == Kind::Arithmetic &&
          index + 1 != graph.nodes.size())
        place(index);
    for (auto &[gap, ops] : placement.arithmetic)
      std::ranges::reverse(ops);
  }

private:
  void measureRoom() {
    auto cycles = static_cast<int64_t>(spread.matrixCycles);
    int64_t shadow = cycles - timing.matrixIssueCycles;
    // Under ping-pong, the other wave's arithmetic needs most of each shadow.
    // But its phase starts with waits, for its dot and for other lanes.
    constexpr int64_t kWaitingCycles = 256;
    vectorRoom.assign(graph.matrix.size() + 1,
                      isPingPong ? kInstructionCycles : shadow);
    waveRoom.assign(vectorRoom.size(), cycles - kInstructionCycles);
    for (auto [index, gap] : llvm::zip(graph.memory, placement.memoryGaps)) {
      const Node &node = graph.nodes[index];
      waveRoom[gap] -= node.kind == Kind::LdsWrite
                           ? kInstructionCycles + node.bytes()
                           : kInstructionCycles;
      if (node.kind == Kind::RaisePriority)
        llvm::fill(MutableArrayRef(vectorRoom)
                       .drop_front(gap + 1)
                       .take_front(kWaitingCycles / cycles),
                   shadow);
    }
  }

  /// Under ping-pong, the first gap from `gap` on in which the other wave has
  /// the matrix pipe. Whatever was issued before it is complete there.
  int64_t findPause(int64_t gap) const {
    for (auto [index, at] : llvm::zip(graph.memory, placement.memoryGaps))
      if (graph.nodes[index].kind == Kind::RaisePriority && at >= gap)
        return at;
    return INT64_MAX;
  }

  /// Finds each op's gap in `order`, which is the last that it may have, and
  /// the first in which its operands are there.
  void findBounds(ArrayRef<unsigned> order) {
    int64_t gap = 0;
    bool hasPipe = true;
    for (unsigned index : order) {
      const Node &node = graph.nodes[index];
      gaps[index] = gap;
      for (unsigned input : node.inputs)
        first[index] = std::max(first[index], first[input]);
      // A matrix instruction's result takes a few more to arrive.
      constexpr int64_t kResultGaps = 4;
      for (unsigned input : node.inputs)
        if (graph.nodes[input].kind == Kind::Matrix)
          first[index] =
              std::max(first[index], std::min({first[input] + kResultGaps, gap,
                                               findPause(first[input])}));
      if (node.kind == Kind::Matrix)
        first[index] = ++gap;
      else if (node.kind == Kind::LowerPriority ||
               node.kind == Kind::RaisePriority)
        hasPipe = node.kind == Kind::RaisePriority;
      // Under ping-pong, what is loaded between the dots is best used there.
      else if (node.isMemory() && !hasPipe)
        first[index] = gap;
      else if (node.isMemory())
        first[index] = gap + std::max<int64_t>(1, std::lround(spread.lead / 2));
    }
  }

  void place(unsigned index) {
    const Node &node = graph.nodes[index];
    // An exchange between lanes goes through LDS, and takes as long as a read.
    int64_t latency =
        node.op->hasAttr(tile::kMovableAttr) ? std::lround(spread.lead / 3) : 0;
    int64_t last = gaps[index];
    for (unsigned user : node.users)
      last = std::min(last, std::max(gaps[user] - latency, first[index]));
    gaps[index] = last;
    bool followsDot = node.earliest > 0;
    int64_t cycles = issueCycles(node.op, timing);
    if (last < first[index] || cycles == 0 || (isPingPong && !followsDot))
      return;

    // Addresses and the like would hold a register for long if they went far.
    int64_t least =
        followsDot ? first[index]
                   : std::max(first[index], last - std::lround(spread.lead));
    int64_t gap = last;
    while (gap >= least && std::min(vectorRoom[gap], waveRoom[gap]) < cycles)
      --gap;
    if (gap >= least) {
      vectorRoom[gap] -= cycles;
      waveRoom[gap] -= cycles;
    } else {
      gap = followsDot ? least : last;
    }
    gaps[index] = gap;
    placement.arithmetic[gap].push_back(index);
  }

  const BlockGraph &graph;
  const Spread &spread;
  const IssueTiming &timing;
  Placement &placement;
  /// For each op.
  std::vector<int64_t> first, gaps;
  /// For each gap, the cycles that are left of the vector pipe and of the wave.
  std::vector<int64_t> vectorRoom, waveRoom;
  bool isPingPong;
};

} // namespace

void placeArithmetic(const BlockGraph &graph, const Spread &spread,
                     Placement &placement) {
  ArithmeticPlacer(graph, spread, placement).run();
}

} // namespace ckc::amd
