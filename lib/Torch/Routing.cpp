#include "torch-layout/Torch/Routing.h"

#include "torch-layout/Torch/Movement.h"
#include "torch-layout/Torch/Reading.h"

#include <utility>

namespace torch_layout::torch {

namespace {

/// Entries are listed one by one, so longer dimensions are left to the planner.
constexpr int64_t kMaxExtent = int64_t{1} << 16;

bool isListable(int64_t extent) { return extent != kDynamic && extent <= kMaxExtent; }

std::optional<Routing> shuffleOf(ir::Operation entry, ir::Value output, const Shape &split,
                                 const Order &permutation) {
  Shape shape = shapeOf(output);
  int dim = static_cast<int>(std::ranges::mismatch(permutation, Order::identity(permutation.size())).in1 -
                             permutation.begin());
  if (split.size() != shape.size() + 1 || dim >= std::ssize(shape) ||
      entry.operand(0).type() != output.type())
    return std::nullopt;
  Shape merged = split;
  merged[dim] = multiply(split[dim], split[dim + 1]);
  merged.erase(merged.begin() + dim + 1);
  if (permutation != swapWithNext(permutation.size(), dim) || merged != shape || !isListable(shape[dim]))
    return std::nullopt;
  std::vector<int> picks = mapped(range(0, static_cast<int>(shape[dim])), [&](int index) {
    return static_cast<int>((index % split[dim] * split[dim + 1]) + (index / split[dim]));
  });
  return Routing{dim, {entry.operand(0)}, {output}, {picks}, entry, /*shuffles=*/true, /*copies=*/true};
}

/// Whether `op` is a reshape that surely keeps the sizes of the dimensions that it seems to keep.
bool isPlainReshape(Lookup &lookup, ir::Operation op) {
  return readReshape(lookup, op) &&
         (!lookup.is(op, Variant::ToSizes) || std::ranges::count(shapeOf(op.result()), kDynamic) < 2);
}

/// The op behind `value`, past the copies that the importer puts before a view.
ir::Operation onlyProducer(Lookup &lookup, ir::Value value) {
  for (ir::Operation op = value.definingOp(); op && value.onlyUser(); op = value.definingOp()) {
    if (!readReshape(lookup, op) || !lookup.is(op, Variant::ChangesUnitDims) ||
        op.operand(0).type() != value.type())
      return op;
    value = op.operand(0);
  }
  return {};
}

std::optional<Routing> readDecomposedShuffle(Lookup &lookup, ir::Operation merge) {
  ir::Operation permute =
      isPlainReshape(lookup, merge) ? onlyProducer(lookup, merge.operand(0)) : ir::Operation{};
  std::optional<Order> permutation = readPermutation(lookup, permute);
  ir::Operation split = permutation ? onlyProducer(lookup, permute.operand(0)) : ir::Operation{};
  if (!permutation || !isPlainReshape(lookup, split))
    return std::nullopt;
  return shuffleOf(split, merge.result(), shapeOf(split.result()), *permutation);
}

} // namespace

int64_t stepOf(ir::Operation op) {
  return op.operandCount() > 4 ? constantInt(op.operand(4)).value_or(0) : 1;
}

std::optional<SliceBounds> readSliceBounds(ir::Operation op) {
  Shape shape = shapeOf(op.operand(0));
  std::optional<int> dim = axisOperand(op, 1, static_cast<int>(shape.size()));
  int64_t extent = dim ? shape[*dim] : kDynamic;
  auto bound = [&](int operand, int64_t missing) {
    std::optional<int64_t> at = isNone(op.operand(operand)) ? missing : constantInt(op.operand(operand));
    return at ? std::optional(std::clamp<int64_t>(*at < 0 ? *at + extent : *at, 0, extent)) : at;
  };
  std::optional<int64_t> first = extent != kDynamic && stepOf(op) > 0 ? bound(2, 0) : std::nullopt;
  if (!dim || !first)
    return std::nullopt;
  return SliceBounds{*dim, *first, stepOf(op), op.operandCount() > 4 ? bound(3, extent) : std::nullopt};
}

std::optional<SliceBounds> readStaticSlice(Lookup &lookup, ir::Operation op) {
  std::optional<SliceBounds> slice = lookup.is(op, Variant::Range) ? readSliceBounds(op) : std::nullopt;
  if (!slice || !readOp(lookup, op).understood)
    return std::nullopt;
  Shape shape = shapeOf(op.operand(0));
  int64_t extent = std::exchange(shape[slice->dim], shapeOf(op.result())[slice->dim]);
  bool fits =
      isStatic(shape) && slice->first < extent - multiply(shape[slice->dim] - 1, slice->step) &&
      ir::Type::valueTensor(op.context(), shape, op.operand(0).type().tensorDtype()) == op.result().type();
  return fits ? slice : std::nullopt;
}

std::optional<Routing> readRouting(Lookup &lookup, ir::Operation op) {
  const Row *row = lookup.rowOf(op);
  if (row == nullptr)
    return std::nullopt;
  if (row->kind == Kind::Reshape)
    return readDecomposedShuffle(lookup, op);
  if (std::optional<Shuffle> shuffle = readShuffle(lookup, op))
    return shuffleOf(op, op.result(), shuffle->split, shuffle->permutation);

  bool joins = row->variant == Variant::Cat;
  bool slices = row->variant == Variant::Range;
  if (!joins && !slices && row->results.front() != Arg::Tensors)
    return std::nullopt;
  Reading reading = readOp(lookup, op);
  ir::Operation entry = joins ? op.operand(0).definingOp() : op;
  if (!reading.understood || (joins && !entry.result().onlyUser()))
    return std::nullopt;
  Routing routing{
      reading.axes.front(), reading.operands, reading.results, {}, entry, /*shuffles=*/false, joins};

  // A cat also promotes types, which slices of its inputs would not.
  auto differsOnlyAlongDim = [&](ir::Value tensor) {
    Shape shape = shapeOf(tensor);
    Shape others = shapeOf(reading.results.front());
    others[routing.dim] = shape[routing.dim];
    return isListable(shape[routing.dim]) && shape == others &&
           tensor.type().tensorDtype() == reading.results.front().type().tensorDtype();
  };
  if (!std::ranges::all_of(routing.inputs, differsOnlyAlongDim) ||
      !std::ranges::all_of(routing.outputs, differsOnlyAlongDim))
    return std::nullopt;
  int64_t extent = 0;
  for (ir::Value input : routing.inputs)
    extent += shapeOf(input)[routing.dim];
  std::optional<SliceBounds> bounds = slices ? readSliceBounds(op) : SliceBounds{routing.dim, 0, 1};
  for (ir::Value output : routing.outputs) {
    int64_t size = shapeOf(output)[routing.dim];
    if (!bounds || bounds->step != 1 || bounds->first > extent - size)
      return std::nullopt;
    routing.picks.push_back(range(static_cast<int>(bounds->first), static_cast<int>(bounds->first + size)));
    bounds->first += size;
  }
  return routing;
}

} // namespace torch_layout::torch
