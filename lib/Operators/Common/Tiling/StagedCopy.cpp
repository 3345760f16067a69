//===- StagedCopy.cpp - An operand in a layout that suits its loads -------===//

#include "StagedCopy.h"

#include "ckc/Support/Sort.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace ckc::tile;

namespace ckc {

StagedCopy::StagedCopy(TileBuilder &b, Matrices tensor, int64_t contiguousDim)
    : b(b), source(std::move(tensor)) {
  // The other dimensions keep their order in memory, so that reads are wide.
  Dims rows = llvm::to_vector<4>(llvm::seq<int64_t>(1, b.rankOf(source.view)));
  llvm::erase(rows, contiguousDim);
  stableSort(rows, [&](int64_t x, int64_t y) {
    return b.analysis.typicalStride(source.view, x) >
           b.analysis.typicalStride(source.view, y);
  });
  for (int64_t dim : rows)
    rowSizes.push_back(b.size(source.view, dim));
  source.transform(
      [&](Value each) { return b.merge(each, {{0}, rows, {contiguousDim}}); });

  Type element = source.getTypeWithSign();
  int64_t unit = getElementsIn(element, kWidestAccess);
  TileBuilder::Values sizes = b.sizes(source.view);
  sizes[2] = b.mul(b.ceilDiv(sizes[2], unit), unit);
  destination = b.workspace(sizes, element);

  Dims order = {0};
  order.append(rows);
  order.push_back(contiguousDim);
  view = b.permute(
      UnmergeOp::create(b, destination, 1, getAsOpFoldResult(rowSizes)),
      invertPermutationVector(order));
}

LogicalResult StagedCopy::launch() {
  if (failed(b.limit(rowSizes, kMaxSize, "the rows of a staged operand")))
    return failure();
  // A square tile has whole cache lines on both sides of a transposition. A
  // small tensor gets lower ones, which keep more compute units busy.
  constexpr int64_t kSide = 64, kLow = 8, kFewTiles = 64;
  TileBuilder::Values sizes = b.sizes(destination);
  std::optional<int64_t> elements =
      llvm::product_of(b.analysis.sizes(destination), Expr(1)).asConstant();
  bool isSmall = elements && *elements < kFewTiles * kSide * kSide;
  Dims shape = {1, isSmall ? kLow : kSide, kSide};

  OpBuilder::InsertionGuard guard(b);
  ValueRange point = b.launch(
      {b.ceilDiv(sizes[2], shape[2]), b.ceilDiv(sizes[1], shape[1]), sizes[0]},
      {});
  TileBuilder::Values origin = {point[2], b.mul(point[1], shape[1]),
                                b.mul(point[0], shape[2])};
  StoreOp::create(b, loadOperand(b, source, origin, shape), destination,
                  origin);
  return success();
}

} // namespace ckc
