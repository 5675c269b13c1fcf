// The stock decomposition of a roll is a cat of two slices whose sizes it leaves unknown, which a target
// without dynamic sizes refuses. So rolls are spelled out here, and such cats get their sizes.
#include "torch-layout/Rewrites/Workspace.h"

namespace torch_layout {

namespace {

using torch::Variant;

bool isStaticTensor(torch::Lookup &lookup, ir::Value value) {
  const torch::TensorType *type = lookup.tensorType(value);
  return type != nullptr && isStatic(type->shape);
}

ir::Value spelledOut(torch::Lookup &lookup, torch::Builder &builder, ir::Operation roll) {
  ir::Value tensor = roll.operand(0);
  std::optional<Shape> shifts = lookup.constantInts(roll.operand(1));
  std::optional<Shape> dims = lookup.constantInts(roll.operand(2));
  if (!shifts || !dims || shifts->size() != std::max<size_t>(dims->size(), 1) ||
      tensor.type() != roll.result().type() || lookup.isLegal(roll))
    return {};
  Shape shape = torch::shapeOf(tensor);
  int rank = static_cast<int>(shape.size());
  if (!std::ranges::all_of(*dims, [&](int64_t dim) { return wrapAxis(dim, rank).has_value(); }))
    return {};
  if (dims->empty())
    tensor = builder.view(tensor, {product(shape)});
  for (size_t index = 0; index < shifts->size(); ++index) {
    int dim = dims->empty() ? 0 : wrapAxis((*dims)[index], rank).value_or(0);
    int64_t size = torch::shapeOf(tensor)[dim];
    if (int64_t cut = (size - ((*shifts)[index] % size)) % size; cut != 0)
      tensor = builder.cat({builder.slice(tensor, dim, cut, size), builder.slice(tensor, dim, 0, cut)}, dim);
  }
  return builder.view(tensor, shape);
}

struct Part {
  ir::Value source;
  int64_t begin = 0, end = 0;
};

/// Nothing unless `item` is a slice along `dim` of a static tensor, by constants and with a step of 1.
std::optional<Part> readPart(torch::Lookup &lookup, ir::Value item, int dim) {
  constexpr int kStep = 4;
  ir::Operation op = item.definingOp();
  if (!lookup.is(op, Variant::Range) || op.operandCount() <= kStep || !isStaticTensor(lookup, op.operand(0)))
    return std::nullopt;
  Shape shape = torch::shapeOf(op.operand(0));
  if (torch::axisOperand(op, 1, static_cast<int>(shape.size())) != dim ||
      torch::constantInt(op.operand(kStep)) != 1)
    return std::nullopt;
  auto bound = [&](int operand, int64_t missing) -> std::optional<int64_t> {
    std::optional<int64_t> value =
        torch::isNone(op.operand(operand)) ? missing : torch::constantInt(op.operand(operand));
    if (!value)
      return std::nullopt;
    return std::clamp<int64_t>(*value < 0 ? *value + shape[dim] : *value, 0, shape[dim]);
  };
  std::optional<int64_t> begin = bound(2, 0);
  std::optional<int64_t> end = bound(3, shape[dim]);
  return begin && end ? std::optional(Part{op.operand(0), *begin, std::max(*begin, *end)}) : std::nullopt;
}

ir::Value withSizes(torch::Lookup &lookup, torch::Builder &builder, ir::Operation cat) {
  Shape shape = torch::shapeOf(cat.result());
  std::optional<std::vector<ir::Value>> items = lookup.listItems(cat.operand(0));
  std::optional<int> dim = torch::axisOperand(cat, 1, static_cast<int>(shape.size()));
  if (!items || !dim ||
      std::ranges::all_of(*items, [](ir::Value item) { return isStatic(torch::shapeOf(item)); }))
    return {};
  std::vector<Part> parts;
  int64_t total = 0;
  for (ir::Value item : *items) {
    std::optional<Part> part = readPart(lookup, item, *dim);
    if (!part || part->source.type() != cat.result().type())
      return {};
    total += part->end - part->begin;
    if (part->end > part->begin)
      parts.push_back(*part);
  }
  if (total != shape[*dim])
    return {};
  std::vector<ir::Value> slices;
  slices.reserve(parts.size());
  for (const Part &part : parts)
    slices.push_back(builder.slice(part.source, *dim, part.begin, part.end));
  return builder.cat(slices, *dim);
}

} // namespace

bool makeRollsStatic(Workspace &work) {
  torch::Lookup &lookup = work.lookup;
  return !work.target.slicesDynamicSizes &&
         work.replaceEach([&](torch::Builder &builder, ir::Operation op) -> ir::Value {
           bool isRoll = lookup.is(op, Variant::Roll);
           if ((!isRoll && !lookup.is(op, Variant::Cat)) || !isStaticTensor(lookup, op.result()))
             return {};
           return isRoll ? spelledOut(lookup, builder, op) : withSizes(lookup, builder, op);
         });
}

} // namespace torch_layout
