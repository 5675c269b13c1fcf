// Builds an op again in another layout.
#pragma once

#include "torch-layout/Core/Form.h"
#include "torch-layout/Torch/Builder.h"
#include "torch-layout/Torch/Reading.h"

namespace torch_layout::torch {

struct Rebuild {
  ir::Operation op;
  const Reading &reading;
  const Form &form;
  /// The tensors for the reading's slots, already in `form`.
  std::vector<ir::Value> operands;
  std::vector<Shape> resultShapes;
};

/// Returns the new results. The old op is left as it is.
std::vector<ir::Value> rebuild(Builder &builder, const Rebuild &request);

ir::Value rebuildIndex(Builder &builder, const Rebuild &request);
/// Builds each group of heads that share their keys as one head with more queries.
ir::Value rebuildAttention(Builder &builder, const Rebuild &request);

/// A prelu as pointwise ops, with `weight` along dimension 1. The stock decomposition puts it along
/// the last one, so only at rank 2 may a prelu be left to it.
ir::Value decomposePrelu(Builder &builder, ir::Value input, ir::Value weight);
/// A batch norm or a prelu as pointwise ops. Null for any other op, and for a batch norm that has no running
/// statistics or is not of 32-bit floats.
ir::Value decomposeChannelOp(Lookup &lookup, Builder &builder, ir::Operation op);

/// Puts `values` into the slots of `op`. A list of tensors is replaced, as others may share it.
void setOperands(Builder &builder, ir::Operation op, const std::vector<Slot> &slots,
                 const std::vector<ir::Value> &values);

} // namespace torch_layout::torch
