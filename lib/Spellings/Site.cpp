#include "torch-layout/Spellings/Site.h"

#include "torch-layout/Torch/Casts.h"
#include "torch-layout/Torch/ChannelsLast.h"
#include "torch-layout/Torch/Convolution.h"
#include "torch-layout/Torch/Floats.h"

namespace torch_layout {

namespace {

using namespace torch;

Shape channelsLastShape(ir::Value tensor) { return channelsLast(rankOf(tensor)).apply(shapeOf(tensor)); }

std::optional<Site> readConvolutionSite(Workspace &work, ir::Operation op) {
  std::optional<Convolution> found = Convolution::readAnySize(work.lookup, op);
  if (!found)
    return std::nullopt;
  Site site{op,
            {found->transposed ? Layer::TransposedConvolution : Layer::Convolution,
             channelsLastShape(found->input), found->windows(), found->groups,
             found->outputsPerGroup() * found->groups, Layer::Literal, found->outputPadding},
            found->weight,
            found->bias};
  if (!isFloatLiteral(work.lookup, site.weight))
    site.layer.weight = work.constants().contains(site.weight) ? Layer::Constant : Layer::Variable;
  site.layer.isDequantized = isDequantized(found->input) || isDequantized(found->weight);
  if (!work.lookup.fused.contains(op.key()))
    return site;
  site.layer.chains = readFusion(work.lookup, op).chains;
  auto isPlainDequantize = [](const QuantizedChain &chain) {
    return chain.isDirect() && chain.dequantizing.size() == 2;
  };
  return site.layer.chains.size() == 2 && !found->transposed &&
                 std::ranges::all_of(site.layer.chains, isPlainDequantize)
             ? std::optional(site)
             : std::nullopt;
}

std::optional<Site> readSite(Workspace &work, ir::Operation op) {
  std::optional<SlidingWindows> pool = readPool(work.lookup, op);
  if (!pool)
    return readConvolutionSite(work, op);
  Shape image = channelsLastShape(op.operand(0));
  return Site{op,
              {work.lookup.is(op, Variant::MaxPool) ? Layer::MaxPool : Layer::SumPool, image, *pool,
               image.back(), image.back()}};
}

} // namespace

std::optional<Site> Site::read(Workspace &work, ir::Operation op) {
  std::optional<Site> site = readSite(work, op);
  if (!site || work.lookup.isLegal(op) || work.lookup.ordersOf(op) != nullptr ||
      work.constants().contains(op.result()) || site->layer.windows.rank() > 3)
    return std::nullopt;
  ir::Type dtype = op.result().type().tensorDtype();
  auto isAlike = [&](ir::Value tensor) { return !tensor || tensor.type().tensorDtype() == dtype; };
  return (isHalf(dtype) || dtype.str() == "f32") &&
                 std::ranges::all_of(std::array{op.operand(0), site->weight, site->bias}, isAlike)
             ? site
             : std::nullopt;
}

std::vector<Site> Site::allIn(Workspace &work) {
  std::vector<Site> sites;
  for (ir::Operation op : work.ops())
    if (std::optional<Site> site = read(work, op))
      sites.push_back(std::move(*site));
  return sites;
}

LayerCost Site::costAsWritten(const Target &target) const {
  LayerCost cost = layer.withFarBytes(target.profile, layer.costAsWritten(target));
  if (isHalf(op.result().type().tensorDtype()))
    cost.work[Work::HalfPrecision] += elementsIn(layer.resultShape(1)) * layer.weights();
  return cost;
}

LayerCost Site::costAround(const Profile &profile) const {
  return isHalf(op.result().type().tensorDtype())
             ? LayerCost().copy(profile, Copy::Cat, elementsIn(layer.image))
             : LayerCost();
}

ir::Value Site::build(Builder &builder, const Candidate &candidate) const {
  bool isInteger = !layer.chains.empty();
  ir::Value image =
      widen(builder, toChannelsLast(builder, isInteger ? integersOf(layer.chains[0]) : op.operand(0)));
  ir::Value filters = isInteger ? integersOf(layer.chains[1]) : weight;
  image = candidate.build(builder, image, filters ? widen(builder, filters) : filters);
  if (bias)
    image = builder.add(image, widen(builder, bias));
  if (layer.kind == Layer::SumPool)
    image = builder.op("aten.div.Scalar", {image, builder.integer(layer.taps())}, image.type());
  return toChannelsFirst(builder, castTo(builder, image, op.result().type().tensorDtype()));
}

} // namespace torch_layout
