//===- Builder.cpp - A problem's parameters, sizes and views --------------===//

#include "ckc/Operators/Builder.h"

#include "ckc/Operators/BuildSource.h"

using namespace mlir;

namespace ckc {

ProgramBuilder::ProgramBuilder(tile::FuncOp func, const Problem &problem,
                               Values operands, Location location)
    : ImplicitLocOpBuilder(atBlockEnd(location, func.getBody())),
      problem(problem), tensors(problem.tensors()), parameters(operands),
      operands(std::move(operands)) {}

ProgramBuilder::ProgramBuilder(tile::FuncOp func, const Problem &problem)
    : ProgramBuilder(func, problem, {}, func.getLoc()) {
  for (const TensorSpec &tensor : tensors)
    parameters[tensor.name] = func.addParameter(
        tensor.name, tile::PtrType::get(
                         context, tile::getElementType(context, tensor.type)));
  for (const auto &[name, size, type] : runTimeParameters(problem))
    parameters[name] = func.addParameter(
        name, type == ArgType::I64 ? Type(getI64Type()) : getIndexType());
}

FusionSite ProgramBuilder::buildOp() {
  // With views of the caller's, flags need not describe the whole problem.
  if (operands.empty() || !runTimeParameters(problem).empty())
    for (const Condition &condition : validate(problem))
      tile::RequireOp::create(*this, holds(condition), condition.message);
#define CKC_OPERATOR(Name)                                                     \
  if (&problem.kind() == &k##Name)                                             \
    return build##Name(*this, problem);
#include "lib/Operators/Registry.def"
  llvm_unreachable("the operator is not in the registry");
}

template <typename DivOp>
static Value combine(ProgramBuilder &builder, Size::Kind kind, Value lhs,
                     Value rhs) {
  switch (kind) {
  case Size::Kind::Add:
    return arith::AddIOp::create(builder, lhs, rhs);
  case Size::Kind::Sub:
    return arith::SubIOp::create(builder, lhs, rhs);
  case Size::Kind::Mul:
    return arith::MulIOp::create(builder, lhs, rhs);
  case Size::Kind::Div:
    return DivOp::create(builder, lhs, rhs);
  case Size::Kind::Constant:
  case Size::Kind::Parameter:
    break;
  }
  llvm_unreachable("a constant or a parameter has no operands");
}

Value ProgramBuilder::integer(const Size &size, Type type) {
  Value &value = integers[{!type.isIndex(), size.str()}];
  if (value)
    return value;
  if (size.isFixed())
    return value = arith::ConstantOp::create(
               *this, getIntegerAttr(type, size.value()));
  if (size.kind() == Size::Kind::Parameter) {
    value = parameters.at(size.name());
    if (value.getType() != type)
      value = arith::IndexCastOp::create(*this, type, value);
    return value;
  }
  Value lhs = integer(size.lhs(), type);
  Value rhs = integer(size.rhs(), type);
  return value = combine<arith::DivUIOp>(*this, size.kind(), lhs, rhs);
}

/// A side of a condition. It has 64 bits, since the condition may say that a
/// product fits in 32, and is signed, since the sizes are not yet known good.
Value ProgramBuilder::wide(const Size &size) {
  if (size.isFixed() || size.kind() == Size::Kind::Parameter)
    return integer(size, getI64Type());
  Value lhs = wide(size.lhs());
  return combine<arith::DivSIOp>(*this, size.kind(), lhs, wide(size.rhs()));
}

Value ProgramBuilder::holds(const Condition &condition) {
  Value lhs = wide(condition.lhs), rhs = wide(condition.rhs);
  if (condition.relation == Condition::Relation::AtMost)
    return arith::CmpIOp::create(*this, arith::CmpIPredicate::sle, lhs, rhs);
  Value rest = arith::RemUIOp::create(*this, lhs, rhs);
  return arith::CmpIOp::create(*this, arith::CmpIPredicate::eq, rest, wide(0));
}

Value ProgramBuilder::given(std::string_view name) const {
  auto found = operands.find(name);
  return found == operands.end() ? Value() : found->second;
}

Value ProgramBuilder::real(std::string_view name, double value) {
  if (Value operand = given(name))
    return operand;
  return arith::ConstantOp::create(*this,
                                   getF32FloatAttr(static_cast<float>(value)));
}

OpFoldResult ProgramBuilder::size(const Size &size) {
  if (size.isFixed())
    return getIndexAttr(size.value());
  return integer(size, getIndexType());
}

const TensorSpec *ProgramBuilder::find(std::string_view name) const {
  auto found = std::ranges::find(tensors, name, &TensorSpec::name);
  return found == tensors.end() ? nullptr : &*found;
}

/// Whether each stride is the product of the sizes after it in the file.
static bool isPacked(const TensorSpec &tensor) {
  Size stride = 1;
  for (const std::vector<int> &merged : llvm::reverse(tensor.fileAxes))
    for (int axis : llvm::reverse(merged)) {
      // Products of the same factors differ only in their order.
      std::string expected = stride.str();
      std::string found = tensor.axes[axis].stride.str();
      Size flipped = tensor.axes[axis].stride;
      if (flipped.kind() == Size::Kind::Mul)
        flipped = flipped.rhs() * flipped.lhs();
      if (found != expected && flipped.str() != expected)
        return false;
      stride = stride * tensor.axes[axis].size;
    }
  return true;
}

Value ProgramBuilder::fileView(const TensorSpec &tensor) {
  bool packed = isPacked(tensor);
  SmallVector<OpFoldResult> sizes, strides;
  for (const std::vector<int> &merged : tensor.fileAxes) {
    Size product = 1;
    for (int axis : merged)
      product = product * tensor.axes[axis].size;
    sizes.push_back(size(product));
    if (packed)
      continue;
    Size stride = merged.empty() ? 0 : tensor.axes[merged.back()].stride;
    strides.push_back(stride.isFixed() ? size(stride)
                                       : integer(stride, getI64Type()));
  }
  return tile::ViewOp::create(*this, parameters.at(tensor.name), sizes,
                              strides);
}

Value ProgramBuilder::view(std::string_view name, int firstAxis) {
  const TensorSpec *tensor = find(name);
  if (!tensor)
    return {};
  std::vector<Size> shape = tensor->shape();
  return view(*tensor, llvm::to_vector(llvm::seq<int>(firstAxis, shape.size())),
              ArrayRef(shape).drop_front(firstAxis));
}

Value ProgramBuilder::view(const TensorSpec &tensor, ArrayRef<int> axes,
                           ArrayRef<Size> shape) {
  if (!operands.empty())
    return operands.at(tensor.name);
  Value result = fileView(tensor);
  // The result axis that each dimension becomes, or `axes.size()` if none.
  tile::Dims becomes;
  auto unused = static_cast<int64_t>(axes.size());
  for (const std::vector<int> &merged : tensor.fileAxes) {
    if (merged.size() > 1) {
      auto sizes = llvm::map_to_vector(
          merged, [&](int axis) { return size(tensor.axes[axis].size); });
      result = tile::UnmergeOp::create(*this, result, std::ssize(becomes),
                                       tile::Mixed(sizes));
    }
    if (merged.empty())
      becomes.push_back(unused);
    for (int axis : merged)
      becomes.push_back(llvm::find(axes, axis) - axes.begin());
  }
  for (int64_t axis = 0; axis < unused; ++axis) {
    if (llvm::is_contained(becomes, axis))
      continue;
    auto *place =
        llvm::find_if(becomes, [&](int64_t other) { return other > axis; });
    result = tile::RepeatOp::create(*this, result, place - becomes.begin(),
                                    tile::Mixed(size(shape[axis])));
    becomes.insert(place, axis);
  }
  for (int64_t dim = std::ssize(becomes); dim-- > 0;)
    if (becomes[dim] == unused)
      result = tile::SelectOp::create(*this, result, dim, tile::Mixed(size(0)));
  llvm::erase(becomes, unused);
  if (llvm::is_sorted(becomes))
    return result;
  tile::Dims order(becomes.size());
  for (auto [dim, axis] : llvm::enumerate(becomes))
    order[axis] = static_cast<int64_t>(dim);
  return tile::PermuteOp::create(*this, result, ArrayRef(order));
}

Source buildSource(const Problem &problem) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  context.loadDialect<ck::CKDialect>();
  OwningOpRef<ModuleOp> module = ModuleOp::create(UnknownLoc::get(&context));
  auto builder = OpBuilder::atBlockEnd(module->getBody());
  std::string name(problem.kind().name), symbol = name;
  llvm::replace(symbol, '-', '_');
  ProgramBuilder(tile::FuncOp::create(builder, module->getLoc(), symbol),
                 problem)
      .buildOp();
  Source source = {"", "<" + name + ">"};
  llvm::raw_string_ostream stream(source.text);
  module->print(stream);
  return source;
}

} // namespace ckc
