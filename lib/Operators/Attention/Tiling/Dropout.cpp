//===- Dropout.cpp - Which probabilities dropout keeps --------------------===//
//
// Query `32 * group + 16 * half + 8 * call + place` takes byte number
// `8 * half + place` of its group's first or second call.
//
//===----------------------------------------------------------------------===//

#include "Dropout.h"

using namespace mlir;
using namespace ckc::tile;

namespace ckc {

using Values = TileBuilder::Values;

constexpr int64_t kRounds = 7;
constexpr int64_t kGroup = 32, kHalf = 16, kCalls = 2, kPlaces = 8;

Dropout::Dropout(const Batch &batch) : b(batch.b), op(batch.op) {
  if (!op.dropout)
    return;
  seed = ReadOp::create(b, op.rngState, b.index(0));
  offset = ReadOp::create(b, op.rngState, b.index(1));
}

bool Dropout::suits(int64_t rows, int64_t keys) {
  // With other sizes, spreading the words would move a whole block.
  return rows >= kHalf && llvm::isPowerOf2_64(rows) &&
         llvm::isPowerOf2_64(keys);
}

int64_t Dropout::countLdsBytes(int64_t rows, int64_t keys) {
  return ceilDiv(rows, kGroup) * kCalls * keys * 4;
}

Value Dropout::factor() const {
  Value one = b.f32(1);
  Value keepsAny =
      arith::CmpFOp::create(b, arith::CmpFPredicate::OLT, op.dropout, one);
  Value kept = arith::SubFOp::create(b, one, op.dropout);
  Value inverse = arith::DivFOp::create(b, one, kept);
  return arith::SelectOp::create(b, keepsAny, inverse, b.f32(0));
}

/// The four words of each call, as tiles `[groups, calls, keys]`.
Values Dropout::drawBytes(const Entry &entry, const ScoreBlock &block,
                          Shape shape) const {
  Type i64 = b.getI64Type();
  auto widen = [&](Value index) -> Value {
    return arith::IndexCastOp::create(b, i64, index);
  };
  auto split = [&](Value wide) {
    Value high = b.map<arith::ShRUIOp>(wide, b.integer(i64, 32));
    return std::array{
        b.splat(b.cast<arith::TruncIOp>(wide, b.getI32Type()), shape),
        b.splat(b.cast<arith::TruncIOp>(high, b.getI32Type()), shape)};
  };
  Value head = b.mul(widen(entry.number), widen(entry.batch.heads));
  head = b.add(head, widen(block.firstHead));
  Value start = b.add(offset, b.mul(head, b.integer(i64, kCalls * kGroup)));

  Value key = entry.iota(shape, block.firstKey, 2);
  Value lane = b.map<arith::MulIOp>(b.iota(shape, 1), b.i32(kGroup));
  lane = b.map<arith::AddIOp>(lane, b.map<arith::RemUIOp>(key, b.i32(kGroup)));
  auto counter =
      split(b.map<arith::AddIOp>(b.cast<arith::ExtUIOp>(lane, i64), start));
  auto cipherKey = split(seed);
  Value group = entry.iota(shape, b.div(block.firstRow, kGroup), 0);
  auto philox = PhiloxOp::create(b, counter[0], counter[1], group,
                                 b.map<arith::DivUIOp>(key, b.i32(kGroup)),
                                 cipherKey[0], cipherKey[1]);
  philox.setRounds(kRounds);
  return philox.getResults();
}

/// Sets the top bit of each byte that exceeds the threshold, and no other. That
/// bit is the carry out of adding 255 less the threshold to the byte.
Value Dropout::flagDropped(Value bytes) const {
  constexpr int64_t kOnes = 0x01010101, kLow = 0x7f * kOnes,
                    kTop = 0x80 * kOnes;
  Value kept = b.createOrFold<arith::SubFOp>(b.f32(1), op.dropout);
  Value threshold = b.createOrFold<arith::FPToSIOp>(
      b.getI32Type(), b.createOrFold<arith::MulFOp>(kept, b.f32(255)));
  Value addend = b.mul(b.sub(b.i32(255), threshold), b.i32(kOnes));
  Value low = b.map<arith::AndIOp>(bytes, b.i32(kLow));
  low = b.map<arith::AddIOp>(low, b.map<arith::AndIOp>(addend, b.i32(kLow)));
  Value either = b.map<arith::AndIOp>(b.map<arith::OrIOp>(bytes, addend), low);
  Value carry =
      b.map<arith::OrIOp>(b.map<arith::AndIOp>(bytes, addend), either);
  return b.map<arith::AndIOp>(carry, b.i32(kTop));
}

Value Dropout::findKept(const Entry &entry, const ScoreBlock &block) const {
  int64_t groups = ceilDiv(block.rows, kGroup),
          halves = std::min(block.rows, kGroup) / kHalf;
  // Byte `t` of word `w` leaves its verdict in bit `8 * t + 7 - w`.
  Value words;
  for (auto [index, bytes] :
       llvm::enumerate(drawBytes(entry, block, {groups, kCalls, block.keys}))) {
    Value flags = b.map<arith::ShRUIOp>(flagDropped(bytes),
                                        b.i32(static_cast<int64_t>(index)));
    words = words ? b.map<arith::OrIOp>(words, flags) : flags;
  }
  // A block of 16 rows may be a group's second half, which has words 2 and 3.
  if (halves == 1) {
    Value half = b.toI32(b.div(block.firstRow, kHalf));
    half = b.map<arith::AndIOp>(half, b.i32(1));
    words = b.map<arith::ShLIOp>(words, b.add(half, half));
  }

  Dims shape = {groups, halves, kCalls, kPlaces, block.keys};
  words = b.broadcastViaLds(words, {1, 3}, shape);
  Value byte = b.map<arith::MulIOp>(b.iota(shape, 1), b.i32(kPlaces));
  byte = b.map<arith::AddIOp>(byte, b.iota(shape, 3));
  Value bit =
      b.map<arith::MulIOp>(b.map<arith::RemUIOp>(byte, b.i32(4)), b.i32(8));
  bit = b.map<arith::AddIOp>(bit, b.i32(7));
  bit = b.map<arith::SubIOp>(bit, b.map<arith::DivUIOp>(byte, b.i32(4)));
  Value mask = b.map<arith::ShLIOp>(b.splat(b.i32(1), shape), bit);
  Value kept = b.compare(b.map<arith::AndIOp>(words, mask),
                         arith::CmpIPredicate::eq, b.i32(0));
  kept = b.reshape(kept, {block.rows, block.keys});
  return block.isTransposed ? b.transpose(kept) : kept;
}

} // namespace ckc
