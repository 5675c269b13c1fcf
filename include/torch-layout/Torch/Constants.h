// Tells weights from activations.
#pragma once

#include "torch-layout/Torch/Lookup.h"

#include <unordered_set>

namespace torch_layout::torch {

/// The values of a function that are known at compile time.
class Constants {
public:
  Constants(Lookup &lookup, ir::Operation function);
  bool contains(ir::Value value) const { return values.contains(value.key()); }

private:
  std::unordered_set<const void *> values;
};

} // namespace torch_layout::torch
