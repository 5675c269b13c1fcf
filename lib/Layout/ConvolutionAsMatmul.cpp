// The dialect has no convolution that takes channels last, but a matmul does. So a convolution whose windows
// are a view of its input is spelled as one, if the block then moves fewer bytes.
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
