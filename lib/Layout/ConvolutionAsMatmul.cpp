// Spells a convolution whose windows tile its input, such as a patch embedding, as a channels-last matmul.
// When: On linalg, it is static float32 without groups, has a kernel above 1 and at least 65,536
// multiplications, the block then copies less, and `absorb` is not "none".
#include "torch-layout/Layout/PlanLayouts.h"
#include "torch-layout/Torch/ChannelsLast.h"

namespace torch_layout {

bool convolutionAsMatmul(Workspace &work) {
  auto asMatmul = [&](torch::Builder &builder, ir::Operation op) {
    std::optional<torch::Convolution> convolution = torch::Convolution::readLayer(work.lookup, op);
    return convolution && convolution->groups == 1 && convolution->tilesItsInput() &&
                   product(convolution->windows().kernel) > 1 &&
                   convolution->multiplications() >= work.target.profile.minMatmulMultiplications
               ? torch::convolveByMatmul(builder, *convolution)
               : ir::Value{};
  };
  return torch::markIfSpelled(work.function, work.replaceIfCheaper(asMatmul));
}

} // namespace torch_layout
