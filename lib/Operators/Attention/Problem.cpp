//===- Problem.cpp - Attention's conditions and tensors -------------------===//

#include "Problem.h"

#include "ckc/Support/Error.h"
#include "lib/Operators/Common/Problem/Conditions.h"

#include <algorithm>

namespace ckc {

constexpr int64_t kMaxHeadSize = 576;

static void checkTypesAndScales(const AttentionProblem &p) {
  for (DataType type : {p.type, p.outType})
    if (isInteger(type))
      throw InputError("attention takes f32, f16, bf16 or fp8, not ",
                       toString(type));
  for (auto [name, size] : {std::pair("dim", p.dim), {"v-dim", p.vDim}})
    if (size < 1 || size > kMaxHeadSize)
      throw InputError(named(name, size), " must be from 1 to ", kMaxHeadSize);
  if (p.softCap < 0)
    throw InputError("--soft-cap must be positive, or 0 for none");
  if (!(p.dropout >= 0 && p.dropout <= 1))
    throw InputError("--dropout must be from 0 to 1");
  if (!(static_cast<float>(p.pScale) > 0))
    throw InputError("--p-scale must be positive");
}

static void checkPages(const AttentionProblem &p, Conditions &conditions) {
  if (p.packed && p.bias == AttentionBias::Tensor)
    throw InputError("group mode with pages has no packed key rows to index a "
                     "bias tensor by; use batch mode, or --bias alibi");
  if (!p.hasKeyLengths)
    throw InputError("a paged cache needs the key lengths in kv_len");
  conditions.atLeast("pages", p.pages, 1);
  conditions.fitsOneAxis("pages times page-size", {p.pages, p.pageSize});
}

void AttentionProblem::check(Conditions &conditions) const {
  checkTypesAndScales(*this);
  conditions.atLeast("heads", heads, 1);
  conditions.atLeast("kv_heads", kvHeads, 1);
  conditions.divides(kvHeads, heads,
                     named("kv_heads", kvHeads) + " must divide " +
                         named("heads", heads));
  conditions.fitsOneAxis("seq times the heads that share a KV head",
                         {seq, heads / kvHeads});
  if (packed)
    conditions.fitsOneAxis("batch + 1", {batch + 1});
  if (pageSize)
    checkPages(*this, conditions);
  for (size_t entry = 0; entry < reservedKeys.size(); ++entry)
    conditions.atMost(keyLengths[entry], reservedKeys[entry],
                      "entry " + std::to_string(entry) + " has " +
                          std::to_string(keyLengths[entry]) +
                          " keys, but reserves only " +
                          std::to_string(reservedKeys[entry]) + " rows");
}

static void addScoreTensors(const AttentionProblem &p, const Size &queryBatch,
                            std::vector<TensorSpec> &tensors) {
  FileAxes outer(2);
  if (p.biasPerBatch)
    outer[0] = {0};
  if (p.biasPerHead)
    outer[1] = {1};
  if (p.bias == AttentionBias::Tensor)
    tensors.push_back(packedTensor(
        "bias", isFloat8(p.type) ? DataType::F32 : p.type, TensorRole::Score,
        {queryBatch, p.heads, p.seq, p.kvSeq}, {outer[0], outer[1], {2}, {3}}));
  if (p.bias == AttentionBias::Alibi)
    tensors.push_back(packedTensor("slopes", DataType::F32, TensorRole::Score,
                                   {p.batch, p.heads}, outer));
  if (p.sinks)
    tensors.push_back(packedTensor("sinks", DataType::F32, TensorRole::Score,
                                   {p.heads}, {{0}}));
}

static void addIndexTensors(const AttentionProblem &p,
                            std::vector<TensorSpec> &tensors) {
  auto list = [&](const char *name, const Size &size) {
    tensors.push_back(
        packedTensor(name, DataType::I32, TensorRole::Index, {size}, {{0}}));
  };
  if (p.packed)
    list("q_start", p.batch + 1);
  if (p.packed && !p.pageSize)
    list("kv_start", p.batch + 1);
  if (p.hasKeyLengths)
    list("kv_len", p.batch);
  if (int64_t page = p.pageSize)
    tensors.push_back(
        packedTensor("block_table", DataType::I32, TensorRole::Index,
                     {p.batch, (p.kvSeq + (page - 1)) / page}, {{0}, {1}}));
  if (p.dropout != 0)
    tensors.push_back(packedTensor("rng_state", DataType::I64,
                                   TensorRole::Index, {2}, {{0}}));
}

std::vector<TensorSpec> AttentionProblem::tensors() const {
  auto perHead = [](const char *name, DataType type,
                    const std::vector<Size> &shape, AttentionLayout layout,
                    bool columnMajor,
                    const std::optional<std::array<Size, 4>> &strides) {
    int slow = columnMajor ? 3 : 2;
    FileAxes order = {{0}, {1}, {slow}, {5 - slow}};
    if (layout == AttentionLayout::Bshd)
      std::swap(order[1], order[2]);
    TensorSpec tensor =
        packedTensor(name, type, TensorRole::Operand, shape, order);
    for (size_t axis = 0; strides && axis < strides->size(); ++axis)
      tensor.axes[axis].stride = (*strides)[axis];
    return tensor;
  };
  Size queryBatch = packed ? Size(1) : batch;
  Size keyBatch = pageSize ? pages : queryBatch;
  Size keyRows = pageSize ? Size(pageSize) : kvSeq;
  std::vector<TensorSpec> tensors = {
      perHead("q", type, {queryBatch, heads, seq, dim}, layout, false,
              qStrides),
      perHead("k", type, {keyBatch, kvHeads, keyRows, dim}, layout, false,
              kStrides),
      perHead("v", type, {keyBatch, kvHeads, keyRows, vDim}, layout,
              vColumnMajor, vStrides)};
  addScoreTensors(*this, queryBatch, tensors);
  addIndexTensors(*this, tensors);
  tensors.push_back(perHead("o", outType, {queryBatch, heads, seq, vDim},
                            outLayout, false, oStrides));
  tensors.back().role = TensorRole::Result;
  if (lse)
    tensors.push_back(packedTensor("lse", DataType::F32, TensorRole::Result,
                                   {queryBatch, heads, seq}, {{0}, {1}, {2}}));
  return tensors;
}

double AttentionProblem::flop() const {
  auto length = [](const std::vector<int64_t> &lengths, size_t entry,
                   const Size &common) {
    return lengths.empty() ? common.value() : lengths[entry];
  };
  size_t entries = std::max(queryLengths.size(), keyLengths.size());
  double scores = 0;
  for (size_t entry = 0; entry < entries; ++entry)
    scores += mask.countVisible(length(queryLengths, entry, seq),
                                length(keyLengths, entry, kvSeq));
  if (entries == 0)
    scores = volume({batch}) * mask.countVisible(seq.value(), kvSeq.value());
  return 2 * volume({heads, dim + vDim}) * scores;
}

const Operator kAttention = {
    .name = "attention",
    .summary = "Fused softmax attention: `o = softmax(scale * q * "
               "transpose(k) + bias) * v`.",
    .example = "--heads 4 --kv-heads 2 --seq 40 --dim 32 --mask b --lse",
    .create = AttentionProblem::create,
    .drawFlags = AttentionProblem::drawFlags,
    .scalingSizes = "seq,kv_seq"};

} // namespace ckc
