// The ends of a function, which are its arguments and results, in other layouts than they came in.
#pragma once

#include "torch-layout/Layout/Workspace.h"

namespace torch_layout {

/// Permutes at its ends let the body stay as it is. Layouts that are open are passed over.
void changeSignature(Workspace &work, const IoLayouts &inputs, const IoLayouts &outputs);
/// Takes that back, in a function of one block, before anything else has changed.
void restoreSignature(Workspace &work, const IoLayouts &inputs, const IoLayouts &outputs);

/// Plans with those ends free, and overwrites their layouts. Dimensions of size 1 stay where they are.
/// With `pinsMatmuls`, they take the orders that matmuls read as they are written.
void chooseLayouts(Workspace &work, IoLayouts &inputs, IoLayouts &outputs, bool pinsMatmuls = false);

} // namespace torch_layout
