// What a row takes for granted about its op, for checking against a host that we have not tested.
#pragma once

#include "torch-layout/Torch/OpTable.h"

namespace torch_layout::torch {

/// Types that the op must accept, as text. An empty one stands for any type.
struct Signature {
  /// Further operands may follow.
  std::vector<std::string_view> operands;
  std::vector<std::string_view> results;
};

/// Nothing if no operand or result of the op is read by its position.
std::optional<Signature> signatureOf(const Row &row);

} // namespace torch_layout::torch
