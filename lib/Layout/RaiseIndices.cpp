// Turns a gather into the views, slices, flips, cats and permute that pick the same elements. When: Its
// positions are constant, as in imported pads, resizes and windows, and those ops cost no more.
#include "torch-layout/Layout/PlanLayouts.h"
#include "torch-layout/Torch/Indexing.h"

namespace torch_layout {

namespace {

ir::Value raised(Workspace &work, torch::Builder &builder, ir::Operation op) {
  const torch::Row *row = work.lookup.rowOf(op);
  // A resize that the target has a kernel for, and a pad, are no gathers to begin with.
  if (row == nullptr || row->copy != Copy::Gather || row->kind == torch::Kind::Window)
    return {};
  if (row->variant == torch::Variant::IndexSelect && work.constants().contains(op.result()))
    return {};
  std::optional<IndexMap> map = torch::readIndexMap(work.lookup, op);
  std::optional<Picking> picking = map ? planPicking(*map, work.target.profile.costs) : std::nullopt;
  Shape shape = torch::shapeOf(op.result());
  if (!picking || picking->cost > work.target.profile.costs.of(Copy::Gather, product(shape)))
    return {};
  bool gathers = std::ranges::any_of(picking->picks, [](const Picks &picks) { return picks.slices.empty(); });
  // Several slices with a step are no better than the one gather.
  int64_t strided = 0;
  for (const Picks &picks : picking->picks)
    strided += std::ranges::count_if(picks.slices, [](const Progression &slice) {
      return slice.count > 1 && slice.step != 0 && slice.step != 1;
    });
  if ((gathers || (strided > 1 && !work.target.lowering.gathersStridedSlices)) &&
      row->variant == torch::Variant::IndexSelect)
    return {};
  return torch::buildPicking(builder, op.operand(0), *picking, shape);
}

} // namespace

bool raiseIndices(Workspace &work) {
  bool padded = work.replaceEach(std::bind_front(torch::padFirst, std::ref(work.lookup)));
  return work.replaceEach(std::bind_front(raised, std::ref(work))) || padded;
}

} // namespace torch_layout
