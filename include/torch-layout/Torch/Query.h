// Reads the ops that need only the shape or the dtype of a tensor.
#pragma once

#include "torch-layout/Torch/Lookup.h"

namespace torch_layout::torch {

struct Query {
  enum class Asks : uint8_t {
    Size,    ///< The product of `dims`.
    Dtype,   ///< Nothing that a layout changes.
    Symbols, ///< It binds the shape to symbolic expressions.
  };
  Asks asks = Asks::Dtype;
  std::vector<int> dims;
  int operand = 0;
};
std::optional<Query> readQuery(Lookup &lookup, ir::Operation op);
/// Whether this use reads none of the tensor's elements.
bool isQuery(Lookup &lookup, ir::Use use);

} // namespace torch_layout::torch
