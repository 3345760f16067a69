//===- CK.cpp - The ck dialect, and its fusions ---------------------------===//

#include "dialects/ck/Verifiers.h"

#include "mlir/IR/Builders.h"

using namespace mlir;

namespace ckc::ck {

/// Reads an op's `operandSegmentSizes`, in place of upstream's function. IR
/// that was stored before the op gained its last operands lists fewer segments.
template <size_t Count>
static LogicalResult
convertFromAttribute(std::array<int32_t, Count> &sizes, Attribute attribute,
                     function_ref<InFlightDiagnostic()> emitError) {
  auto given = dyn_cast<DenseI32ArrayAttr>(attribute);
  sizes = {};
  return mlir::convertFromAttribute(
      MutableArrayRef<int32_t>(sizes).take_front(given ? given.size() : Count),
      attribute, emitError);
}

static ParseResult parseWindow(OpAsmParser &parser, DenseI64ArrayAttr &window) {
  window = dyn_cast_if_present<DenseI64ArrayAttr>(
      DenseI64ArrayAttr::parse(parser, {}));
  return success(static_cast<bool>(window));
}

static void printWindow(OpAsmPrinter &printer, Operation *,
                        DenseI64ArrayAttr window) {
  window.print(printer);
}

static ParseResult
parseFusion(OpAsmParser &parser, StringRef keyword,
            SmallVectorImpl<OpAsmParser::UnresolvedOperand> &views,
            SmallVectorImpl<Type> &types, Region &region) {
  if (failed(parser.parseOptionalKeyword(keyword)))
    return success();
  if (succeeded(parser.parseOptionalLParen()) &&
      (parser.parseOperandList(views) || parser.parseColonTypeList(types) ||
       parser.parseRParen()))
    return failure();
  return parser.parseRegion(region);
}

static void printFusion(OpAsmPrinter &printer, Operation *, StringRef keyword,
                        OperandRange views, TypeRange types, Region &region) {
  if (region.empty())
    return;
  printer << ' ' << keyword;
  if (!views.empty())
    printer << '(' << views << " : " << types << ')';
  printer << ' ';
  printer.printRegion(region);
}

} // namespace ckc::ck

#include "dialects/ck/dialect.cpp.inc"
#include "dialects/ck/enum.cpp.inc"
#include "dialects/ck/interface.cpp.inc"

#define GET_OP_CLASSES
#include "dialects/ck/op.cpp.inc"

namespace ckc::ck {

void CKDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "dialects/ck/op.cpp.inc"
      >();
}

Type getFusedType(Value view, Region &fusion) {
  return fusion.empty() ? elementOf(view)
                        : fusion.front().back().getOperand(0).getType();
}

LogicalResult verifyShape(Operation *op, StringRef name, Value view,
                          Shape expected) {
  Shape found = shapeOf(view);
  if (found.size() != expected.size())
    return op->emitOpError() << name << " has rank " << found.size()
                             << ", but must have rank " << expected.size();
  for (auto [dim, has, needs] : llvm::enumerate(found, expected))
    if (has != kDynamic && needs != kDynamic && has != needs)
      return op->emitOpError()
             << "dimension " << dim << " of " << name << " has size " << has
             << ", but must have " << needs;
  return success();
}

LogicalResult verifyFusion(Operation *op, StringRef name, Region &region,
                           Type element, Shape shape, ValueRange views) {
  if (region.empty() && views.empty())
    return success();
  SmallVector<Type> expected = {tile::withoutSign(element)};
  for (Value view : views) {
    if (failed(verifyShape(op, ("a view of " + name).str(), view, shape)))
      return failure();
    expected.push_back(tile::withoutSign(elementOf(view)));
  }
  if (region.empty() || !llvm::equal(region.getArgumentTypes(), expected))
    return op->emitOpError() << name << " must take " << expected;
  Block &body = region.front();
  if (body.empty() || !isa<YieldOp>(body.back()) ||
      body.back().getNumOperands() != 1 ||
      !tile::getDataType(body.back().getOperand(0).getType()))
    return op->emitOpError() << name << " must yield a type that memory holds";
  return verifyIsFusable(body);
}

LogicalResult verifyIsFusable(Block &body) {
  for (Operation &inner : body)
    if ((!tile::isElementwise(&inner) &&
         !isa<arith::ConstantOp, CoordinateOp, ExtentOp, YieldOp, ReduceOp,
              BlockMaxOp, tile::ReadOp>(inner)) ||
        llvm::any_of(inner.getResultTypes(), llvm::IsaPred<ShapedType>))
      return inner.emitOpError("cannot be fused; a fusion holds scalar arith "
                               "and math ops");
  return success();
}

static LogicalResult verifyAxis(Operation *op, uint64_t axis) {
  size_t rank = shapeOf(op->getParentOp()->getOperand(0)).size();
  if (axis >= rank)
    return op->emitOpError("names axis ") << axis << " of " << rank;
  return success();
}

LogicalResult CoordinateOp::verify() { return verifyAxis(*this, getAxis()); }
LogicalResult ExtentOp::verify() { return verifyAxis(*this, getAxis()); }

} // namespace ckc::ck
