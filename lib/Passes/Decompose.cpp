// Spells out the ops that the stock decompositions get wrong, or give in a form that does not lower.
#include "torch-layout/Passes/Passes.h"
#include "torch-layout/Rewrites/Workspace.h"

namespace torch_layout {

void addDecomposePass(MlirPassManager manager, const std::vector<std::string> &anchors,
                      const Options &options) {
  static constexpr ir::PassInfo kInfo{"DecomposeChannelShuffle", "torch-decompose-channel-shuffle",
                                      "Decompose aten.channel_shuffle into split_dim, permute and collapse"};
  ir::addPass(manager, anchors, kInfo,
              [options](ir::Operation scope) { Workspace(scope, options).run(Stage::Decompose); });
}

} // namespace torch_layout
