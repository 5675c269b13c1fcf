#include "torch-layout/Torch/Constants.h"

#include <utility>

namespace torch_layout::torch {

namespace {

/// IREE keeps weights outside the function, where a pass on it can neither read nor rewrite them.
class OutsideWeights {
public:
  explicit OutsideWeights(ir::Operation function) : module(function.parent()) {}

  bool areReadBy(ir::Operation op) {
    ir::Operation source =
        op.name() == "torch_c.from_builtin_tensor" ? op.operand(0).definingOp() : ir::Operation{};
    if (source && source.name() == "util.global.load")
      return immutableGlobals().contains(source.attribute("global").asString());
    return source && (source.name() == "arith.constant" || source.name() == "flow.tensor.constant");
  }

private:
  const std::unordered_set<std::string_view> &immutableGlobals() {
    for (ir::Block block : module ? std::exchange(module, {}).blocks() : std::vector<ir::Block>())
      for (ir::Operation op = block.front(); op; op = op.next())
        if (op.name() == "util.global" && !op.attribute("is_mutable"))
          globals.insert(op.attribute("sym_name").asString());
    return globals;
  }

  /// Null once its globals have been listed.
  ir::Operation module;
  std::unordered_set<std::string_view> globals;
};

} // namespace

Constants::Constants(Lookup &lookup, ir::Operation function) {
  OutsideWeights outside(function);
  for (ir::Operation op : function.descendants()) {
    if (op.resultCount() == 0)
      continue;
    if (outside.areReadBy(op))
      values.insert(op.result().key());
    // An aten op without a row is still a function of its operands, unless it works in place.
    bool computes =
        lookup.isPure(op) ||
        (lookup.rowOf(op) == nullptr && op.result().type().isValueTensor() &&
         (op.name().starts_with("torch.aten.") || op.name().starts_with("torch.prim")) && !op.hasRegions());
    for (int index = 0; computes && index < op.operandCount(); ++index)
      computes = contains(op.operand(index));
    for (int index = 0; computes && index < op.resultCount(); ++index)
      values.insert(op.result(index).key());
  }
}

} // namespace torch_layout::torch
