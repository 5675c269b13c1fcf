// Rewrites a convolution whose windows tile its input, such as a patch embedding, as a channels-last matmul.
// When: On linalg, it is static float32 without groups, has a kernel above 1 and at least 65,536
// multiplications, `absorb` is not "none", and the block then copies less. Where layers take their
// channels last it may copy as much, since the image is transposed either way.
#include "torch-layout/Layout/PlanLayouts.h"
#include "torch-layout/Torch/ChannelsLast.h"
#include "torch-layout/Torch/Convolution.h"
#include "torch-layout/Torch/Quantized.h"

namespace torch_layout {

bool convolutionAsMatmul(Workspace &work) {
  using namespace torch;
  auto asMatmul = [&](Builder &builder, ir::Operation op) -> ir::Value {
    std::optional<Convolution> layer = Convolution::read(work.lookup, op);
    auto isPlain = [&](ir::Value tensor) { return !tensor || isPlainF32(work.lookup, tensor); };
    if (!layer || layer->transposed || layer->groups > 1 || layer->spatialRank() > 3 ||
        !std::ranges::all_of(std::array{layer->input, layer->weight, layer->bias, op.result()}, isPlain))
      return {};
    SlidingWindows windows = layer->windows();
    int64_t taps = product(windows.kernel);
    if (taps == 1 || !windows.tile(spatialSizes(layer->input)) ||
        multiply(product(layer->resultShape()), taps * layer->inputsPerGroup()) <
            work.target.profile.minMatmulMultiplications)
      return {};
    ir::Value tiles = windows.tiles(builder, toChannelsLast(builder, layer->input));
    ir::Value filters = builder.merge(toChannelsLast(builder, layer->weight), 1, windows.rank() + 1);
    ir::Value image = multiplyByRows(builder, tiles, filters);
    return toChannelsFirst(builder, layer->bias ? builder.add(image, layer->bias) : image);
  };
  return work.replaceIfCheaper(asMatmul, /*orEqual=*/work.lookup.layersTakeChannelsLast);
}

} // namespace torch_layout
