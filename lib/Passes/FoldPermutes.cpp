// The layout optimiser: removes the permutes that a program can do without, and puts the rest where
// they move the fewest bytes.
//
// Each round normalises permutes, reads each block into a graph, plans a layout for every op and
// applies the plan where it is strictly cheaper. Rounds repeat until nothing changes, which is what
// makes a second run of the pass change nothing. Signatures stay as they are unless the user asks.
#include "torch-layout/Layout/Census.h"
#include "torch-layout/Layout/Explain.h"
#include "torch-layout/MLIR/Checkpoint.h"
#include "torch-layout/Passes/Passes.h"
#include "torch-layout/Rewrites/Workspace.h"
#include "torch-layout/Torch/Globals.h"
#include "torch-layout/Torch/Quantized.h"

#include <deque>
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
  if (!work.lookup.fused.empty())
    return true;
  for (ir::Block block : work.blocks)
    for (const Move &move : findMoves(work.lookup, block))
      if (!work.constants().contains(move.source) && torch::isInteger(move.source.type().tensorDtype()))
        return true;
  return false;
}

class FunctionFolder {
public:
  FunctionFolder(ir::Operation function, const Options &options, Report *report)
      : work(function, options), name(function.attribute("sym_name").asString()), report(report) {}

  void run() {
    work.lookup.movesIntegers =
        !work.target.integersStayQuantized || std::ranges::none_of(work.ops(), torch::isQuantizing);
    work.run(Stage::Prepare);
    if (work.target.hasIntegerProfile && !needsIntegerProfile(work))
      work.lookup.movesIntegers = false;
    for (ir::Block block : report != nullptr ? work.blocks : std::vector<ir::Block>())
      measureBlock(work.lookup, work.constants(), block, *report);
    work.run(Stage::Start);
    // A plan may pass through ranks that the target lacks, but must not join again what was split for it.
    if (!work.target.maxRank || exceedsMaxRank(work))
      runRounds();
    if (work.run(Stage::Respell))
      runRounds();
    if (work.target.maxRank)
      work.lookup.limitPlannedRank(*work.target.maxRank);
    for (bool changed = work.run(Stage::Settled) || work.target.maxRank; changed;)
      changed = runRounds() && work.run(Stage::Settled);
    if (work.target.maxRank)
      checkMaxRank(work);
    work.run(Stage::Finish);
    if (report == nullptr)
      return;
    report->provenMinimal = report->provenMinimal && provenMinimal && round < kMaxRounds;
    report->rewrites.merge(work.fired);
    report->inputLayouts.merge(work.inputLayouts);
    report->outputLayouts.merge(work.outputLayouts);
    for (ir::Block block : work.blocks)
      explainBlock(work.lookup, work.constants(), block, work.read(block), name, log, *report);
  }

private:
  void print(const BlockPlan &planned) const {
    std::vector<std::string> names(planned.block.nodes.size());
    for (int node = 0; node < std::ssize(names); ++node)
      names[node] = planned.block.nameOf(node);
    // In one piece, since functions may be planned in parallel.
    std::cerr << "plan for @" + name + ", round " + std::to_string(round + 1) + "\n" +
                     printPlan(planned.block.graph, planned.plan, names);
  }

  bool planAndApply(ir::Block body) {
    std::optional<BlockGraph> block = work.read(body);
    if (!block)
      return provenMinimal = false;
    BlockPlan &planned =
        work.planned.emplace(planBlock(work.lookup, std::move(*block), /*prove=*/report != nullptr));
    provenMinimal = provenMinimal && planned.plan.provenMinimal;
    bool changed = work.run(Stage::Planned);
    if (work.lookup.options().printPlan)
      print(planned);
    changed =
        applyPlan(work.lookup, planned.block, planned.plan, report != nullptr ? &log : nullptr) || changed;
    work.planned.reset();
    return work.noteChange(changed);
  }

  bool runRound() {
    provenMinimal = true;
    work.run(Stage::Normalise);
    bool changed = work.run(Stage::Round);
    // An inner block goes first, since it may stop using a value of the block around it.
    for (ir::Block block : std::views::reverse(work.blocks))
      changed = (mayGain(work, block) && planAndApply(block)) || changed;
    return changed;
  }

  bool runRounds() {
    int first = round;
    while (round < kMaxRounds && runRound())
      ++round;
    return round > first;
  }

  Workspace work;
  std::string name;
  Report *report;
  LayoutLog log;
  int round = 0;
  bool provenMinimal = true;
};

} // namespace

void checkOptionsApply(ir::Operation scope, const Options &options) {
  checkSignaturesMayChange(scope, options);
  if (options.int32Inputs)
    checkInputsMayNarrow(scope);
}

void foldPermutes(ir::Operation scope, const Options &options, Report *report) {
  checkOptionsApply(scope, options);
  std::deque<ir::Checkpoint> checkpoints;
  for (ir::Operation function : torch::functionsIn(scope)) {
    checkpoints.emplace_back(function);
    FunctionFolder(function, options, report).run();
    if (!ir::HostScope::host().isTested && !function.verify())
      throw std::runtime_error(
          "this host refuses an op that the layout optimiser built; nothing was changed");
  }
  torch::eraseUnusedGlobals(scope);
}

void addFoldPermutesPass(MlirPassManager manager, const std::vector<std::string> &anchors,
                         const Options &options) {
  static constexpr ir::PassInfo kInfo{"FoldPermutes", "torch-fold-permutes",
                                      "Remove permutes, and put the rest where they move the fewest bytes"};
  ir::addPass(manager, anchors, kInfo, [options](ir::Operation scope) { foldPermutes(scope, options); });
}

} // namespace torch_layout
