// The plugin's passes. Each runs on a function, or on any op that holds functions.
#pragma once

#include "torch-layout/MLIR/Pass.h"
#include "torch-layout/Torch/Options.h"
#include "torch-layout/Transforms/Report.h"

namespace torch_layout {

/// Returns false, with a located error for each invalid shuffle, before it changes anything.
bool decomposeChannelShuffles(ir::Operation scope);

/// Decomposes the prelus that the stock pattern would get wrong.
void decomposePrelus(ir::Operation scope);

/// Throws std::invalid_argument if `foldPermutes` would refuse `scope` with these options.
void checkOptionsApply(ir::Operation scope, const Options &options);

/// Fills `report` if there is one. If it throws, `scope` is as it was.
void foldPermutes(ir::Operation scope, const Options &options, Report *report = nullptr);

/// The permutes of activations in `scope`.
Totals measure(ir::Operation scope);

void addDecomposeChannelShufflePass(MlirPassManager manager, const std::vector<std::string> &anchors);
void addFoldPermutesPass(MlirPassManager manager, const std::vector<std::string> &anchors,
                         const Options &options);

} // namespace torch_layout
