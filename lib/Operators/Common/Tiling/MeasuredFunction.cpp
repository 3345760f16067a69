//===- MeasuredFunction.cpp - A function's operators, ready to be ranked --===//

#include "MeasuredFunction.h"

using namespace mlir;

namespace ckc {

MeasuredFunction::MeasuredFunction(tile::FuncOp func)
    : operators(llvm::to_vector(func.getOps<ck::OperatorInterface>())),
      builder(func), views(builder), func(func) {
  original.insert_range(llvm::make_pointer_range(*func.getBody()));
}

MeasuredFunction::~MeasuredFunction() {
  for (Operation *op : getScaffolding())
    if (op->use_empty())
      op->erase();
}

SmallVector<Operation *> MeasuredFunction::getScaffolding() {
  return llvm::filter_to_vector(
      llvm::make_pointer_range(llvm::reverse(*func.getBody())),
      [&](Operation *op) { return !original.contains(op); });
}

LogicalResult MeasuredFunction::measure() {
  target = tile::getTarget(func);
  if (!target)
    return failure();
  for (ck::OperatorInterface op : operators) {
    builder.setInsertionPoint(op);
    builder.setLoc(op.getLoc());
    FailureOr<RankFunction> ranker = op.measure(views);
    if (failed(ranker))
      return failure();
    rankers.push_back(std::move(*ranker));
  }
  return success();
}

FailureOr<Candidates> MeasuredFunction::rank(size_t number,
                                             ArrayRef<int64_t> sizes,
                                             int64_t spareRegisters) {
  Operation *op = operators[number];
  llvm::Expected<Candidates> candidates =
      rankers[number]({*target, op->getAttrOfType<DictionaryAttr>("schedule"),
                       spareRegisters, sizes, hasFallback});
  if (!candidates)
    return emitError(op->getLoc(), llvm::toString(candidates.takeError()));
  return std::move(*candidates);
}

std::optional<Candidate<std::string>>
MeasuredFunction::rankOne(size_t number, DictionaryAttr schedule,
                          ArrayRef<int64_t> sizes, int64_t spareRegisters) {
  std::optional<Candidates> candidates = llvm::expectedToStdOptional(
      rankers[number]({*target, schedule, spareRegisters, sizes, hasFallback}));
  if (!candidates)
    return std::nullopt;
  // A schedule with no `overlap` also matches the one that adds ping-pong.
  auto length = [](const auto &each) { return each.schedule.size(); };
  return *std::ranges::min_element(*candidates, {}, length);
}

} // namespace ckc
