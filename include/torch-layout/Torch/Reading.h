// Turns an op and its table row into a Rule.
#pragma once

#include "torch-layout/Torch/Lookup.h"

namespace torch_layout::torch {

/// Where a tensor sits among an op's operands.
struct Slot {
  int operand = 0;
  /// Its place in a list of tensors, or -1.
  int item = -1;

  auto operator<=>(const Slot &) const = default;
};

struct Reading {
  const Row *row = nullptr;
  Rule rule;
  /// One of each for every operand port of the rule.
  std::vector<Slot> slots;
  std::vector<ir::Value> operands;
  std::vector<ir::Value> results;
  /// The loops that the op's axis operand names, in its order.
  std::vector<int> axes;
  /// Whether the row's rule applied. If not, the op stays as it is.
  bool understood = false;
};

/// Falls back to a barrier over the op's tensors: when unsure, the op stays as it is.
Reading readOp(Lookup &lookup, ir::Operation op);

/// The copy that the op is on the target, if it is one other than a permute or a shuffle.
std::optional<Copy> copyOf(Lookup &lookup, ir::Operation op);

/// Nothing if the flag is not constant.
std::optional<bool> isTransposedConvolution(ir::Operation op, const Row &row);

/// Whether every user of the tensor list `list` is an op whose row takes such a list. Its items are
/// then operands of those users, and the list itself is no barrier.
bool isOperandList(Lookup &lookup, ir::Value list);

} // namespace torch_layout::torch
