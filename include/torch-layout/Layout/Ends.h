// The ends of a function, which are its arguments and results, in other layouts than they came in.
#pragma once

#include "torch-layout/Layout/Workspace.h"

namespace torch_layout {

/// An order for each of some positions.
using Orders = std::map<int, Order>;

/// Permutes at its ends let the body stay as it is.
void changeSignature(Workspace &work, const Orders &inputs, const Orders &outputs);
/// Takes that back, in a function of one block, before anything else has changed.
void restoreSignature(Workspace &work, const Orders &inputs, const Orders &outputs);

/// Plans with those ends free, and overwrites their layouts. Dimensions of size 1 stay where they are.
/// With `pinsMatmuls`, they take the orders that matmuls read as they are written.
void chooseLayouts(Workspace &work, Orders &inputs, Orders &outputs, bool pinsMatmuls = false);

} // namespace torch_layout
