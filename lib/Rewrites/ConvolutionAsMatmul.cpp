// The dialect has no convolution that takes channels last, but a matmul does. So a convolution whose windows
// are a view of its input is spelled as one, if the block then moves fewer bytes.
#include "torch-layout/Rewrites/Workspace.h"
#include "torch-layout/Torch/ChannelsLast.h"

namespace torch_layout {

bool convolutionAsMatmul(Workspace &work) {
  return work.replaceIfCheaper([&](torch::Builder &builder, ir::Operation op) -> ir::Value {
    std::optional<torch::Convolution> convolution = torch::Convolution::read(work.lookup, op);
    if (!convolution || convolution->transposed || convolution->groups != 1 || !convolution->isPlainF32() ||
        convolution->multiplications() < work.target.minMatmulMultiplications)
      return {};
    torch::SlidingWindows windows = convolution->windows();
    // Tiling splits each spatial dimension in two.
    if (2 * (windows.kernel.size() + 2) > Order::kCapacity || product(windows.kernel) == 1 ||
        !windows.tile(torch::spatialSizes(convolution->input)))
      return {};
    return torch::convolveByMatmul(builder, *convolution);
  });
}

} // namespace torch_layout
