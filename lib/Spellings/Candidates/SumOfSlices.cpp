// Rewrites a depthwise convolution or an average pool as a sum of one slice for each tap, and a max pool as
// their maximum. When: It has at most 49 taps.
#include "torch-layout/Spellings/Layer.h"

namespace torch_layout {

namespace {

using namespace torch;

ir::Value sumOf(Builder &builder, const std::vector<ir::Value> &taps, ir::Value weight) {
  int64_t count = std::ssize(taps);
  ir::Value byTap =
      weight ? builder.permute(builder.view(weight, {shapeOf(weight).front(), count}), {1, 0}) : weight;
  ir::Value sum;
  // IREE fuses up to 32 operands, first operands first: with the product in front, none is stranded in a
  // kernel of its own. The middle tap folds to the unpadded input, so it comes last, where it cannot be fused
  // into the matmul before it, which data tiling may then fail to compile.
  for (int64_t step = 1; step <= count; ++step) {
    int64_t row = (step + (count / 2)) % count;
    ir::Value term = taps[row];
    if (weight)
      term = builder.op("aten.mul.Tensor", {term, builder.slice(byTap, 0, row, row + 1)}, term.type());
    sum = sum ? builder.add(term, sum) : term;
  }
  return sum;
}

ir::Value maximumOf(Builder &builder, const std::vector<ir::Value> &taps) {
  // The lowering of `maximum` keeps only a NaN of its second operand. So the NaNs are summed apart, in a term
  // that is otherwise -inf. Each value has one user, or IREE would not fuse the whole into one loop.
  auto larger = [&](ir::Value first, ir::Value second) {
    ir::Value result = builder.op("aten.maximum", {first, second}, first.type());
    result.definingOp().setAttribute(kNeedsNoRepair, ir::Attribute::unit(result.type().context()));
    return result;
  };
  ir::Value largest;
  ir::Value sum;
  for (ir::Value tap : taps) {
    largest = largest ? larger(largest, tap) : tap;
    ir::Value positive = builder.op("aten.relu", {tap}, tap.type());
    sum = sum ? builder.add(sum, positive) : positive;
  }
  return larger(largest, builder.op("aten.rsub.Scalar", {sum, builder.real(-kInfinity), builder.integer(1)},
                                    sum.type()));
}

} // namespace

std::optional<Candidate> sumOfSlices(const Setting &setting, const Layer &layer) {
  if (!layer.isDepthwise() || layer.taps() > setting.profile().maxSlices)
    return std::nullopt;
  bool isMax = layer.kind == Layer::MaxPool;
  int64_t lanes = setting.profile().lanes;
  double terms = elementsIn(layer.resultShape(divideUp(layer.outputs, lanes) * lanes * layer.taps()));
  LayerCost cost = layer.paddingCost(setting.profile());
  cost.compute(Work::Pointwise, isMax ? 2 * terms : terms, elementsIn(layer.resultShape(layer.outputs)));
  return Candidate{
      cost, [isMax, windows = layer.windows](Builder &builder, ir::Value image, ir::Value weight) {
        std::vector<ir::Value> taps =
            windows.taps(builder, windows.padded(builder, image, builder.real(isMax ? -kInfinity : 0)));
        return isMax ? maximumOf(builder, taps) : sumOf(builder, taps, weight);
      }};
}

} // namespace torch_layout
