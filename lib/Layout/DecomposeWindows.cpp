// Decomposes edge pads, nearest resizes, windows and diagonals into slices and cats, or an index, in any
// layout. When: Their sizes are static, the block then copies less, and the model does not go back to
// PyTorch.
#include "torch-layout/Layout/PlanLayouts.h"
#include "torch-layout/Torch/Indexing.h"

namespace torch_layout {

bool decomposeWindows(Workspace &work) {
  return work.replaceIfCheaper([&](torch::Builder &builder, ir::Operation op) -> ir::Value {
    const torch::Row *row = work.lookup.rowOf(op);
    if (row == nullptr || row->kind == torch::Kind::Index || row->variant == torch::Variant::IndexSelect)
      return {};
    std::optional<IndexMap> map = torch::readIndexMap(work.lookup, op);
    std::optional<Picking> picking = map ? planPicking(*map, work.target.profile.costs) : std::nullopt;
    if (!map || !picking)
      return {};
    Shape shape = torch::shapeOf(op.result());
    bool isGather = picking->cost > work.target.profile.costs.of(Copy::Gather, product(shape));
    return isGather ? torch::buildIndex(builder, op.operand(0), *map)
                    : torch::buildPicking(builder, op.operand(0), *picking, shape);
  });
}

} // namespace torch_layout
