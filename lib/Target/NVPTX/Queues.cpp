//===- Queues.cpp - Queues of tiles in LDS --------------------------------===//
//
// A queue is a ring of slots, each with two mbarriers. *Full* completes a phase
// once the slot's bytes have arrived. *Empty* completes one once every wave
// that reads the slot, in the whole cluster if the queue is shared, has
// released it. A thread tracks both with a cursor that counts to twice the
// number of slots, and so gives a slot and the parity of the phase to wait for.
//
//===----------------------------------------------------------------------===//

#include "NVPTX.h"

using namespace mlir;
using namespace ckc::tile;
using arith::CmpIPredicate;

namespace ckc::nvidia {

static LdsAllocOp allocOf(Value buffer) {
  return buffer.getDefiningOp<LdsAllocOp>();
}

bool isFilledByTma(LaunchOp launch, Value queue) {
  return llvm::all_of(collectOps<EnqueueOp>(launch), [&](EnqueueOp fill) {
    return fill.getBulk() || (queue && fill.getBuffer() != queue);
  });
}

Queues::Slot Queues::advanceCursor(Value buffer, bool isRelease) {
  LdsAllocOp alloc = allocOf(buffer);
  auto slots = static_cast<int64_t>(alloc.getSlots());
  Value cursor = cursors.at(buffer)[isRelease];
  Value count = LLVM::LoadOp::create(b, b.getI32Type(), cursor);
  Value isLast = b.compare(count, CmpIPredicate::eq, 2 * slots - 1);
  Value next = b.select(isLast, b.i32(0), b.op<arith::AddIOp>(count, b.i32(1)));
  LLVM::StoreOp::create(b, next, cursor);
  Value isOdd = b.compare(count, CmpIPredicate::uge, slots);
  return slotOf(
      alloc, b.select(isOdd, b.op<arith::SubIOp>(count, b.i32(slots)), count),
      b.resize(isOdd, b.getI32Type(), /*isSigned=*/false));
}

Queues::Slot Queues::slotOf(LdsAllocOp queue, Value number, Value parity) {
  constexpr int64_t kBytes = LdsAllocOp::kBarrierBytes;
  Value pair = b.lds.advance(b.lds.base, b.mul(number, b.i32(2 * kBytes)));
  int64_t first =
      *queue.getOffset() + queue.getSlots() * queue.getType().getBytes();
  return {number, parity, b.lds.advance(pair, b.i32(first)),
          b.lds.advance(pair, b.i32(first + kBytes))};
}

static void waitFor(LaneBuilder &b, Value barrier, Value parity) {
  // How long a thread may sleep before it tests the mbarrier again.
  constexpr int64_t kNanoseconds = 10'000'000;
  NVVM::MBarrierTryWaitParityOp::create(b, barrier, parity,
                                        b.i32(kNanoseconds));
}

LogicalResult Queues::lower(EnqueueOp op) {
  Slot slot = advanceCursor(op.getBuffer(), /*isRelease=*/false);
  // Wait for the previous phase of *empty*. A new mbarrier counts as having
  // completed that, so the first round does not block.
  Value emptied = arith::XOrIOp::create(b, slot.parity, b.i32(1));
  int64_t bytes = op.getBuffer().getType().getBytes();
  Value start = arith::MulIOp::create(b, slot.number, b.i32(bytes));
  if (!op.getBulk()) {
    waitFor(b, slot.empty, emptied);
    if (failed(copyToLds(b, op.getView(), op.getOrigin(), op.getCondition(),
                         allocOf(op.getBuffer()), start, kWarpgroupWaves)))
      return failure();
    NVVM::CpAsyncMBarrierArriveOp::create(b, slot.full, /*noinc=*/true);
    return success();
  }
  // Only the thread that starts the TMA copy waits on the mbarrier. No consumer
  // waits for the others, so they could miss a phase.
  auto inFirstWave = b.enterIf(isFirstProducer);
  auto inOneLane =
      b.enterIf(NVVM::ElectSyncOp::create(b, b.getI1Type(), nullptr));
  waitFor(b, slot.empty, emptied);
  NVVM::MBarrierArriveExpectTxOp::create(
      b, Type(), slot.full, tma.countBytes(op), NVVM::MemScopeKind::CTA,
      /*relaxed=*/false, /*predicate=*/nullptr);
  return tma.load(op, start, slot.full);
}

LogicalResult Queues::lower(AwaitOp op) {
  Slot slot = advanceCursor(op.getBuffer(), /*isRelease=*/false);
  waitFor(b, slot.full, slot.parity);
  if (!isFilledByTma(b.launch, op.getBuffer()))
    fenceForAsyncReads(b);
  b.registers[op] = {{slot.number}};
  return success();
}

LogicalResult Queues::lower(ReleaseOp op) {
  Slot slot = advanceCursor(op.getBuffer(), /*isRelease=*/true);
  Value address = LLVM::PtrToIntOp::create(b, b.getI32Type(), slot.empty);
  Value lane = b.mask(b.thread.id, b.target.waveSize - 1);
  auto among = [&](int64_t lanes) -> Value {
    return b.compare(lane, CmpIPredicate::ult, lanes);
  };
  if (!allocOf(op.getBuffer()).getShared()) {
    emitPtx(b, "@$0 mbarrier.arrive.shared::cta.b64 _, [$1];", {},
            {among(1), address});
    return success();
  }
  // Lane `i` arrives on the mbarrier in workgroup `i` of the cluster.
  emitPtx(b,
          "{ .reg .b32 remote; @$0 mapa.shared::cluster.u32 remote, $1, $2; "
          "@$0 mbarrier.arrive.shared::cluster.b64 _, [remote]; }",
          {}, {among(b.schedule.cluster), address, lane});
  return success();
}

void Queues::initialize() {
  Type pointer = b.getType<LLVM::LLVMPointerType>();
  auto byOneThread = b.enterIf(b.compare(b.thread.id, CmpIPredicate::eq, 0));
  tma.setUp = b.getInsertionBlock();
  for (LdsAllocOp queue : b.launch.getOps<LdsAllocOp>()) {
    if (!queue.getQueue())
      continue;
    for (Value &cursor : cursors[queue]) {
      // LLVM turns an `alloca` into a register only in the entry block.
      OpBuilder::InsertionGuard guard(b);
      b.setInsertionPointAfterValue(b.thread.id);
      cursor = LLVM::AllocaOp::create(b, pointer, b.getI32Type(), b.i32(1));
      LLVM::StoreOp::create(b, b.i32(0), cursor);
    }
    int64_t writers = isFilledByTma(b.launch, queue)
                          ? 1
                          : kWarpgroupWaves * b.target.waveSize;
    int64_t readers =
        b.schedule.waves * (queue.getShared() ? b.schedule.cluster : 1);
    for (int64_t number : llvm::seq<int64_t>(queue.getSlots())) {
      Slot slot = slotOf(queue, b.i32(number), {});
      NVVM::MBarrierInitOp::create(b, slot.full, b.i32(writers), nullptr);
      NVVM::MBarrierInitOp::create(b, slot.empty, b.i32(readers), nullptr);
    }
  }
  NVVM::FenceMbarrierInitOp::create(b);
  fenceForAsyncReads(b);
}

} // namespace ckc::nvidia
