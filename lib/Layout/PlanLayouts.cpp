// Each round normalises permutes, reads each block into a graph, plans a layout for every op and applies the
// plan where it is strictly cheaper. Rounds repeat until one changes nothing.
#include "torch-layout/Layout/PlanLayouts.h"

#include "torch-layout/Layout/Census.h"
#include "torch-layout/Torch/LoweredRank.h"

#include <iostream>
#include <ranges>

namespace torch_layout {

namespace {

/// Each round lowers the cost, and real programs take two or three. This only bounds the time.
constexpr int kMaxRounds = 64;

/// Reading a block takes far longer than seeing that it has no copy.
bool mayGain(Workspace &work, ir::Block body) {
  using enum torch::Kind;
  for (ir::Operation op = body.front(); op; op = op.next()) {
    const torch::Row *row = work.lookup.rowOf(op);
    if (work.lookup.hasLoweredOrders(op) || torch::copyOf(work.lookup, op) ||
        (row != nullptr && (row->kind == Permute || row->kind == Shuffle || row->kind == Attention)))
      return true;
  }
  return false;
}

bool needsIntegerProfile(Workspace &work) {
  for (ir::Block block : work.blocks)
    for (const Move &move : activationMoves(work.lookup, work.constants(), block))
      if (torch::isInteger(move.source.type().tensorDtype()))
        return true;
  return !work.lookup.fused.empty();
}

void print(const Workspace &work, const BlockPlan &planned, int round) {
  auto names = mapped(range(0, static_cast<int>(planned.block.nodes.size())),
                      std::bind_front(&BlockGraph::nameOf, &planned.block));
  // In one piece, since functions may be planned in parallel.
  std::cerr << "plan for @" + torch::nameOf(work.function) + ", round " + std::to_string(round + 1) + "\n" +
                   printPlan(planned.block.graph, planned.plan, names);
}

bool planAndApply(Workspace &work, ir::Block body, int round) {
  std::optional<BlockGraph> block = work.read(body);
  if (!block)
    return work.provenMinimal = false;
  bool reports = work.report != nullptr && work.lookup.options().explains;
  BlockPlan &planned = work.planned.emplace(work.plan(std::move(*block), /*prove=*/reports));
  work.provenMinimal = work.provenMinimal && planned.plan.provenMinimal;
  bool changed = work.run(work.hooks.onPlan);
  if (work.lookup.options().printPlan)
    print(work, planned, round);
  changed = applyPlan(work.lookup, planned.block, planned.plan, reports ? &work.log : nullptr) || changed;
  work.planned.reset();
  work.plannedCost.reset();
  return work.noteChange(changed);
}

bool runRound(Workspace &work, int round) {
  work.provenMinimal = true;
  work.run(work.hooks.normalisations);
  bool changed = work.run(work.hooks.eachRound);
  // An inner block goes first, since it may stop using a value of the block around it.
  for (ir::Block block : std::views::reverse(work.blocks))
    changed = (mayGain(work, block) && planAndApply(work, block, round)) || changed;
  return changed;
}

void prepare(Workspace &work, Rewrites rewrites) {
  if (work.target.lowering.hasIntegerProfile && !needsIntegerProfile(work))
    work.lookup.movesIntegers = false;
  work.run(rewrites);
}

void runRounds(Workspace &work) {
  if (work.isPlanned)
    return;
  int round = 0;
  while (round < kMaxRounds && runRound(work, round))
    ++round;
  work.provenMinimal = work.provenMinimal && round < kMaxRounds;
  work.isPlanned = true;
}

} // namespace

void planInAnyRank(Workspace &work, Rewrites rewrites) {
  prepare(work, rewrites);
  runRounds(work);
}

void planUnlessWithinRank(Workspace &work, Rewrites rewrites) {
  prepare(work, rewrites);
  if (work.target.chip.maxRank)
    work.isPlanned = !torch::firstAboveRank(work.lookup, work.constants(), work.function);
  runRounds(work);
}

void planWithinRank(Workspace &work, Rewrites rewrites) {
  prepare(work, rewrites);
  if (std::optional<int> maxRank = work.target.chip.maxRank) {
    work.lookup.limitPlannedRank(*maxRank);
    work.isPlanned = false;
  }
  runRounds(work);
}

} // namespace torch_layout
