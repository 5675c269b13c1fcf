#include "torch-layout/Torch/Builder.h"

#include <cstring>

namespace torch_layout::torch {

namespace {

constexpr std::string_view kInt = "!torch.int";
constexpr std::string_view kBool = "!torch.bool";

} // namespace

Builder::Builder(Lookup &lookup, ir::InsertionPoint point)
    : lookup(lookup), point(point), context(point.before.context()), location(point.before.location()) {}

void Builder::moveBefore(ir::Operation op) {
  point.before = op;
  location = op.location();
}

ir::Type Builder::namedType(std::string_view text) {
  ir::Type &type = namedTypes[text];
  if (!type)
    type = ir::Type::parse(context, text);
  return type;
}

ir::Type Builder::tensorType(const Shape &shape, ir::Type dtype) const {
  return ir::Type::valueTensor(context, shape, dtype);
}

ir::Type Builder::tensorListType() { return namedType("!torch.list<vtensor>"); }

ir::Value Builder::op(std::string_view name, const std::vector<ir::Value> &operands, ir::Type result) {
  return insert(ir::Operation::create("torch." + std::string(name), location, operands, {result})).result();
}

ir::Value Builder::again(ir::Operation op, const std::vector<std::pair<int, ir::Value>> &changed,
                         ir::Type result) const {
  ir::Operation copy = insert(op.clone());
  for (auto [position, operand] : changed)
    copy.setOperand(position, operand);
  copy.result().setType(result);
  return copy.result();
}

ir::Value Builder::constant(std::string_view name, ir::Type type, ir::Attribute value) {
  return insert(ir::Operation::create(name, location, {}, {type}, "value", value)).result();
}

ir::Value Builder::integer(int64_t value) {
  ir::Block block = point.before.block();
  if (block != integerBlock) {
    integerBlock = block;
    scalars.clear();
    for (ir::Operation op = block.front(); op != point.before && op.operandCount() == 0; op = op.next())
      if (op.name() == "torch.constant.int")
        scalars.try_emplace(constantInt(op.result()).value_or(0), op.result());
  }
  ir::Value &shared = scalars[value];
  if (!shared) {
    ir::Operation op = ir::Operation::create("torch.constant.int", location, {}, {namedType(kInt)}, "value",
                                             ir::Attribute::integer(context, value));
    shared = ir::InsertionPoint{block.front(), point.rewriter}.insert(op).result();
  }
  return shared;
}

ir::Value Builder::boolean(bool value) {
  return constant("torch.constant.bool", namedType(kBool),
                  ir::Attribute::integer(context, value ? 1 : 0, /*width=*/1));
}

ir::Value Builder::real(double value) {
  return constant("torch.constant.float", namedType("!torch.float"), ir::Attribute::real(context, value));
}

ir::Value Builder::none() { return constant("torch.constant.none", namedType("!torch.none"), {}); }

ir::Value Builder::intList(const std::vector<ir::Value> &items) {
  return op("prim.ListConstruct", items, namedType("!torch.list<int>"));
}

ir::Value Builder::intList(const std::vector<int64_t> &values) {
  return intList(mapped(values, [&](int64_t value) { return integer(value); }));
}

ir::Value Builder::tensorList(const std::vector<ir::Value> &items) {
  return op("prim.ListConstruct", items, tensorListType());
}

ir::Value Builder::size(ir::Value tensor, int dim) {
  int64_t known = shapeOf(tensor)[dim];
  return known == kDynamic ? op("aten.size.int", {tensor, integer(dim)}, namedType(kInt)) : integer(known);
}

ir::Value Builder::plus(ir::Value a, int64_t b) {
  if (std::optional<int64_t> known = constantInt(a))
    return integer(*known + b);
  return b == 0 ? a : op("aten.add.int", {a, integer(b)}, namedType(kInt));
}

ir::Value Builder::times(ir::Value a, ir::Value b) { return op("aten.mul.int", {a, b}, namedType(kInt)); }

ir::Value Builder::quotient(ir::Value a, ir::Value b) {
  return op("aten.floordiv.int", {a, b}, namedType(kInt));
}

void Builder::assertDivides(ir::Value divisor, ir::Value value, std::string_view message) {
  auto require = [&](ir::Value condition) {
    insert(ir::Operation::create("torch.runtime.assert", location, {condition}, {}, "message",
                                 ir::Attribute::string(context, message)));
  };
  if (!constantInt(divisor))
    require(op("aten.gt.int", {divisor, integer(0)}, namedType(kBool)));
  ir::Value remainder = op("aten.remainder.int", {value, divisor}, namedType(kInt));
  require(op("aten.eq.int", {remainder, integer(0)}, namedType(kBool)));
}

ir::Value Builder::permute(ir::Value tensor, const Order &permutation) {
  return op("aten.permute", {tensor, intList(Shape(permutation.begin(), permutation.end()))},
            reshaped(tensor, permutation.apply(shapeOf(tensor))));
}

ir::Value Builder::view(ir::Value tensor, const Shape &shape) {
  return shapeOf(tensor) == shape ? tensor
                                  : op("aten.view", {tensor, intList(shape)}, reshaped(tensor, shape));
}

ir::Value Builder::view(ir::Value tensor, const Shape &shape, const std::vector<ir::Value> &sizes) {
  return op("aten.view", {tensor, intList(sizes)}, reshaped(tensor, shape));
}

ir::Value Builder::unsqueeze(ir::Value tensor, int dim) {
  Shape shape = shapeOf(tensor);
  shape.insert(shape.begin() + dim, 1);
  return op("aten.unsqueeze", {tensor, integer(dim)}, reshaped(tensor, shape));
}

ir::Value Builder::squeeze(ir::Value tensor, int dim) {
  Shape shape = shapeOf(tensor);
  shape.erase(shape.begin() + dim);
  return op("aten.squeeze.dim", {tensor, integer(dim)}, reshaped(tensor, shape));
}

ir::Value Builder::collapse(ir::Value tensor, int first, int last) {
  Shape shape = shapeOf(tensor);
  for (int dim = first + 1; dim <= last; ++dim)
    shape[first] = shape[first] == kDynamic || shape[dim] == kDynamic ? kDynamic : shape[first] * shape[dim];
  shape.erase(shape.begin() + first + 1, shape.begin() + last + 1);
  return op("prims.collapse", {tensor, integer(first), integer(last)}, reshaped(tensor, shape));
}

ir::Value Builder::splitDim(ir::Value tensor, int dim, int64_t outer, int64_t inner) {
  Shape shape = shapeOf(tensor);
  shape[dim] = inner;
  shape.insert(shape.begin() + dim, outer);
  return op("prims.split_dim", {tensor, integer(dim), integer(outer)}, reshaped(tensor, shape));
}

ir::Value Builder::unflatten(ir::Value tensor, int dim, const Shape &parts,
                             const std::vector<ir::Value> &sizes) {
  Shape shape = shapeOf(tensor);
  shape.insert(shape.erase(shape.begin() + dim), parts.begin(), parts.end());
  return op("aten.unflatten.int", {tensor, integer(dim), intList(sizes)}, reshaped(tensor, shape));
}

ir::Value Builder::merge(ir::Value tensor, int first, int last) {
  Shape shape = shapeOf(tensor);
  if (!isStatic(shape))
    return first == last ? tensor : collapse(tensor, first, last);
  shape[first] = product({shape.begin() + first, shape.begin() + last + 1});
  shape.erase(shape.begin() + first + 1, shape.begin() + last + 1);
  return view(tensor, shape);
}

ir::Value Builder::split(ir::Value tensor, int dim, const std::vector<ir::Value> &sizes) {
  Shape parts = mapped(sizes, [](ir::Value size) { return constantInt(size).value_or(kDynamic); });
  Shape shape = shapeOf(tensor);
  if (!isStatic(shape))
    return sizes.size() == 1 ? tensor : unflatten(tensor, dim, parts, sizes);
  shape.insert(shape.erase(shape.begin() + dim), parts.begin(), parts.end());
  return view(tensor, shape);
}

ir::Value Builder::matchUnitDims(ir::Value tensor, const Shape &shape) {
  if (isStatic(shape))
    return view(tensor, shape);
  for (int dim = 0;;) {
    Shape current = shapeOf(tensor);
    bool hasUnit = dim < std::ssize(current) && current[dim] == 1;
    bool wantsUnit = dim < std::ssize(shape) && shape[dim] == 1;
    if (hasUnit && !wantsUnit)
      tensor = squeeze(tensor, dim);
    else if (wantsUnit && !hasUnit)
      tensor = unsqueeze(tensor, dim);
    else if (++dim > std::ssize(shape))
      return tensor;
  }
}

ir::Value Builder::refine(ir::Value tensor, ir::Type type) {
  return tensor.type() == type ? tensor : op("tensor_static_info_cast", {tensor}, type);
}

ir::Value Builder::slice(ir::Value tensor, int dim, int64_t begin, int64_t end, int64_t step) {
  Shape shape = shapeOf(tensor);
  if (shape[dim] == end - begin && step == 1)
    return tensor;
  shape[dim] = (end - begin + step - 1) / step;
  return op("aten.slice.Tensor", {tensor, integer(dim), integer(begin), integer(end), integer(step)},
            reshaped(tensor, shape));
}

ir::Value Builder::trim(ir::Value tensor, int dim, int64_t before, int64_t after, int64_t step) {
  if (int64_t known = shapeOf(tensor)[dim]; known != kDynamic)
    return slice(tensor, dim, before, known - after, step);
  if (before == 0 && after == 0 && step == 1)
    return tensor;
  return op("aten.slice.Tensor",
            {tensor, integer(dim), integer(before), integer(after == 0 ? INT64_MAX : -after), integer(step)},
            tensor.type());
}

ir::Value Builder::cat(const std::vector<ir::Value> &tensors, int dim) {
  if (tensors.size() == 1)
    return tensors.front();
  Shape shape = shapeOf(tensors.front());
  for (size_t index = 1; index < tensors.size(); ++index)
    shape[dim] += shapeOf(tensors[index])[dim];
  return op("aten.cat", {tensorList(tensors), integer(dim)}, reshaped(tensors.front(), shape));
}

ir::Value Builder::flip(ir::Value tensor, const std::vector<int> &dims) {
  Shape longer;
  std::ranges::copy_if(dims, std::back_inserter(longer), [&](int dim) { return shapeOf(tensor)[dim] != 1; });
  return longer.empty() ? tensor : op("aten.flip", {tensor, intList(longer)}, tensor.type());
}

ir::Value Builder::pad(ir::Value tensor, int dim, int64_t before, int64_t after) {
  if (before == 0 && after == 0)
    return tensor;
  Shape leading(shapeOf(tensor).size(), 0);
  Shape trailing = leading;
  leading[dim] = before;
  trailing[dim] = after;
  return pad(tensor, leading, trailing, real(0));
}

ir::Value Builder::pad(ir::Value tensor, const Shape &before, const Shape &after, ir::Value fill) {
  Shape shape = shapeOf(tensor);
  Shape pads;
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    if (!pads.empty() || before[dim] != 0 || after[dim] != 0)
      pads.insert(pads.begin(), {before[dim], after[dim]});
    shape[dim] += shape[dim] == kDynamic ? 0 : before[dim] + after[dim];
  }
  return pads.empty() ? tensor
                      : op("aten.constant_pad_nd", {tensor, intList(pads), fill}, reshaped(tensor, shape));
}

ir::Value Builder::broadcast(ir::Value tensor, const Shape &shape) {
  return op("aten.broadcast_to", {tensor, intList(shape)}, reshaped(tensor, shape));
}

ir::Value Builder::indexSelect(ir::Value tensor, int dim, ir::Value indices) {
  Shape shape = shapeOf(tensor);
  shape[dim] = shapeOf(indices).front();
  return op("aten.index_select", {tensor, integer(dim), indices}, reshaped(tensor, shape));
}

ir::Value Builder::index(ir::Value tensor, const std::vector<ir::Value> &indices, const Shape &shape) {
  return op("aten.index.Tensor_hacked_twin", {tensor, tensorList(indices)}, reshaped(tensor, shape));
}

ir::Value Builder::arange(ir::Value tensor, int dim) {
  constexpr int64_t kLong = 4; // c10::ScalarType
  ir::Value unset = none();
  return op("aten.arange.start_step",
            {integer(0), size(tensor, dim), integer(1), integer(kLong), unset, unset, unset},
            tensorType({shapeOf(tensor)[dim]}, namedType("si64")));
}

ir::Value Builder::matmul(ir::Value left, ir::Value right, ir::Type result) {
  size_t rank = shapeOf(left).size();
  std::string_view name = rank == 2 ? "aten.mm" : "aten.bmm";
  bool broadcasts =
      rank != shapeOf(right).size() || (rank == 3 && (shapeOf(left)[0] == 1) != (shapeOf(right)[0] == 1));
  return op(broadcasts || rank > 3 ? "aten.matmul" : name, {left, right}, result);
}

ir::Value Builder::add(ir::Value tensor, ir::Value addend) {
  return op("aten.add.Tensor", {tensor, addend, integer(1)}, tensor.type());
}

ir::Value Builder::literal(ir::Attribute elements, ir::Type type) {
  return constant("torch.vtensor.literal", type, elements);
}

ir::Value Builder::literal(const Shape &shape, ir::Type dtype, std::span<const std::byte> bytes) {
  return literal(ir::Elements::dense(shape, dtype, bytes), tensorType(shape, dtype));
}

ir::Value Builder::integers(const Shape &shape, const std::vector<int64_t> &values) {
  return literal(shape, namedType("si64"), std::as_bytes(std::span(values)));
}

std::string Builder::newResourceName() {
  ir::Operation function = point.before;
  while (!isFunction(function))
    function = function.parent();
  return lookup.newResourceName(function);
}

ir::Value Builder::rearrangedLiteral(ir::Operation literal, const Shape &shape,
                                     const ir::Elements::Rearrange &rearrange) {
  ir::Attribute value = lookup.elementsOf(literal)->rearranged(shape, rearrange, newResourceName());
  return insert(ir::Operation::create(literal.name(), literal.location(), {},
                                      {reshaped(literal.result(), shape)}, "value", value))
      .result();
}

ir::Value Builder::reorderedLiteral(ir::Operation literal, const Shape &shape, int64_t stride,
                                    const std::vector<int> &picks) {
  int64_t width = lookup.elementsOf(literal)->elementBytes();
  return rearrangedLiteral(literal, shape, [&, block = stride * width](const char *source, char *target) {
    for (int64_t start = 0, end = product(shape) * width; start < end; start += block * std::ssize(picks))
      for (int64_t entry = 0; entry < std::ssize(picks); ++entry)
        std::memcpy(target + start + (entry * block), source + start + (picks[entry] * block), block);
  });
}

} // namespace torch_layout::torch
