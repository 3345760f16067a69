//===- SpecializeSizes.cpp - Variants for ranges of run-time sizes --------===//
//
// Expects: a module with a target, and the variants for aligned sizes.
// Ensures: where the cost model says that other schedules would be much faster
//          at some run-time sizes, copies of a function's first variant come
//          before it. Each has a range, and the schedules for that range.
//
// The candidates are the best schedules at a sample of the sizes. Each of them
// is then estimated at all points of a grid, which costs far less than a
// search. A few more searches follow where that table looks poor, and then
// `chooseRanges` picks from it.
//
// Only these variants get splits and streams that no key asked for. A caller
// that gives no workspace can therefore still run the functions behind them.
// For the same reason, an operator that would use a workspace at any size gets
// it in one more copy, which has no range.
//
//===----------------------------------------------------------------------===//

#include "MeasuredFunction.h"

#include "ckc/Operators/Passes.h"
#include "ckc/Tile/SizeRanges.h"

#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/MapVector.h"

namespace ckc {
#define GEN_PASS_DEF_SPECIALIZESIZESPASS
#include "ckc/Operators/Passes.h.inc"
} // namespace ckc

using namespace mlir;
using namespace ckc;
using namespace ckc::tile;

static StringRef getGeneralName(FuncOp func) {
  return func.getVariantOf().value_or(func.getSymName());
}

/// A search's best candidate, and then a few that are quick to compile. Those
/// differ in their grids, which decide how far a schedule stays good.
static Candidates shortlist(Candidates ranking) {
  constexpr size_t kLength = 3;
  constexpr double kCodeThatDoublesTime = 20000;
  auto score = [](const Candidate<std::string> &each) {
    return each.estimate.microseconds *
           (1 + real(each.estimate.codeSize) / kCodeThatDoublesTime);
  };
  Candidates chosen = {ranking.front()};
  while (chosen.size() < kLength && !ranking.empty()) {
    chosen.push_back(*std::ranges::min_element(ranking, {}, score));
    llvm::erase_if(ranking, [&](const auto &each) {
      return each.estimate.workgroups == chosen.back().estimate.workgroups;
    });
  }
  chosen.resize(kLength, chosen.front());
  return chosen;
}

namespace {

struct Proposal {
  /// A complete schedule for each operator.
  SmallVector<DictionaryAttr, 1> schedules;
  /// Whether the model would choose them for some fixed sizes.
  bool isBestSomewhere = false;
};

class RangeSpecializer {
public:
  explicit RangeSpecializer(FuncOp func) : func(func), measured(func) {}

  LogicalResult run() {
    return success(succeeded(measured.measure()) && succeeded(addRanges()) &&
                   succeeded(addWorkspaceVariant()));
  }

private:
  LogicalResult addRanges() {
    if (measured.views.runTimeSizes.empty())
      return success();
    // The first proposal is what the function would get without variants.
    FailureOr<bool> isOpen = proposeUsual();
    if (failed(isOpen) || !*isOpen)
      return isOpen;

    constexpr size_t kSearches = 16, kFurtherSearches = 8;
    SizeGrid grid(llvm::map_to_vector(measured.views.runTimeSizes,
                                      std::mem_fn(&RunTimeSize::typical)));
    // With very many sizes, the grid has no room to tell small from large.
    if (grid.size() == 1)
      return success();
    std::vector<ScheduleCosts> costs;
    auto search = [&](ArrayRef<size_t> points) {
      for (size_t point : points)
        if (failed(proposeAt(grid.at(point))))
          return failure();
      for (const Proposal &proposal : llvm::drop_begin(proposals, costs.size()))
        costs.push_back(estimateEverywhere(proposal, grid));
      return success();
    };
    std::vector<size_t> sample = grid.sample(kSearches);
    if (failed(search(sample)))
      return failure();
    std::vector<size_t> others = rankByPromise(grid, costs);
    llvm::erase_if(others,
                   [&](size_t p) { return llvm::is_contained(sample, p); });
    if (failed(search(ArrayRef(others).take_front(kFurtherSearches))))
      return failure();
    // The model cannot tell close estimates apart, so a runner-up must be
    // clearly better than what fixed sizes would get.
    constexpr double kDoubt = 1.06;
    for (auto [proposal, cost] : llvm::zip(proposals, costs))
      for (double &time : cost.times)
        time *= proposal.isBestSomewhere ? 1 : kDoubt;
    for (auto [number, range] :
         llvm::enumerate(chooseRanges(grid, costs, getBudget(costs[0]))))
      addRange(range, number);
    return success();
  }

  /// Adds a variant for all sizes, if being allowed a workspace changes some
  /// operator's schedule.
  LogicalResult addWorkspaceVariant() {
    if (!measured.views.mayWantWorkspace)
      return success();
    std::array<std::vector<std::string>, 2> chosen;
    for (bool hasFallback : {false, true}) {
      measured.hasFallback = hasFallback;
      for (size_t number : llvm::seq(measured.operators.size())) {
        FailureOr<Candidates> ranking = measured.rank(number, /*sizes=*/{});
        if (failed(ranking))
          return failure();
        chosen[hasFallback].push_back(ranking->front().schedule);
      }
    }
    if (chosen[0] == chosen[1])
      return success();
    IRMapping copies;
    addVariant(func, "_workspace", copies)
        ->setAttr(kSizesAttr, measured.builder.getDenseI64ArrayAttr({}));
    eraseScaffolding(copies);
    return success();
  }

  void eraseScaffolding(const IRMapping &copies) {
    for (Operation *op : measured.getScaffolding())
      if (Operation *copy = copies.lookup(op); copy->use_empty())
        copy->erase();
  }

  /// The code that the new variants may have. With the variants that there are,
  /// each about as large as `usual`, it should compile in about a second.
  int64_t getBudget(const ScheduleCosts &usual) {
    constexpr int64_t kTotal = 13000, kLeast = 2000, kFewParameters = 4;
    auto funcs = func->getParentOfType<ModuleOp>().getOps<FuncOp>();
    int64_t existing = llvm::count_if(funcs, [&](FuncOp other) {
      return getGeneralName(other) == getGeneralName(func);
    });
    // Many run-time sizes make addresses long, which `codeSize` does not see.
    int64_t parameters =
        llvm::count_if(func.getBody()->getArgumentTypes(),
                       [](Type type) { return type.isIndex(); });
    int64_t total =
        kTotal * kFewParameters / std::max(parameters, kFewParameters);
    return std::max(total - existing * usual.codeSize, kLeast);
  }

  DictionaryAttr toAttr(const Candidate<std::string> &candidate) {
    return llvm::cantFail(
        parseScheduleAttr(func.getContext(), candidate.schedule));
  }

  /// Returns whether any operator's own keys are less than a complete schedule.
  FailureOr<bool> proposeUsual() {
    Proposal &usual = proposals.emplace_back(Proposal{.isBestSomewhere = true});
    bool isOpen = false;
    for (auto [number, op] : llvm::enumerate(measured.operators)) {
      FailureOr<Candidates> ranking = measured.rank(number, /*sizes=*/{});
      if (failed(ranking))
        return failure();
      usual.schedules.push_back(toAttr(ranking->front()));
      isOpen |= !std::ranges::count(*ranking, getScheduleText(op),
                                    &Candidate<std::string>::schedule);
    }
    return isOpen;
  }

  LogicalResult proposeAt(const SizePoint &sizes) {
    std::vector<Proposal> found;
    for (size_t number : llvm::seq(measured.operators.size())) {
      FailureOr<Candidates> ranking = measured.rank(number, sizes);
      if (failed(ranking))
        return failure();
      Candidates best = shortlist(std::move(*ranking));
      found.resize(best.size());
      for (auto [proposal, candidate] : llvm::zip(found, best))
        proposal.schedules.push_back(toAttr(candidate));
    }
    found.front().isBestSomewhere = true;
    for (Proposal &proposal : found) {
      auto known = std::ranges::find(proposals, proposal.schedules,
                                     &Proposal::schedules);
      if (known == proposals.end())
        proposals.push_back(std::move(proposal));
      else
        known->isBestSomewhere |= proposal.isBestSomewhere;
    }
    return success();
  }

  ScheduleCosts estimateEverywhere(const Proposal &proposal,
                                   const SizeGrid &grid) {
    ScheduleCosts costs = {std::vector<double>(grid.size())};
    for (auto [number, schedule] : llvm::enumerate(proposal.schedules)) {
      int64_t codeSize = 0;
      for (auto [point, time] : llvm::enumerate(costs.times)) {
        auto own = measured.rankOne(number, schedule, grid.at(point));
        Estimate estimate = own ? own->estimate : Estimate{INFINITY};
        time += estimate.microseconds;
        codeSize = std::max(codeSize, estimate.codeSize);
      }
      costs.codeSize += codeSize;
    }
    return costs;
  }

  void addRange(const SizeRange &range, size_t number) {
    TileBuilder &b = measured.builder;
    SmallVector<Value> conditions;
    SizePoint corner;
    for (auto [size, limit] :
         llvm::zip(measured.views.runTimeSizes, range.limits)) {
      corner.push_back(limit.value_or(size.typical));
      if (limit && *limit <= kMaxSize / size.unit)
        conditions.push_back(arith::CmpIOp::create(
            b, arith::CmpIPredicate::sle, b.size(size.view, size.dim),
            b.index(*limit * size.unit)));
    }
    IRMapping copies;
    FuncOp variant = addVariant(func, "_range" + Twine(number), copies);
    auto end = ImplicitLocOpBuilder::atBlockEnd(b.getLoc(), variant.getBody());
    for (Value condition : conditions)
      RequireOp::create(end, copies.lookup(condition),
                        "the sizes must be in the variant's range")
          ->setAttr(kRangeAttr, b.getUnitAttr());
    eraseScaffolding(copies);

    variant->setAttr(kSizesAttr, b.getDenseI64ArrayAttr(corner));
    for (auto [op, schedule] :
         llvm::zip(getOperators(variant), proposals[range.schedule].schedules))
      op->setAttr(kFavoriteAttr, schedule);
  }

  FuncOp func;
  MeasuredFunction measured;
  std::vector<Proposal> proposals;
};

struct SpecializeSizes : ckc::impl::SpecializeSizesPassBase<SpecializeSizes> {
  void runOnOperation() override {
    // For each function, the variant that a launcher tries first.
    llvm::MapVector<StringRef, FuncOp> firsts;
    for (FuncOp func : getOperation().getOps<FuncOp>())
      if (FuncOp &first = firsts[getGeneralName(func)];
          !first || !first.getVariantOf())
        first = func;
    for (FuncOp func : llvm::make_second_range(firsts))
      if (!func->hasAttr(kSizesAttr) && failed(RangeSpecializer(func).run()))
        return signalPassFailure();
  }
};

} // namespace
