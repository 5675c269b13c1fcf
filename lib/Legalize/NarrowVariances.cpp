// Computes a variance in float32, where the stock decomposition uses float64, as in most layer and group
// norms. It centres its input twice, so that a large offset costs no accuracy. Other float64 arithmetic
// stays. When: The target is TOSA, which has no float64.
#include "torch-layout/Legalize/Legalize.h"
#include "torch-layout/Torch/Casts.h"

namespace torch_layout {

bool narrowVariances(Workspace &work) {
  if (work.target.lowering.hasFloat64)
    return false;
  ir::Type narrow = ir::Type::parse(work.function.context(), "f32");
  std::unordered_set<const void *> exits;
  return work.replaceEach([&](torch::Builder &builder, ir::Operation op) -> ir::Value {
    if (exits.contains(op.key()))
      return op.operand(0).type() == op.result().type() ? op.operand(0) : ir::Value{};
    std::optional<torch::WideVariance> variance = torch::readWideVariance(work.lookup, op);
    if (!variance)
      return {};
    for (ir::Value value : variance->wideValues)
      value.setType(builder.tensorType(torch::shapeOf(value), narrow));
    for (ir::Operation exit : variance->exits)
      exits.insert(exit.key());
    ir::Value input = torch::castTo(builder, op.operand(0), narrow);
    for (ir::Operation centring : variance->centrings)
      torch::centreAgain(builder, centring);
    return input;
  });
}

} // namespace torch_layout
