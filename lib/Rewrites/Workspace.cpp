#include "torch-layout/Rewrites/Workspace.h"

namespace torch_layout {

namespace {

struct Rewrite {
  std::string_view name;
  Stage stage;
  bool (*run)(Workspace &);
};

#define REWRITE(name, stage, function) Rewrite{name, Stage::stage, function},
constexpr std::array kRewrites{
#include "torch-layout/Rewrites/Rewrites.def"
};

} // namespace

bool Workspace::run(Stage stage) {
  bool any = false;
  for (const Rewrite &rewrite : kRewrites) {
    if (rewrite.stage != stage || target.rewritesOff.contains(rewrite.name) || !rewrite.run(*this))
      continue;
    noteChange(stage != Stage::Graph);
    fired.emplace(rewrite.name);
    any = true;
  }
  return any;
}

std::optional<BlockGraph> Workspace::read(ir::Block block, const torch::OpSet &ignored) {
  std::optional<BlockGraph> result = readBlock(lookup, constants(), block, ignored);
  if (result) {
    graph = &*result;
    run(Stage::Graph);
    graph = nullptr;
  }
  return result;
}

std::vector<ir::Operation> Workspace::ops() const {
  std::vector<ir::Operation> all;
  for (ir::Block block : blocks)
    for (ir::Operation op = block.front(); op; op = op.next())
      all.push_back(op);
  return all;
}

bool Workspace::noteChange(bool changed) {
  if (changed)
    known.reset();
  return changed;
}

std::pair<std::vector<ir::Operation>, std::vector<ir::Value>>
Workspace::replaceIn(const std::vector<ir::Block> &where, const Replacement &replacementOf) {
  std::vector<ir::Operation> replaced;
  std::vector<ir::Value> replacements;
  torch::Builder builder(lookup, {function});
  for (ir::Block block : where) {
    for (ir::Operation op = block.front(); op; op = op.next()) {
      if (lookup.isLegal(op) || lookup.fused.contains(op.key()))
        continue;
      builder.moveBefore(op);
      if (ir::Value replacement = replacementOf(builder, op); replacement && replacement != op.result()) {
        op.result().replaceAllUsesWith(replacement);
        replaced.push_back(op);
        replacements.push_back(replacement);
      }
    }
  }
  return {std::move(replaced), std::move(replacements)};
}

bool Workspace::replaceEach(const Replacement &replacementOf) {
  std::vector<ir::Operation> replaced = replaceIn(blocks, replacementOf).first;
  lookup.eraseDead(replaced);
  return noteChange(!replaced.empty());
}

bool Workspace::replaceIfCheaper(const Replacement &replacementOf) {
  if (!planned || planned->plan.traffic.bytes == 0)
    return false;
  Traffic today = planned->plan.traffic;
  ir::Block body = planned->block.body;
  auto [replaced, replacements] = replaceIn({body}, replacementOf);
  if (!noteChange(!replaced.empty()))
    return false;
  if (std::optional<BlockGraph> block = read(body, lookup.findDead(replaced))) {
    BlockPlan trial = planBlock(lookup, std::move(*block), /*prove=*/false);
    if (trial.plan.traffic.bytes < today.bytes && trial.plan.traffic.permutes <= today.permutes) {
      lookup.eraseDead(replaced);
      planned = std::move(trial);
      return true;
    }
  }
  for (size_t index = 0; index < replaced.size(); ++index) {
    replacements[index].replaceAllUsesWith(replaced[index].result());
    replaced[index] = replacements[index].definingOp();
  }
  lookup.eraseDead(replaced);
  noteChange(true);
  return false;
}

} // namespace torch_layout
