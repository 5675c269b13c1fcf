#include "torch-layout/Torch/Builder.h"
#include "torch-layout/Torch/Movement.h"
#include "torch-layout/Transforms/Rewrites.h"

#include <map>

namespace torch_layout {

namespace {

class Normaliser {
public:
  Normaliser(torch::Dialect &dialect, const torch::Constants &constants, ir::Operation first)
      : dialect(dialect), constants(constants), builder(dialect, {first}) {}

  /// What should replace the permute `op`; its own result if it is in normal form.
  ir::Value normalForm(ir::Operation op, Order permutation) {
    ir::Value source = op.operand(0);
    bool isWeight = constants.contains(source);
    ir::Operation producer = source.definingOp();
    std::optional<Order> earlier = producer ? torch::readPermutation(dialect, producer) : std::nullopt;
    if (earlier) {
      source = producer.operand(0);
      permutation = earlier->then(permutation);
    }
    if (permutation.isIdentity())
      return source;
    builder.moveBefore(op);
    Shape shape = torch::shapeOf(source);
    const torch::TensorType *type = dialect.tensorType(source);
    if (isWeight && type != nullptr && isStatic(shape) && torch::isFilled(dialect, source))
      return builder.view(source, permutation.apply(shape));
    if (ir::Value rows = isWeight ? selectedRows(source) : ir::Value{})
      return builder.permute(rows, permutation);
    // A weight's permute is for the planner to fold or to keep.
    if (isWeight && !earlier)
      return op.result();

    if (!movesData(shape, permutation) && type != nullptr && !type->quantized &&
        (isStatic(shape) || dialect.options().reshapesDynamicSizes()))
      return builder.matchUnitDims(source, permutation.apply(shape));

    ir::Value &shared = known[{op.block().key(), source.key(), permutation}];
    if (!shared)
      shared = !earlier && op.name() == torch::kPermute ? op.result() : builder.permute(source, permutation);
    return shared;
  }

  /// A view, if `op` is a shuffle that moves nothing; or null.
  ir::Value asView(ir::Operation op) {
    std::optional<torch::Shuffle> shuffle = torch::readShuffle(dialect, op);
    if (!shuffle || !isStatic(shuffle->split) || movesData(shuffle->split, shuffle->permutation) ||
        dialect.tensorType(op.result())->quantized)
      return {};
    builder.moveBefore(op);
    return builder.view(op.operand(0), torch::shapeOf(op.result()));
  }

private:
  /// An embedding as an index_select, across which the planner can fold a permute into the table.
  ir::Value selectedRows(ir::Value constant) {
    ir::Operation op = torch::producerBeforeReshapes(dialect, constant);
    if (!op || op.name() != "torch.aten.embedding" || dialect.options().target != Target::Linalg ||
        dialect.elementsOf(op.operand(0).definingOp()) == nullptr ||
        dialect.tensorType(op.operand(1)) == nullptr)
      return {};
    Shape table = torch::shapeOf(op.operand(0));
    Shape shape = torch::shapeOf(constant);
    int64_t count = product(torch::shapeOf(op.operand(1)));
    if (table.size() != 2 || count == kDynamic || multiply(count, table[1]) != product(shape))
      return {};
    ir::Value rows = builder.op("aten.index_select",
                                {op.operand(0), builder.integer(0), builder.view(op.operand(1), {count})},
                                builder.reshaped(constant, {count, table[1]}));
    return builder.view(rows, shape);
  }

  torch::Dialect &dialect;
  const torch::Constants &constants;
  torch::Builder builder;
  std::map<std::tuple<const void *, const void *, Order>, ir::Value> known;
};

} // namespace

bool normalisePermutes(torch::Dialect &dialect, const torch::Constants &constants, ir::Operation function) {
  std::vector<ir::Operation> replaced;
  Normaliser normaliser(dialect, constants, function);
  for (ir::Block block : torch::plannedBlocks(function)) {
    for (ir::Operation op = block.front(); op; op = op.next()) {
      std::optional<Order> permutation = torch::readPermutation(dialect, op);
      ir::Value replacement = permutation ? normaliser.normalForm(op, *permutation) : normaliser.asView(op);
      if (replacement && replacement != op.result()) {
        op.result().replaceAllUsesWith(replacement);
        replaced.push_back(op);
      }
    }
  }
  bool changed = !replaced.empty();
  dialect.eraseDead(std::move(replaced));
  return changed;
}

} // namespace torch_layout
