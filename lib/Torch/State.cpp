#include "torch-layout/Torch/State.h"

namespace torch_layout::torch {

namespace {

/// python/torch_mlir_layout/mlir/state.py reads it too.
constexpr std::string_view kState = "torch_layout.state";

std::optional<Order> readOrder(ir::Attribute dims, int rank) {
  if (!dims)
    return Order::identity(rank);
  auto axes = mapped(range(0, static_cast<int>(dims.arraySize())),
                     [&](int index) { return dims.item(index).asInteger().value_or(rank); });
  return std::ssize(axes) == rank ? Order::fromAxes(axes) : std::nullopt;
}

} // namespace

std::vector<ir::Value> withoutState(ir::Operation function, std::vector<ir::Value> values) {
  values.resize(values.size() - std::min(function.attribute(kState).arraySize(), values.size()));
  return values;
}

std::vector<State> readStates(Lookup &lookup, ir::Operation function) {
  ir::Attribute entries = function.attribute(kState);
  size_t count = entries.arraySize();
  if (count == 0 || !isPublic(function) || function.blocks().size() > 1)
    return {};
  std::vector<ir::Value> arguments = function.blocks().front().arguments();
  std::vector<ir::Value> results = resultsOf(function);
  if (count > std::min(arguments.size(), results.size()))
    return {};
  std::vector<State> states;
  for (size_t index = 0; index < count; ++index) {
    ir::Attribute entry = entries.item(index);
    State state{.argument = static_cast<int>(arguments.size() - count + index),
                .result = static_cast<int>(results.size() - count + index),
                .firstValue = entry.field("value")};
    ir::Value argument = arguments[state.argument];
    std::optional<Order> order =
        lookup.isStaticTensor(argument) ? readOrder(entry.field("order"), rankOf(argument)) : std::nullopt;
    if (!order || !entry.field("name") || !state.firstValue ||
        argument.type() != results[state.result].type() || !ir::Elements::read(state.firstValue) ||
        state.firstValue.elementsType() !=
            ir::Type::builtinTensor(shapeOf(argument), argument.type().tensorDtype()))
      return {};
    state.name = entry.field("name").asString();
    state.order = *order;
    states.push_back(std::move(state));
  }
  return states;
}

void writeStates(ir::Operation function, const std::vector<State> &states) {
  ir::Context context = function.context();
  auto entryOf = [&](const State &state) {
    auto dims = mapped(state.order, [&](int dim) { return ir::Attribute::integer(context, dim); });
    return ir::Attribute::dictionary(context, {{"name", ir::Attribute::string(context, state.name)},
                                               {"order", ir::Attribute::array(context, dims)},
                                               {"value", state.firstValue}});
  };
  function.setAttribute(kState, ir::Attribute::array(context, mapped(states, entryOf)));
}

void reorder(Lookup &lookup, ir::Operation function, State &state, const Order &permutation) {
  Shape shape = shapeOf(function.blocks().front().arguments()[state.argument]);
  if (std::optional<ir::Elements> elements = ir::Elements::read(state.firstValue)) {
    auto permute = [&](const char *source, char *target) {
      permuteElements(source, target, permutation.inverse().apply(shape), permutation,
                      elements->elementBytes());
    };
    state.firstValue = elements->rearranged(shape, permute, lookup.newResourceName(function));
  }
  state.order = state.order.then(permutation);
}

} // namespace torch_layout::torch
