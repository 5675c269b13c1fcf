// Gives permutes one form, composes chains, shares equal ones, and makes views of those that move
// nothing. When: A round of planning starts.
#include "torch-layout/Layout/PlanLayouts.h"

#include <map>

namespace torch_layout {

namespace {

using SharedPermutes = std::map<std::tuple<const void *, const void *, Order>, ir::Value>;

ir::Value normalPermute(Workspace &work, torch::Builder &builder, ir::Operation op, Order permutation,
                        const torch::Constants &constants, SharedPermutes &known) {
  ir::Value source = op.operand(0);
  bool isWeight = constants.contains(source);
  ir::Operation producer = source.definingOp();
  std::optional<Order> earlier = torch::readPermutation(work.lookup, producer);
  if (earlier) {
    source = producer.operand(0);
    permutation = earlier->then(permutation);
  }
  if (permutation.isIdentity())
    return source;
  Shape shape = torch::shapeOf(source);
  const torch::TensorType *type = work.lookup.tensorType(source);
  if (isWeight && type != nullptr && isStatic(shape) &&
      work.lookup.is(torch::producerBeforeReshapes(work.lookup, source), torch::Variant::Fill))
    return builder.view(source, permutation.apply(shape));
  // A weight's permute is for the planner to fold or to keep.
  if (isWeight && !earlier)
    return {};

  if (!movesData(shape, permutation) && type != nullptr && !type->quantized &&
      (isStatic(shape) || work.target.lowering.reshapesDynamicSizes))
    return builder.matchUnitDims(source, permutation.apply(shape));

  ir::Value &shared = known[{op.block().key(), source.key(), permutation}];
  if (!shared)
    shared =
        !earlier && op.name() == "torch.aten.permute" ? op.result() : builder.permute(source, permutation);
  return shared;
}

} // namespace

bool normalisePermutes(Workspace &work) {
  SharedPermutes known;
  const torch::Constants &constants = work.constants();
  return work.replaceEach([&](torch::Builder &builder, ir::Operation op) -> ir::Value {
    if (std::optional<Order> permutation = torch::readPermutation(work.lookup, op))
      return normalPermute(work, builder, op, *permutation, constants, known);
    std::optional<torch::Shuffle> shuffle = torch::readShuffle(work.lookup, op);
    if (!shuffle || !isStatic(shuffle->split) || movesData(shuffle->split, shuffle->permutation) ||
        work.lookup.tensorType(op.result())->quantized)
      return {};
    return builder.view(op.operand(0), torch::shapeOf(op.result()));
  });
}

} // namespace torch_layout
