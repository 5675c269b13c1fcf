#include "torch-layout/Layout/Workspace.h"

#include "torch-layout/Layout/Census.h"
#include "torch-layout/Torch/Quantized.h"

namespace torch_layout {

Workspace::Workspace(ir::Operation function, const Options &options, PlannerHooks hooks, Report *report)
    : function(function), lookup(options), target(options.target), blocks(torch::plannedBlocks(function)),
      hooks(hooks), report(report) {
  lookup.movesIntegers =
      !target.lowering.integersStayQuantized || std::ranges::none_of(ops(), torch::isQuantizing);
  if (torch::isFakeQuantized(function))
    lookup.keepWeightsOnTheRight();
}

bool Workspace::run(Rewrites rewrites) {
  bool any = false;
  for (const Rewrite &rewrite : rewrites) {
    if (target.profile.rewritesOff.contains(rewrite.name) || !rewrite.run(*this))
      continue;
    noteChange(graph == nullptr);
    if (report != nullptr)
      report->rewrites.emplace(rewrite.name);
    any = true;
  }
  return any;
}

std::optional<BlockGraph> Workspace::read(ir::Block block, const torch::OpSet &ignored) {
  std::optional<BlockGraph> result = readBlock(lookup, constants(), block, ignored);
  if (result) {
    graph = &*result;
    run(hooks.onGraph);
    graph = nullptr;
  }
  return result;
}

BlockPlan Workspace::plan(BlockGraph block, bool prove, const torch::OpSet &ignored) {
  std::vector<Permutes> permutes(block.graph.tensors.size());
  for (const Move &move : findMoves(lookup, block.body, ignored)) {
    int tensor = block.tensorOf(move.source);
    if (tensor < 0 || !movesData(move.shape, move.permutation))
      continue;
    Order moved = withoutUnitDims(move.shape, move.permutation);
    ++permutes[tensor].all;
    permutes[tensor].innermost += moved.back() != std::ranges::max(moved) ? 1 : 0;
  }
  Plan chosen = planLayouts(block.graph, permutes,
                            {lookup.target().chip.maxPlannedRank, target.profile.mayAddPermutes, prove,
                             target.profile.costs, target.lowering.movesPermutes});
  return {std::move(block), std::move(chosen)};
}

bool Workspace::noteChange(bool changed) {
  if (changed)
    known.reset();
  isPlanned = isPlanned && !changed;
  return changed;
}

Workspace::Replaced Workspace::replaceIn(const std::vector<ir::Block> &where,
                                         const Replacement &replacementOf) {
  Replaced replaced;
  torch::Builder builder(lookup, {function});
  for (ir::Block block : where) {
    for (ir::Operation op = block.front(); op; op = op.next()) {
      if (lookup.isLegal(op) || lookup.ordersOf(op) != nullptr || lookup.fused.contains(op.key()))
        continue;
      builder.moveBefore(op);
      if (ir::Value replacement = replacementOf(builder, op); replacement && replacement != op.result()) {
        for (ir::Use use : op.result().uses())
          replaced.uses.emplace_back(use, op.result());
        op.result().replaceAllUsesWith(replacement);
        replaced.ops.push_back(op);
        if (replacement.definingOp())
          replaced.producers.push_back(replacement.definingOp());
      }
    }
  }
  return replaced;
}

bool Workspace::replaceEach(const Replacement &replacementOf) {
  std::vector<ir::Operation> replaced = replaceIn(blocks, replacementOf).ops;
  lookup.eraseDead(replaced);
  return noteChange(!replaced.empty());
}

int64_t Workspace::costOf(const BlockPlan &plan, const torch::OpSet &ignored) {
  int64_t cost = plan.plan.cost;
  for (auto [kind, bytes] : findCopies(lookup, constants(), plan.block.body, ignored))
    cost = saturatingSum(cost, target.profile.costs.of(kind, bytes));
  return cost;
}

bool Workspace::replaceIfCheaper(const Replacement &replacementOf, bool orEqual) {
  if (!planned)
    return false;
  ir::Block body = planned->block.body;
  auto permutes = planned->plan.traffic.permutes;
  int64_t bound = plannedCost ? *plannedCost : plannedCost.emplace(costOf(*planned, {}));
  auto [replaced, uses, producers] = replaceIn({body}, replacementOf);
  if (!noteChange(!replaced.empty()))
    return false;
  torch::OpSet dead;
  for (ir::Operation op : lookup.findDead(replaced))
    dead.insert(op.key());
  if (std::optional<BlockGraph> block = bound > 0 ? read(body, dead) : std::nullopt) {
    BlockPlan trial = plan(std::move(*block), /*prove=*/false, dead);
    int64_t cost = costOf(trial, dead);
    if ((cost < bound || (orEqual && cost == bound)) && trial.plan.traffic.permutes <= permutes) {
      plannedCost = cost;
      lookup.eraseDead(replaced);
      planned = std::move(trial);
      return true;
    }
  }
  for (auto [use, value] : uses)
    use.set(value);
  lookup.eraseDead(producers);
  noteChange(true);
  return false;
}

} // namespace torch_layout
