// Turns an `embedding` into an `index_select`, so that the planner can fold a permute into its table. When:
// On linalg, constant rows are looked up and then permuted, as with a table of position biases.
#include "torch-layout/Layout/PlanLayouts.h"

namespace torch_layout {

bool embeddingAsIndexSelect(Workspace &work) {
  torch::Lookup &lookup = work.lookup;
  return work.replaceEach([&](torch::Builder &builder, ir::Operation op) -> ir::Value {
    std::optional<Order> permutation = torch::readPermutation(lookup, op);
    ir::Operation embedding =
        permutation ? torch::producerBeforeReshapes(lookup, op.operand(0)) : ir::Operation{};
    if (!permutation || !lookup.is(embedding, torch::Variant::Embedding) ||
        !work.constants().contains(op.operand(0)))
      return {};
    ir::Value table = embedding.operand(0);
    ir::Value indices = embedding.operand(1);
    Shape shape = torch::shapeOf(op.operand(0));
    int64_t count = product(torch::shapeOf(indices));
    if (lookup.elementsOf(table.definingOp()) == nullptr || lookup.tensorType(indices) == nullptr ||
        count == kDynamic || torch::shapeOf(table).size() != 2 ||
        multiply(count, torch::shapeOf(table)[1]) != product(shape) ||
        table.type().tensorDtype() != op.result().type().tensorDtype())
      return {};
    ir::Value rows = builder.indexSelect(table, 0, builder.view(indices, {count}));
    return builder.permute(builder.view(rows, shape), *permutation);
  });
}

} // namespace torch_layout
