#include "torch-layout/Torch/Movement.h"

#include <array>
#include <bit>

namespace torch_layout::torch {

namespace {

std::optional<Order> readOrder(Lookup &lookup, ir::Operation op, Variant variant, int rank) {
  if (variant == Variant::ByDims) {
    std::optional<std::vector<int64_t>> dims = lookup.constantInts(op.operand(1));
    return dims && std::ssize(*dims) == rank ? Order::fromAxes(*dims) : std::nullopt;
  }
  Order order = Order::identity(rank);
  if (variant == Variant::Reverses) {
    std::ranges::reverse(order);
    return order;
  }
  std::optional<int> first = axisOperand(op, 1, rank);
  std::optional<int> second = axisOperand(op, 2, rank);
  if (!first || !second)
    return std::nullopt;
  if (variant == Variant::MovesOne)
    return moveDim(rank, *first, *second);
  std::iter_swap(order.begin() + *first, order.begin() + *second);
  return order;
}

/// Pairs the dimensions before and after a changed stretch with the operand's.
void matchEnds(std::vector<ReshapeDim> &dims, int operandRank, int before, int after) {
  int rank = static_cast<int>(dims.size());
  if (before + after > std::min(rank, operandRank))
    return;
  for (int dim = 0; dim < before; ++dim)
    dims[dim].from = {dim};
  for (int back = 1; back <= after; ++back)
    dims[rank - back].from = {operandRank - back};
}

void takeSizes(Lookup &lookup, ir::Value list, std::vector<ReshapeDim> &dims, size_t first) {
  std::optional<std::vector<ir::Value>> sizes = lookup.listItems(list);
  if (sizes && first + sizes->size() <= dims.size())
    for (size_t index = 0; index < sizes->size(); ++index)
      dims[first + index].size = (*sizes)[index];
}

Order dynamicDims(const TensorType &type) {
  return Order::identity(type.rank()).where([&](int dim) { return type.shape[dim] == kDynamic; });
}

} // namespace

std::optional<Order> readPermutation(Lookup &lookup, ir::Operation op) {
  const Row *row = lookup.rowOf(op, Kind::Permute);
  if (row == nullptr)
    return std::nullopt;
  std::optional<Shape> shape = op.operand(0).type().tensorShape();
  if (!shape || shape->size() > Order::kCapacity)
    return std::nullopt;
  std::optional<Order> order = readOrder(lookup, op, row->variant, static_cast<int>(shape->size()));
  // Both types must be exactly what we would build: no cast, no encoding.
  ir::Type dtype = op.operand(0).type().tensorDtype();
  if (!order || !dtype || !op.operand(0).type().isDense() ||
      ir::Type::valueTensor(op.context(), order->apply(*shape), dtype) != op.result().type())
    return std::nullopt;
  return order;
}

std::optional<std::vector<ReshapeDim>> readReshape(Lookup &lookup, ir::Operation op) {
  const Row *row = lookup.rowOf(op, Kind::Reshape);
  const TensorType *from = row != nullptr ? lookup.tensorType(op.operand(0)) : nullptr;
  const TensorType *to = from != nullptr ? lookup.tensorType(op.result()) : nullptr;
  if (to == nullptr || from->dtype != to->dtype || product(from->shape) != product(to->shape))
    return std::nullopt;
  std::vector<ReshapeDim> dims(to->rank());
  if (isStatic(to->shape))
    return dims;

  Variant variant = row->variant;
  if (variant == Variant::ChangesUnitDims) {
    Order before = dynamicDims(*from);
    Order after = dynamicDims(*to);
    if (before.size() != after.size())
      return std::nullopt;
    for (int index = 0; index < after.size(); ++index)
      dims[after[index]].from = {before[index]};
    return dims;
  }
  if (!lookup.target().lowering.reshapesDynamicSizes)
    return std::nullopt;
  if (variant == Variant::ToSizes) {
    takeSizes(lookup, op.operand(1), dims, 0);
    return dims;
  }
  std::optional<int> first = axisOperand(op, 1, from->rank());
  std::optional<int> last = variant == Variant::JoinsDims ? axisOperand(op, 2, from->rank()) : first;
  if (!first || !last || *first >= to->rank())
    return std::nullopt;
  matchEnds(dims, from->rank(), *first, from->rank() - 1 - *last);
  if (variant == Variant::JoinsDims)
    dims[*first].from = range(*first, *last + 1);
  else
    takeSizes(lookup, op.operand(2), dims, *first);
  return dims;
}

ir::Operation producerBeforeReshapes(Lookup &lookup, ir::Value tensor) {
  ir::Operation op = tensor.definingOp();
  while (readReshape(lookup, op))
    op = op.operand(0).definingOp();
  return op;
}

bool isNonFiniteLiteral(Lookup &lookup, ir::Value tensor) {
  const ir::Elements *literal = literalBehind(lookup, tensor);
  ir::Type dtype = tensor.type().tensorDtype();
  if (literal == nullptr || !dtype.isFloat() || literal->elementBytes() < 2)
    return false;
  // The highest two bytes of a float hold its whole exponent.
  unsigned exponent = 0x7F80;
  if (std::string name = dtype.str(); name == "f16" || name == "f64")
    exponent = name == "f16" ? 0x7C00 : 0x7FF0;
  std::vector<char> bytes = literal->bytes();
  for (int64_t end = literal->elementBytes(); end <= std::ssize(bytes); end += literal->elementBytes())
    if ((std::bit_cast<uint16_t>(std::array{bytes[end - 2], bytes[end - 1]}) & exponent) == exponent)
      return true;
  return false;
}

std::optional<Shuffle> readShuffle(Lookup &lookup, ir::Operation op) {
  const Row *row = lookup.rowOf(op, Kind::Shuffle);
  const TensorType *type = row != nullptr ? lookup.tensorType(op.operand(0)) : nullptr;
  if (type == nullptr || lookup.tensorType(op.result()) == nullptr || type->rank() < 3 ||
      type->rank() > Order::kCapacity - 2 ||
      (!isStatic(type->shape) && !lookup.target().lowering.reshapesDynamicSizes))
    return std::nullopt;
  int64_t count = constantInt(op.operand(1)).value_or(0);
  if (count < 1 || count >= kMaxSize)
    return std::nullopt;

  Shuffle shuffle;
  bool divides = true;
  // The one part given as kDynamic takes what the others leave of the dimension.
  auto split = [&](int dim, Shape parts) {
    int64_t &rest = *std::ranges::find(parts, kDynamic);
    rest = 1;
    int64_t taken = product(parts);
    divides = divides && (type->shape[dim] == kDynamic || type->shape[dim] % taken == 0);
    rest = type->shape[dim] == kDynamic ? kDynamic : type->shape[dim] / taken;
    shuffle.split.insert(shuffle.split.end(), parts.begin(), parts.end());
    shuffle.parts.push_back(static_cast<int>(parts.size()));
  };
  auto keep = [&](int dim) { split(dim, {kDynamic}); };

  Variant variant = row->variant;
  int channels = variant == Variant::ChannelGroups ? 1 : type->rank() - 3;
  Order moved;
  shuffle.merged.resize(type->rank(), 1);
  for (int dim = 0; dim < channels; ++dim)
    keep(dim);
  if (variant == Variant::ChannelGroups) {
    split(1, {count, kDynamic});
    std::ranges::for_each(range(2, type->rank()), keep);
    moved = {1, 0};
    shuffle.merged[1] = 2;
  } else if (variant == Variant::ChannelsToPixels) {
    split(channels, {kDynamic, count, count});
    keep(channels + 1);
    keep(channels + 2);
    moved = {0, 3, 1, 4, 2};
    shuffle.merged[channels + 1] = shuffle.merged[channels + 2] = 2;
  } else {
    keep(channels);
    split(channels + 1, {kDynamic, count});
    split(channels + 2, {kDynamic, count});
    moved = {0, 2, 4, 1, 3};
    shuffle.merged[channels] = 3;
  }
  for (int dim = 0; dim < std::ssize(shuffle.split); ++dim)
    shuffle.permutation.push_back(
        dim >= channels && dim < channels + moved.size() ? channels + moved[dim - channels] : dim);

  Shape permuted = shuffle.permutation.apply(shuffle.split);
  Shape result;
  auto next = permuted.begin();
  for (int parts : shuffle.merged) {
    result.push_back(product({next, next + parts}));
    next += parts;
  }
  if (!divides || ir::Type::valueTensor(op.context(), result, type->dtype) != op.result().type())
    return std::nullopt;
  return shuffle;
}

} // namespace torch_layout::torch
