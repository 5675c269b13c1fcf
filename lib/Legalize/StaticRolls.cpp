// Rewrites a `roll` as a cat of two static slices. The stock decomposition leaves their sizes unknown. When:
// The tensor is static, and the target is TOSA, which refuses such slices, or has a `max_rank`.
#include "torch-layout/Legalize/Legalize.h"
#include "torch-layout/Torch/Routing.h"

namespace torch_layout {

namespace {

using torch::Variant;

ir::Value asSlices(torch::Lookup &lookup, torch::Builder &builder, ir::Operation roll) {
  ir::Value tensor = roll.operand(0);
  std::optional<Shape> shifts = lookup.constantInts(roll.operand(1));
  std::optional<Shape> dims = lookup.constantInts(roll.operand(2));
  if (!shifts || !dims || shifts->size() != std::max<size_t>(dims->size(), 1) ||
      tensor.type() != roll.result().type())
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

ir::Value withSizes(torch::Lookup &lookup, torch::Builder &builder, ir::Operation cat) {
  Shape shape = torch::shapeOf(cat.result());
  std::optional<std::vector<ir::Value>> items = lookup.listItems(cat.operand(0));
  std::optional<int> dim = torch::axisOperand(cat, 1, static_cast<int>(shape.size()));
  if (!items || !dim ||
      std::ranges::all_of(*items, [](ir::Value item) { return isStatic(torch::shapeOf(item)); }))
    return {};
  struct Part {
    ir::Value source;
    int64_t begin, end;
  };
  std::vector<Part> parts;
  int64_t total = 0;
  for (ir::Value item : *items) {
    ir::Operation op = item.definingOp();
    std::optional<torch::SliceBounds> part =
        lookup.is(op, Variant::Range) ? torch::readSliceBounds(op) : std::nullopt;
    if (!part || !part->end || part->dim != dim || part->step != 1 ||
        op.operand(0).type() != cat.result().type())
      return {};
    total += std::max<int64_t>(*part->end - part->first, 0);
    if (*part->end > part->first)
      parts.push_back({op.operand(0), part->first, *part->end});
  }
  if (total != shape[*dim])
    return {};
  auto cut = [&](const Part &part) { return builder.slice(part.source, *dim, part.begin, part.end); };
  return builder.cat(mapped(parts, cut), *dim);
}

} // namespace

bool makeRollsStatic(Workspace &work) {
  torch::Lookup &lookup = work.lookup;
  return (!work.target.lowering.slicesDynamicSizes || work.target.chip.maxRank) &&
         work.replaceEach([&](torch::Builder &builder, ir::Operation op) -> ir::Value {
           bool isRoll = lookup.is(op, Variant::Roll);
           if ((!isRoll && !lookup.is(op, Variant::Cat)) || !lookup.isStaticTensor(op.result()))
             return {};
           return isRoll ? asSlices(lookup, builder, op) : withSizes(lookup, builder, op);
         });
}

} // namespace torch_layout
