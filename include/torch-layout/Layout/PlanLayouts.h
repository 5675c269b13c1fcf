// Removes the permutes that a function can do without, and puts the rest where they cost least.
#pragma once

#include "torch-layout/Layout/Workspace.h"

namespace torch_layout {

#define REWRITE(name, when, function) bool function(Workspace &work);
#include "torch-layout/Layout/Rewrites.def"

#define REWRITE(name, when, function) Rewrite{name, when, function},
inline constexpr std::array kLayoutRewrites{
#include "torch-layout/Layout/Rewrites.def"
};

void planFunction(Workspace &work, When turn);

/// Throws std::invalid_argument if a layout does not fit, or would break a call inside `scope`.
void checkSignaturesMayChange(ir::Operation scope, const Options &options);

} // namespace torch_layout
