// What a function carries from call to call: its last arguments, whose next values are its last results.
#pragma once

#include "torch-layout/Torch/Lookup.h"

namespace torch_layout::torch {

struct State {
  std::string name;
  int argument = 0, result = 0;
  /// The model's dimensions, as they are stored.
  Order order;
  /// The first value has the stored order too.
  ir::Attribute firstValue;
};

/// Its arguments, or those that `resultsOf` gives, without its state.
std::vector<ir::Value> withoutState(ir::Operation function, std::vector<ir::Value> values);

/// Empty unless all are static and can be read, and the function is public and has one block.
std::vector<State> readStates(Lookup &lookup, ir::Operation function);
void writeStates(ir::Operation function, const std::vector<State> &states);
/// Brings `state` up to date with its argument, which has been permuted.
void reorder(Lookup &lookup, ir::Operation function, State &state, const Order &permutation);

} // namespace torch_layout::torch
