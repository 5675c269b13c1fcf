// Turns a cat, and the view that splits its dim again, into a cat along a new dim, which takes any layout.
// When: The block then copies less. The stock decomposition gives a `stack` that form.
#include "torch-layout/Layout/PlanLayouts.h"

namespace torch_layout {

bool catAsStack(Workspace &work) {
  return work.replaceIfCheaper([&](torch::Builder &builder, ir::Operation view) -> ir::Value {
    ir::Operation cat =
        torch::readReshape(work.lookup, view) ? view.operand(0).definingOp() : ir::Operation{};
    if (!work.lookup.is(cat, torch::Variant::Cat) || !cat.result().onlyUser())
      return {};
    torch::Reading reading = torch::readOp(work.lookup, cat);
    if (!reading.understood)
      return {};
    int dim = reading.axes.front();
    Shape item = torch::shapeOf(reading.operands.front());
    Shape stacked = item;
    stacked.insert(stacked.begin() + dim, std::ssize(reading.operands));
    auto isItem = [&](ir::Value tensor) { return tensor.type() == builder.reshaped(cat.result(), item); };
    if (!isStatic(item) || stacked != torch::shapeOf(view.result()) || stacked[dim] < 2 ||
        !std::ranges::all_of(reading.operands, isItem))
      return {};
    for (ir::Value &tensor : reading.operands)
      tensor = builder.unsqueeze(tensor, dim);
    return builder.cat(reading.operands, dim);
  });
}

} // namespace torch_layout
