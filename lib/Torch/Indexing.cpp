// The rule of an index: its tensor and what it picks each take any order of whole dimensions. In a new
// layout every dimension gets an index, as the stock decomposition gives all but the trailing ones.
#include "torch-layout/Torch/Indexing.h"

#include "torch-layout/Torch/Evaluate.h"
#include "torch-layout/Torch/Readers.h"
#include "torch-layout/Torch/Rebuild.h"

namespace torch_layout::torch {

namespace {

std::optional<std::vector<ir::Value>> indicesOf(Lookup &lookup, ir::Operation op, int rank) {
  if (lookup.is(op, Variant::IndexSelect)) {
    std::optional<int> dim = axisOperand(op, 1, rank);
    std::vector<ir::Value> indices(dim.value_or(0));
    indices.push_back(op.operand(2));
    return dim && shapeOf(op.operand(2)).size() == 1 ? std::optional(indices) : std::nullopt;
  }
  std::optional<std::vector<ir::Value>> items =
      lookup.is(op, Kind::Index) ? lookup.listItems(op.operand(1)) : std::nullopt;
  if (items)
    std::ranges::replace_if(*items, isNone, ir::Value{});
  return items;
}

} // namespace

std::optional<Indexing> readIndexing(Lookup &lookup, ir::Operation op) {
  const TensorType *type = op.operandCount() > 1 ? lookup.tensorType(op.operand(0)) : nullptr;
  std::optional<std::vector<ir::Value>> indices =
      type != nullptr ? indicesOf(lookup, op, type->rank()) : std::nullopt;
  if (!indices || std::ssize(*indices) > type->rank())
    return std::nullopt;
  indices->resize(type->rank());
  std::optional<Shape> shared = Shape();
  std::vector<int> indexed;
  for (int dim = 0; dim < type->rank() && shared; ++dim) {
    if (!(*indices)[dim])
      continue;
    // Booleans and bytes are masks.
    const TensorType *index = lookup.tensorType((*indices)[dim]);
    if (index == nullptr || !isInteger(index->dtype) || index->elementBytes < 4)
      return std::nullopt;
    shared = broadcastShapes(*shared, index->shape);
    indexed.push_back(dim);
  }
  if (!shared || indexed.empty())
    return std::nullopt;

  // The indices' own dimensions stand in their place if they are adjacent, and otherwise first.
  int first = indexed.back() - indexed.front() + 1 == std::ssize(indexed) ? indexed.front() : 0;
  int end = first + static_cast<int>(shared->size());
  Indexing result{*indices, {}, {}, std::vector<int>(type->rank(), -1)};
  for (int dim = 0; dim < type->rank(); ++dim) {
    if (dim == first)
      result.picked.insert(result.picked.end(), shared->begin(), shared->end());
    if (!(*indices)[dim]) {
      result.places[dim] = static_cast<int>(result.picked.size());
      result.picked.push_back(type->shape[dim]);
    }
  }
  for (int dim = 0; dim < type->rank(); ++dim) {
    Shape &aligned = result.aligned.emplace_back(result.picked.size(), 1);
    if (ir::Value index = (*indices)[dim])
      std::ranges::copy_backward(shapeOf(index), aligned.begin() + end);
    else
      aligned[result.places[dim]] = type->shape[dim];
  }
  return result;
}

bool readIndex(const Subject &subject) {
  std::optional<Indexing> indexing = readIndexing(subject.lookup, subject.op);
  bool writes = subject.row.has(Arg::Values);
  if (!indexing || subject.resultType().shape != (writes ? subject.operandType(0).shape : indexing->picked))
    return false;
  int rank = subject.operandType(0).rank();
  auto portOf = [&](const Shape &shape) {
    PortRule port{{}, Missing::Dropped};
    for (int dim = 0; dim < std::ssize(shape); ++dim)
      if (shape[dim] != 1)
        port.axes.push_back({dim, rank + static_cast<int>(indexing->picked.size() - shape.size()) + dim});
    return port;
  };
  Rule &rule = subject.reading.rule;
  rule.loops.resize(rank + indexing->picked.size(), {.freedom = Freedom::Whole, .sameSize = false});
  rule.operands = {{fullPort(rank).axes, Missing::Dropped}};
  for (size_t index = 1; index < subject.reading.operands.size(); ++index) {
    const Shape &shape = subject.operandType(index).shape;
    PortRule port = portOf(shape);
    if (int item = subject.reading.slots[index].item; item >= 0) {
      std::vector<Axis> aligned = portOf(indexing->aligned[item]).axes;
      for (size_t axis = 0; axis < aligned.size(); ++axis)
        port.axes[axis].loop = aligned[axis].loop;
    } else if (broadcastShapes(shape, indexing->picked) != indexing->picked) {
      return false;
    }
    rule.operands.push_back(std::move(port));
  }
  rule.results = {writes ? rule.operands.front() : portOf(indexing->picked)};
  // A scatter by coordinates takes its indices only in the order of the dimensions that they index.
  if (writes && subject.lookup.target().lowering.gathersByCoordinates)
    rule.freeze();
  return true;
}

ir::Value rebuildIndex(Builder &builder, const Rebuild &request) {
  Indexing indexing = readIndexing(builder.lookups(), request.op).value_or(Indexing());
  int rank = static_cast<int>(indexing.indices.size());
  Order dims;
  Order picked;
  for (int loop : request.form.loops)
    (loop < rank ? dims : picked).push_back(loop < rank ? loop : loop - rank);
  ir::Value tensor = request.operands.front();
  std::vector<ir::Value> indices;
  for (int dim : dims) {
    auto slot = std::ranges::find(request.reading.slots, Slot{1, dim});
    ir::Value index = slot == request.reading.slots.end()
                          ? builder.arange(tensor, dims.find(dim))
                          : request.operands[slot - request.reading.slots.begin()];
    indices.push_back(builder.matchUnitDims(index, picked.apply(indexing.aligned[dim])));
  }
  if (!request.reading.row->has(Arg::Values))
    return builder.matchUnitDims(builder.index(tensor, indices, picked.apply(indexing.picked)),
                                 request.resultShapes[0]);
  Shape values = withLeadingOnes(shapeOf(request.op.operand(2)), picked.size());
  return builder.op("aten.index_put.hacked_twin",
                    {tensor, builder.tensorList(indices),
                     builder.matchUnitDims(request.operands.back(), picked.apply(values)),
                     request.op.operand(3)},
                    tensor.type());
}

} // namespace torch_layout::torch
