#include "torch-layout/Spellings/Layer.h"

#include "torch-layout/Torch/Casts.h"
#include "torch-layout/Torch/ChannelsLast.h"
#include "torch-layout/Torch/Movement.h"

namespace torch_layout {

namespace {

using namespace torch;

std::optional<Layer> readLayer(Workspace &work, ir::Operation op) {
  std::optional<Convolution> found = Convolution::readAnySize(work.lookup, op);
  if (!found || found->spatialRank() > 3 || work.lookup.isLegal(op) || work.lookup.ordersOf(op) != nullptr ||
      work.constants().contains(op.result()))
    return std::nullopt;
  auto isAlike = [&](ir::Value tensor) { return !tensor || tensor.type().tensorDtype() == found->dtype; };
  if (!(isHalf(found->dtype) || found->dtype.str() == "f32") ||
      !std::ranges::all_of(std::array{found->input, found->weight, found->bias}, isAlike))
    return std::nullopt;
  if (found->transposed && isNonFiniteLiteral(work.lookup, found->weight))
    return std::nullopt;
  if (!work.lookup.fused.contains(op.key()))
    return Layer{*found};
  Layer layer{*found, readFusion(work.lookup, op).chains};
  auto isPlainDequantize = [](const QuantizedChain &chain) {
    return chain.isDirect() && chain.dequantizing.size() == 2;
  };
  return layer.chains.size() == 2 && std::ranges::all_of(layer.chains, isPlainDequantize)
             ? std::optional(layer)
             : std::nullopt;
}

ir::Value inFloat32(Builder &builder, ir::Value tensor) {
  return isHalf(tensor.type().tensorDtype()) ? castTo(builder, tensor, builder.namedType("f32")) : tensor;
}

} // namespace

bool replaceLayers(Workspace &work, bool (*applies)(const Target &, const Layer &), LayerBuilder *build) {
  if (work.target.profile.matmulGain == 0)
    return false;
  OpSet chosen;
  for (ir::Operation op : work.ops())
    if (std::optional<Layer> layer = readLayer(work, op); layer && applies(work.target, *layer))
      chosen.insert(op.key());
  // `replaceEach` passes over integer kernels.
  OpSet kernels;
  for (const void *key : chosen)
    if (work.lookup.fused.erase(key) > 0)
      kernels.insert(key);
  return work.replaceEach([&](Builder &builder, ir::Operation op) -> ir::Value {
    std::optional<Convolution> found =
        chosen.contains(op.key()) ? Convolution::readAnySize(work.lookup, op) : std::nullopt;
    if (!found)
      return {};
    Layer layer{*found};
    if (kernels.contains(op.key()))
      layer.chains = readFusion(work.lookup, op).chains;
    auto operand = [&](int index) {
      return layer.chains.empty() ? inFloat32(builder, op.operand(index)) : integersOf(layer.chains[index]);
    };
    ir::Value image = toChannelsLast(builder, operand(0));
    image = build(builder, layer, image, operand(1));
    if (layer.bias)
      image = builder.add(image, inFloat32(builder, layer.bias));
    return toChannelsFirst(builder, castTo(builder, image, layer.dtype));
  });
}

} // namespace torch_layout
