// Batch norm and prelu want their channels in dimension 1. As pointwise ops they take them split, and
// anywhere.
#pragma once

#include "torch-layout/Torch/Builder.h"

namespace torch_layout::torch {

/// Null for any other op, and for a batch norm that has no running statistics or is not of 32-bit floats.
ir::Value decomposeChannelOp(Lookup &lookup, Builder &builder, ir::Operation op);

} // namespace torch_layout::torch
