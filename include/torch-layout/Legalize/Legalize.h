// Spells otherwise what a lowering or a chip refuses or gets wrong, or refuses it by name.
#pragma once

#include "torch-layout/Layout/Workspace.h"

namespace torch_layout {

#define REWRITE(name, when, function) bool function(Workspace &work);
#include "torch-layout/Legalize/Rewrites.def"

#define REWRITE(name, when, function) Rewrite{name, when, function},
inline constexpr std::array kLegalizeRewrites{
#include "torch-layout/Legalize/Rewrites.def"
};

/// In its last turn it throws an ir::Refusal if the function still breaks a limit of the chip.
void legalizeForTarget(Workspace &work, When turn);

/// Throws std::invalid_argument if `int32-inputs` would break a call inside `scope`.
void checkInputsMayNarrow(ir::Operation scope);
/// What `keep-integer-kernels` does for one op. The ops that may now be unused are added to `retired`.
void keepIntegerKernel(torch::Lookup &lookup, torch::Builder &builder, ir::Operation op,
                       std::vector<ir::Operation> &retired);

} // namespace torch_layout
