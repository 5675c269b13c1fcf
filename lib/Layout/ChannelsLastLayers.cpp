// Has the planner take each convolution and pool for an op with [channels last](planner.md#channels-last), as
// the lowering will then write it. The ops between such layers follow. When: This package will lower to
// linalg, the function's layers together have at least 1,048,576 multiplications or steps of a pool, `absorb`
// is "auto", the target does not limit its transposes, and it does not set `matmul_gain` to 0.
#include "torch-layout/Layout/PlanLayouts.h"

#include "torch-layout/Torch/Quantized.h"

#include <cmath>

namespace torch_layout {

namespace {

/// It tells lowering/channels_last.py which functions to change, and is removed there.
constexpr std::string_view kLayersMarker = "torch_layout.channels_last_layers";

/// The multiplications of a convolution, or the steps of a pool.
double workOf(torch::Lookup &lookup, ir::Operation layer) {
  using namespace torch;
  auto count = [](const Shape &shape) { return static_cast<double>(assumedBytes(shape, 1)); };
  auto shape = [&](ir::Value value) {
    return lookup.tensorType(value) != nullptr ? shapeOf(value) : Shape();
  };
  const Row &row = *lookup.rowOf(layer);
  double inputs = count(shape(layer.operand(0)));
  double results = count(shape(layer.result()));
  if (row.kind == Kind::Convolution) {
    Shape filter = shape(layer.operand(1));
    if (!filter.empty())
      filter.front() = 1;
    int flag = row.indexOf(Arg::Transposed);
    bool isTransposed = flag < 0 ? row.has(Arg::OutputPadding) : constantInt(layer.operand(flag)) == 1;
    return (isTransposed ? inputs : results) * count(filter);
  }
  int index = row.indexOf(Arg::Kernel);
  std::optional<Shape> kernel = index < 0 ? std::nullopt : lookup.constantInts(layer.operand(index));
  // The windows of an adaptive pool cover its input once, and one size stands for every dim.
  return kernel ? results * std::pow(count(*kernel), kernel->size() == 1 ? row.spatialRank : 1) : inputs;
}

} // namespace

bool makeLayersChannelsLast(Workspace &work) {
  torch::Lookup &lookup = work.lookup;
  if (!work.target.lowering.movesChannelsLast)
    return false;
  std::vector<ir::Operation> layers = work.ops();
  std::erase_if(layers, [&](ir::Operation op) { return !lookup.isLayer(op); });
  double total = 0;
  for (ir::Operation layer : layers)
    total += workOf(lookup, layer);
  // An earlier plan holds, even if it has made matmuls of the largest layers.
  if (layers.empty() || (total < static_cast<double>(work.target.profile.minChannelsLastWork) &&
                         !work.function.attribute(kLayersMarker)))
    return false;
  lookup.layersTakeChannelsLast = true;
  work.function.setAttribute(kLayersMarker, ir::Attribute::unit(work.function.context()));

  // The permutes around an integer kernel now have to go onto its integers.
  torch::Builder builder(lookup, {work.function});
  std::vector<ir::Operation> retired;
  for (ir::Operation layer : layers)
    if (lookup.fused.contains(layer.key()))
      torch::keepIntegerKernel(lookup, builder, layer, retired);
  lookup.eraseDead(retired);
  return true;
}

} // namespace torch_layout
