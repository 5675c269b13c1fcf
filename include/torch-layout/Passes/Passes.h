// The plugin's two passes. Each runs on a function, or on any op that holds functions.
#pragma once

#include "torch-layout/Layout/Report.h"
#include "torch-layout/MLIR/Pass.h"
#include "torch-layout/Target/Target.h"

namespace torch_layout {

/// Throws std::invalid_argument if `foldPermutes` would refuse `scope` with these options.
void checkOptionsApply(ir::Operation scope, const Options &options);

/// Fills `report` if there is one. If it throws, `scope` is as it was.
void foldPermutes(ir::Operation scope, const Options &options, Report *report = nullptr);

void addDecomposePass(MlirPassManager manager, const std::vector<std::string> &anchors,
                      const Options &options);
void addFoldPermutesPass(MlirPassManager manager, const std::vector<std::string> &anchors,
                         const Options &options);

} // namespace torch_layout
