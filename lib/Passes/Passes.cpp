#include "torch-layout/Passes/Passes.h"

#include "torch-layout/Layout/Explain.h"
#include "torch-layout/Layout/PlanLayouts.h"
#include "torch-layout/Legalize/Legalize.h"
#include "torch-layout/Lowering/Lowering.h"
#include "torch-layout/MLIR/Checkpoint.h"
#include "torch-layout/Spellings/Spellings.h"
#include "torch-layout/Torch/ChannelsLast.h"
#include "torch-layout/Torch/Globals.h"

#include <deque>
#include <memory>
#include <mutex>

namespace torch_layout {

namespace {

struct Job {
  ir::PassInfo info;
  void (*run)(Workspace &, When);
};

constexpr ir::PassInfo kDecompose{"DecomposeChannelShuffle", "torch-decompose-channel-shuffle"};
constexpr ir::PassInfo kLowerSlices{"LowerStaticSlices", "torch-lower-static-slices"};
constexpr ir::PassInfo kLowerDirectOps{"LowerDirectOps", "torch-lower-direct-ops"};
constexpr Job kLegalize{{"LegalizeForTarget", "torch-legalize-for-target"}, legalizeForTarget};
constexpr Job kPlan{{"PlanLayouts", "torch-plan-layouts"}, planFunction};
constexpr Job kSpell{{"ChooseSpellings", "torch-choose-spellings"}, chooseSpellings};

struct Step {
  const Job *job;
  When turn;
};

/// torch-fold-permutes. A plan is skipped if nothing has changed since the one before.
constexpr std::array kPipeline{
    Step{&kLegalize, Early},   // The planner must see the ops that will be lowered, and their permutes.
    Step{&kPlan, Early},       // Copies vanish into layers that are still whole.
    Step{&kSpell, Early},      // A faster spelling of a layer comes between two permutes,
    Step{&kPlan, Respelled},   // which cancel from one layer to the next.
    Step{&kSpell, Settled},    // Only now is it known which side of a matmul has the rows to split,
    Step{&kLegalize, Settled}, // and which permutes of a high rank stay.
    Step{&kPlan, Settled},     // This removes what those two added, within the chip's rank.
    Step{&kSpell, Last},       // The last two add views that a plan would take away again.
    Step{&kLegalize, Last},    // What still breaks a limit is refused.
};

using Workspaces = std::deque<Workspace>;

Workspaces start(ir::Operation scope, const Options &options, Report *report) {
  checkOptionsApply(scope, options);
  Workspaces all;
  for (ir::Operation function : torch::functionsIn(scope))
    all.emplace_back(function, options, report);
  return all;
}

void take(Workspaces &all, Step step) {
  // Whatever runs alone must keep what the lowering fuses, as the first and last steps do for the pipeline.
  bool guardsKernels = step.turn == Always && step.job != &kLegalize;
  for (Workspace &work : all) {
    if (!work.lookup.options().foldsPermutes) {
      work.provenMinimal = false;
      continue;
    }
    work.noteChange(guardsKernels && keepIntegerKernels(work));
    step.job->run(work, step.turn);
    work.noteChange(guardsKernels && keepFloatKernels(work));
    if (step.job == &kLegalize && step.turn == Last)
      work.function.removeAttribute(torch::kConvolvesByMatmuls);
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
    passes.emplace_back(&step.job->info, [=](ir::Operation scope) {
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
    return {{&kDecompose,
             [=](ir::Operation scope) { Workspace(scope, options).run(kLegalizeRewrites, Decompose); }}};
  if (name == kLowerSlices.argument)
    return {{&kLowerSlices, lowerStaticSlices}};
  if (name == kLowerDirectOps.argument)
    return {{&kLowerDirectOps, lowerDirectOps}};
  for (const Job *job : {&kLegalize, &kPlan, &kSpell})
    if (name == job->info.argument)
      return passesFor(std::array{Step{job, Always}}, options);
  if (name != "torch-fold-permutes")
    throw std::invalid_argument("unknown pass '" + std::string(name) + "'");
  return passesFor(kPipeline, options);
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
  // The count starts from the first form that the target can lower.
  take(all, kPipeline.front());
  for (Workspace &work : all)
    for (ir::Block block : work.blocks)
      measureBlock(work, block, report);
  for (Step step : std::span(kPipeline).subspan(1))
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
