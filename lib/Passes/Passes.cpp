#include "torch-layout/Passes/Passes.h"

#include "torch-layout/Layout/PlanLayouts.h"
#include "torch-layout/Legalize/Legalize.h"
#include "torch-layout/MLIR/Checkpoint.h"
#include "torch-layout/Torch/Globals.h"

#include <deque>
#include <memory>
#include <mutex>

namespace torch_layout {

namespace {

constexpr ir::PassInfo kDecompose{"DecomposeChannelShuffle", "torch-decompose-channel-shuffle"};

using Workspaces = std::deque<Workspace>;

Workspaces start(ir::Operation scope, const Options &options, Report *report) {
  checkOptionsApply(scope, options);
  Workspaces all;
  for (ir::Operation function : torch::functionsIn(scope))
    all.emplace_back(function, options, plannerHooks(), report);
  return all;
}

void take(Workspaces &all, const Step &step) {
  for (Workspace &work : all) {
    if (work.lookup.options().foldsPermutes)
      step.run(work, step.rewrites);
    else
      work.provenMinimal = false;
  }
}

void finish(ir::Operation scope) {
  if (!ir::HostScope::host().isTested && !scope.verify())
    throw std::runtime_error("this host refuses an op that the layout optimiser built");
  torch::eraseUnusedGlobals(scope);
}

/// What the passes of one pipeline share. They may run on several ops at once, each on a thread.
struct Shared {
  Options options;
  std::mutex mutex;
  std::map<const void *, Workspaces> byScope;
};

std::vector<Pass> passesFor(std::span<const Step> steps, const Options &options) {
  auto shared = std::make_shared<Shared>(options);
  std::vector<Pass> passes;
  for (const Step &step : steps) {
    bool isFirst = &step == &steps.front();
    bool isLast = &step == &steps.back();
    passes.emplace_back(step.pass, [=](ir::Operation scope) {
      ir::Checkpoint checkpoint(torch::functionsIn(scope));
      auto earlier = (std::scoped_lock(shared->mutex), shared->byScope.extract(scope.key()));
      Workspaces all =
          isFirst || !earlier ? start(scope, shared->options, nullptr) : std::move(earlier.mapped());
      take(all, step);
      if (isLast) {
        finish(scope);
        return;
      }
      std::scoped_lock lock(shared->mutex);
      shared->byScope.emplace(scope.key(), std::move(all));
    });
  }
  return passes;
}

} // namespace

std::vector<Pass> passesNamed(std::string_view name, const Options &options) {
  if (name == kDecompose.argument)
    return {{&kDecompose, [=](ir::Operation scope) { Workspace(scope, options).run(decompositions()); }}};
  for (const Step &step : passesAlone())
    if (name == step.pass->argument)
      return passesFor({&step, 1}, options);
  if (name != "torch-fold-permutes")
    throw std::invalid_argument("unknown pass '" + std::string(name) + "'");
  return passesFor(pipeline(), options);
}

void checkOptionsApply(ir::Operation scope, const Options &options) {
  checkSignaturesMayChange(scope, options);
  if (options.int32Inputs)
    checkInputsMayNarrow(scope);
}

Report foldPermutes(ir::Operation scope, const Options &options) {
  Report report;
  ir::Checkpoint checkpoint(torch::functionsIn(scope));
  Workspaces all = start(scope, options, &report);
  std::vector<Step> steps = pipeline();
  // The count starts from the first form that the target can lower.
  take(all, steps.front());
  for (Workspace &work : all)
    for (ir::Block block : work.blocks)
      measureBlock(work, block, report);
  for (const Step &step : std::span(steps).subspan(1))
    take(all, step);
  for (Workspace &work : all) {
    report.provenMinimal = report.provenMinimal && work.provenMinimal;
    for (ir::Block block : options.explains ? work.blocks : std::vector<ir::Block>())
      explainBlock(work, block, report);
  }
  finish(scope);
  return report;
}

} // namespace torch_layout
