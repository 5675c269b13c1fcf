// Other ways to compute one layer, which the target's profile says are faster.
#pragma once

#include "torch-layout/Layout/Workspace.h"

namespace torch_layout {

#define REWRITE(name, when, function) bool function(Workspace &work);
#include "torch-layout/Spellings/Rewrites.def"

#define REWRITE(name, when, function) Rewrite{name, when, function},
inline constexpr std::array kSpellingRewrites{
#include "torch-layout/Spellings/Rewrites.def"
};

inline void chooseSpellings(Workspace &work, When turn) { work.run(kSpellingRewrites, turn); }

} // namespace torch_layout
