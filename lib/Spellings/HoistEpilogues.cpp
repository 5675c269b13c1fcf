// Moves the pointwise ops after a layer ahead of the slices, views and permutes that cut its result to size,
// so that they run in the layer's own kernel. Rows that were padded to whole tiles then stay so for the next
// matmul. When: This package lowers to linalg, and the ops have no other operands than numbers, and constants
// with one for each channel.
#include "torch-layout/Spellings/Spellings.h"
#include "torch-layout/Torch/DirectOps.h"
#include "torch-layout/Torch/Movement.h"
#include "torch-layout/Torch/Routing.h"

namespace torch_layout {

namespace {

using namespace torch;

/// A tensor that is a layer's result, or a pointwise function of it, with its elements moved.
struct Moved {
  ir::Value whole;
  std::vector<ir::Operation> steps;
  /// The dimension that runs over channels, or -1. Those of `whole` go through them `repeats` times, or else
  /// have some more at their end.
  int channelDim;
  int64_t repeats = 1;
};

class Hoister {
public:
  explicit Hoister(Workspace &work) : lookup(work.lookup), constants(work.constants()) {}

  ir::Value visit(Builder &builder, ir::Operation op) {
    if (op.resultCount() != 1 || op.operandCount() == 0 || lookup.tensorType(op.result()) == nullptr)
      return {};
    if (isDirectOp(op))
      moved[op.result().key()] = {op.result(), {}, rankOf(op.result()) - 1};
    else if (lookup.is(op, Kind::Pointwise))
      return hoist(builder, op);
    const Moved *from = find(op.operand(0));
    if (from != nullptr && op.attribute(kPadsRows) && undoesOnlyCrop(*from, op))
      return rowsOf(*from);
    if (std::optional<Moved> further = from != nullptr ? follow(*from, op) : std::nullopt)
      moved[op.result().key()] = *further;
    return {};
  }

private:
  const Moved *find(ir::Value value) const {
    auto found = moved.find(value.key());
    return found == moved.end() ? nullptr : &found->second;
  }

  static bool isSlice(ir::Operation op) { return op.name() == "torch.aten.slice.Tensor"; }

  /// What the first slice takes.
  static ir::Value rowsOf(const Moved &from) { return std::ranges::find_if(from.steps, isSlice)->operand(0); }

  /// No one reads what the added rows give, so they may hold anything.
  bool undoesOnlyCrop(const Moved &from, ir::Operation pad) {
    auto crop = std::ranges::find_if(from.steps, isSlice);
    return crop != from.steps.end() && crop->attribute(kPadsRows) &&
           crop->result().type() == pad.operand(0).type() && rowsOf(from).type() == pad.result().type() &&
           std::all_of(crop + 1, from.steps.end(),
                       [&](ir::Operation op) { return lookup.is(op, Kind::Reshape); });
  }

  std::optional<Moved> follow(Moved from, ir::Operation op) {
    Shape before = shapeOf(op.operand(0));
    Shape after = shapeOf(op.result());
    int &dim = from.channelDim;
    if (std::optional<Order> order = readPermutation(lookup, op)) {
      dim = dim < 0 ? dim : order->inverse()[dim];
    } else if (lookup.is(op, Kind::Reshape) && !after.empty()) {
      bool keeps =
          dim >= 0 && dim + 1 == std::ssize(before) && after.back() != kDynamic &&
          before.back() % after.back() == 0 &&
          (before.back() == after.back() || from.repeats * before.back() == shapeOf(from.whole).back());
      from.repeats *= keeps ? before.back() / after.back() : 1;
      dim = keeps ? static_cast<int>(after.size()) - 1 : -1;
    } else if (isSlice(op) && 4 * assumedBytes(after, 1) >= 3 * assumedBytes(before, 1)) {
      if (dim >= 0 && before[dim] != after[dim] &&
          (from.repeats > 1 || constantInt(op.operand(2)) != 0 || stepOf(op) != 1))
        dim = -1;
    } else {
      return std::nullopt;
    }
    from.steps.push_back(op);
    return from;
  }

  /// Whether `tensor` holds one number, or is a constant with one for each channel of the result of `op`.
  bool isPerChannel(ir::Value tensor, ir::Operation op, const Moved &from) {
    Shape result = shapeOf(op.result());
    if (!lookup.isStaticTensor(tensor))
      return false;
    int64_t count = product(shapeOf(tensor));
    return count == 1 ||
           (from.channelDim >= 0 && constants.contains(tensor) && count == result[from.channelDim] &&
            withLeadingOnes(shapeOf(tensor), result.size())[from.channelDim] == count);
  }

  static ir::Value forWhole(Builder &builder, ir::Value tensor, const Moved &from) {
    int64_t count = product(shapeOf(tensor));
    if (count == 1)
      return rankOf(tensor) <= 1 ? tensor : builder.view(tensor, {1});
    if (from.repeats > 1)
      tensor = builder.broadcast(builder.view(tensor, {1, count}), {from.repeats, count});
    count *= from.repeats;
    return builder.pad(builder.view(tensor, {count}), 0, 0, shapeOf(from.whole).back() - count);
  }

  ir::Value hoist(Builder &builder, ir::Operation op) {
    std::vector<ir::Value> operands = op.operands();
    auto first = std::ranges::find_if(operands, [&](ir::Value operand) { return find(operand) != nullptr; });
    // Whatever an added row holds must do no harm, as a division of integers by zero would.
    if (first == operands.end() || !op.result().type().tensorDtype().isFloat() ||
        shapeOf(*first) != shapeOf(op.result()))
      return {};
    Moved result = *find(*first);
    auto isAlike = [&](ir::Value operand) {
      return find(operand) != nullptr && origins(*find(operand)) == origins(result);
    };
    if (!std::ranges::all_of(operands, [&](ir::Value operand) {
          return !operand.type().isTensor() || isAlike(operand) || isPerChannel(operand, op, result);
        }))
      return {};
    if (result.steps.empty()) {
      moved[op.result().key()] = {op.result(), {}, result.channelDim};
      return {};
    }

    std::vector<std::pair<int, ir::Value>> changed;
    for (int index = 0; ir::Value operand : operands) {
      if (operand.type().isTensor())
        changed.emplace_back(index,
                             isAlike(operand) ? find(operand)->whole : forWhole(builder, operand, result));
      ++index;
    }
    auto typed = [&](ir::Value like) { return builder.reshaped(op.result(), shapeOf(like)); };
    ir::Value value = result.whole = builder.again(op, changed, typed(result.whole));
    for (ir::Operation &step : result.steps) {
      const void *origin = originOf(step);
      value = builder.again(step, {{0, value}}, typed(step.result()));
      copies[(step = value.definingOp()).key()] = origin;
    }
    moved[value.key()] = result;
    return value;
  }

  const void *originOf(ir::Operation step) const {
    auto found = copies.find(step.key());
    return found == copies.end() ? step.key() : found->second;
  }

  /// Two tensors are moved alike if their steps are copies of the same ops.
  std::pair<Shape, std::vector<const void *>> origins(const Moved &from) const {
    return {shapeOf(from.whole), mapped(from.steps, [&](ir::Operation step) { return originOf(step); })};
  }

  Lookup &lookup;
  const Constants &constants;
  std::unordered_map<const void *, Moved> moved;
  std::unordered_map<const void *, const void *> copies;
};

} // namespace

bool hoistEpilogues(Workspace &work) {
  if (!work.target.lowering.takesDirectOps)
    return false;
  Hoister hoister(work);
  return work.replaceEach(std::bind_front(&Hoister::visit, std::ref(hoister)));
}

} // namespace torch_layout
