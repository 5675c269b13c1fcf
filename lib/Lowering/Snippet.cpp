#include "torch-layout/Lowering/Lowering.h"
#include "torch-layout/Torch/Ops.h"

#include <stdexcept>

namespace torch_layout {

namespace {

/// The reassociation of a reshape between `rank` dimensions and one more, at the end.
std::string reassociation(size_t rank) {
  std::string text;
  for (size_t dim = 0; dim + 1 < rank; ++dim)
    text += "[" + std::to_string(dim) + "], ";
  return " [" + text + "[" + std::to_string(rank - 1) + ", " + std::to_string(rank) + "]]";
}

} // namespace

std::string builtinTensor(const Shape &shape, const std::string &dtype) {
  std::string text = "tensor<";
  for (int64_t size : shape)
    text += (size == kDynamic ? "?" : std::to_string(size)) + "x";
  return text + dtype + ">";
}

Snippet::Snippet(ir::Operation op) : op(op) {
  for (ir::Value operand : op.operands()) {
    if (!operand.type().isValueTensor())
      continue;
    // Builtin integers have no sign.
    std::string dtype = operand.type().tensorDtype().str();
    arguments.push_back({"%arg" + std::to_string(operands.size()), torch::shapeOf(operand),
                         dtype.substr(dtype.starts_with("si") ? 1 : 0)});
    operands.push_back(operand);
  }
}

std::string Snippet::add(const std::string &text) {
  std::string name = "%v" + std::to_string(count++);
  body += name + " = " + text + "\n";
  return name;
}

std::string Snippet::size(const Tensor &tensor, size_t dim) {
  auto index = [&](int64_t value) { return add("arith.constant " + std::to_string(value) + " : index"); };
  if (tensor.shape[dim] != kDynamic)
    return index(tensor.shape[dim]);
  return add("tensor.dim " + tensor.name + ", " + index(static_cast<int64_t>(dim)) + " : " + tensor.type());
}

Snippet::Tensor Snippet::allocate(const Shape &shape, const std::vector<std::string> &sizes,
                                  const std::string &fill, const std::string &dtype) {
  std::string dynamic;
  for (size_t dim = 0; dim < shape.size(); ++dim)
    if (shape[dim] == kDynamic)
      dynamic += (dynamic.empty() ? "" : ", ") + sizes[dim];
  Tensor tensor{add("tensor.empty(" + dynamic + ") : " + builtinTensor(shape, dtype)), shape, dtype};
  if (!fill.empty())
    tensor.name =
        add("linalg.fill ins(" + fill + " : " + dtype + ") outs(" + tensor.typed() + ") -> " + tensor.type());
  return tensor;
}

Snippet::Tensor Snippet::splitLast(const Tensor &tensor, int64_t inner) {
  Shape shape = tensor.shape;
  shape.back() /= inner;
  shape.push_back(inner);
  std::string sizes = joined(range(0, static_cast<int>(shape.size())), [&](int dim) {
    return shape[dim] == kDynamic ? size(tensor, dim) : std::to_string(shape[dim]);
  });
  return {add("tensor.expand_shape " + tensor.name + reassociation(tensor.shape.size()) + " output_shape [" +
              sizes + "] : " + builtinTensor(tensor.shape) + " into " + builtinTensor(shape)),
          shape};
}

Snippet::Tensor Snippet::mergeLast(const Tensor &tensor) {
  Shape shape(tensor.shape.begin(), tensor.shape.end() - 1);
  shape.back() *= tensor.shape.back();
  return {add("tensor.collapse_shape " + tensor.name + reassociation(shape.size()) + " : " +
              builtinTensor(tensor.shape) + " into " + builtinTensor(shape)),
          shape};
}

void Snippet::finish(const Tensor &result) {
  std::string signature = joined(arguments, &Tensor::typed);
  ir::Operation function =
      ir::Operation::parse(op.context(), "func.func @snippet(" + signature + ") -> " + result.type() +
                                             " {\n" + body + "return " + result.typed() + "\n}");
  if (!function)
    throw std::runtime_error(std::string(torch::displayName(op)) + " has operands that do not fit it");
  auto cast = [&](std::string_view name, ir::Value operand, ir::Type type) {
    return ir::InsertionPoint{op}
        .insert(ir::Operation::create(name, op.location(), {operand}, {type}))
        .result();
  };
  for (ir::Operation inner : function.descendants())
    inner.setLocation(op.location());
  ir::Block block = function.blocks().front();
  for (size_t index = 0; ir::Value argument : block.arguments())
    argument.replaceAllUsesWith(cast("torch_c.to_builtin_tensor", operands[index++], argument.type()));
  while (block.front() != block.terminator())
    block.front().moveBefore(op);
  op.result().replaceAllUsesWith(
      cast("torch_c.from_builtin_tensor", block.terminator().operand(0), op.result().type()));
  function.erase();
  op.erase();
}

} // namespace torch_layout
