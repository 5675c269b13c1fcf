// Turns a `channel_shuffle` of [N, C, *] into a split to [N, groups, C/groups, *], a permute and a collapse.
// When: The tensor is a value of known rank. An invalid shuffle is an error.
#include "torch-layout/Legalize/Legalize.h"
#include "torch-layout/MLIR/Pass.h"

namespace torch_layout {

namespace {

constexpr int kChannels = 1;

/// The operand's shape, if the pattern applies.
std::optional<Shape> matchShuffle(ir::Operation op) {
  Shape shape = torch::shapeOf(op.operand(0));
  bool fits = op.operand(0).type().isDense() && shape.size() < Order::kCapacity;
  return fits && op.result().type().isValueTensor() ? std::optional(shape) : std::nullopt;
}

std::string findFault(ir::Operation op) {
  std::optional<int64_t> groups = torch::constantInt(op.operand(1));
  std::optional<Shape> shape = op.operand(0).type().tensorShape();
  if (groups && *groups < 1)
    return "channel_shuffle needs at least 1 group, but groups is " + std::to_string(*groups);
  if (!shape)
    return {};
  if (shape->size() < 3)
    return "channel_shuffle needs rank 3 or more, but the input has rank " + std::to_string(shape->size());
  int64_t channels = (*shape)[kChannels];
  if (groups && channels != kDynamic && channels % *groups != 0)
    return "channel_shuffle cannot split " + std::to_string(channels) + " channels into " +
           std::to_string(*groups) + " groups";
  std::optional<Shape> result = op.result().type().tensorShape();
  auto agree = [](int64_t a, int64_t b) { return a == b || a == kDynamic || b == kDynamic; };
  ir::Type from = op.operand(0).type().tensorDtype();
  ir::Type to = op.result().type().tensorDtype();
  if ((result && !std::ranges::equal(*shape, *result, agree)) || (from && to && from != to))
    return "channel_shuffle keeps the shape and dtype of " + op.operand(0).type().str() +
           ", but its result is " + op.result().type().str();
  return {};
}

ir::Value splitChannels(torch::Builder &builder, ir::Value input, ir::Value groups, Shape shape) {
  std::optional<int64_t> count = torch::constantInt(groups);
  if (count && shape[kChannels] != kDynamic)
    return builder.splitDim(input, kChannels, *count, shape[kChannels] / *count);

  ir::Value channels = builder.size(input, kChannels);
  builder.assertDivides(groups, channels, "channel_shuffle: groups must be positive and divide the channels");
  if (count)
    return builder.splitDim(input, kChannels, *count, kDynamic);

  // split_dim cannot be lowered when neither part has a static size.
  std::vector<ir::Value> sizes{builder.size(input, 0), groups, builder.quotient(channels, groups)};
  for (int dim = kChannels + 1; dim < std::ssize(shape); ++dim)
    sizes.push_back(builder.size(input, dim));
  shape[kChannels] = kDynamic;
  shape.insert(shape.begin() + kChannels, kDynamic);
  return builder.view(input, shape, sizes);
}

ir::Value decompose(torch::Lookup &lookup, ir::Operation op, ir::InsertionPoint point) {
  std::optional<Shape> shape = matchShuffle(op);
  if (!shape)
    return {};
  torch::Builder builder(lookup, point);
  // With no elements there is nothing to move, and the backends reject some empty reshapes.
  if (std::ranges::count(*shape, 0) > 0)
    return builder.refine(op.operand(0), op.result().type());
  Order swap = swapWithNext(static_cast<int>(shape->size()) + 1, kChannels);
  ir::Value swapped = builder.permute(splitChannels(builder, op.operand(0), op.operand(1), *shape), swap);
  return builder.refine(builder.collapse(swapped, kChannels, kChannels + 1), op.result().type());
}

} // namespace

/// Each invalid shuffle gets a located error, before anything is changed.
bool decomposeChannelShuffles(Workspace &work) {
  bool valid = true;
  std::string_view name;
  for (ir::Operation op : work.function.descendants()) {
    if (!work.lookup.is(op, torch::Variant::ChannelGroups))
      continue;
    name = matchShuffle(op) ? op.name() : name;
    if (std::string fault = findFault(op); !fault.empty()) {
      op.location().emitError(fault);
      valid = false;
    }
  }
  auto pattern = std::bind_front(decompose, std::ref(work.lookup));
  if (!valid || (!name.empty() && !ir::applyPattern(work.function, name, pattern)))
    throw ir::ReportedFailure();
  return !name.empty();
}

} // namespace torch_layout
