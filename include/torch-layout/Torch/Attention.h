// Grouped-query attention that is still one op.
#pragma once

#include "torch-layout/Torch/Builder.h"

namespace torch_layout::torch {

/// If `op` is an attention whose heads share keys and values, the same result with each group of
/// heads as one head with more queries, so that no key or value is copied. Otherwise null.
ir::Value regroupAttention(Dialect &dialect, Builder &builder, ir::Operation op);

} // namespace torch_layout::torch
