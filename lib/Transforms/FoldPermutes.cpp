// The layout optimiser: removes the permutes that a program can do without, and puts the rest where
// they move the fewest bytes.
//
// Each round normalises permutes, reads each block into a graph, plans a layout for every op and
// applies the plan where it is strictly cheaper. Rounds repeat until nothing changes, which is what
// makes a second run of the pass change nothing. Signatures stay as they are unless the user asks.
#include "torch-layout/MLIR/Checkpoint.h"
#include "torch-layout/Torch/Attention.h"
#include "torch-layout/Torch/Lift.h"
#include "torch-layout/Transforms/BlockPlan.h"
#include "torch-layout/Transforms/Explain.h"
#include "torch-layout/Transforms/Passes.h"
#include "torch-layout/Transforms/Rewrites.h"

#include <deque>
#include <ranges>

namespace torch_layout {

namespace {

/// Each round lowers the cost, and real programs take two or three. This only bounds the time.
constexpr int kMaxRounds = 64;

std::vector<ir::Operation> functionsIn(ir::Operation scope) {
  std::vector<ir::Operation> functions;
  std::vector<ir::Operation> holders{scope};
  for (size_t next = 0; next != holders.size();) {
    ir::Operation holder = holders[next++];
    if (torch::isFunction(holder)) {
      functions.push_back(holder);
      continue;
    }
    for (ir::Block block : holder.blocks())
      for (ir::Operation op = block.front(); op; op = op.next())
        holders.push_back(op);
  }
  return functions;
}

class FunctionFolder {
public:
  FunctionFolder(ir::Operation function, const Options &options, Report *report)
      : function(function), options(options), report(report), dialect(options),
        blocks(torch::plannedBlocks(function)) {}

  void run() {
    if (options.target == Target::Tosa)
      replaceOps(torch::liftTo2d);
    if (report != nullptr)
      report->before += measure();
    if (options.channelsLastIo)
      makeSignatureChannelsLast(dialect, function);

    int rounds = 0;
    while (rounds < kMaxRounds && runRound())
      ++rounds;
    if (report == nullptr)
      return;
    report->provenMinimal = report->provenMinimal && provenMinimal && rounds < kMaxRounds;
    std::string name(function.attribute("sym_name").asString());
    for (ir::Block block : blocks)
      explainBlock(dialect, currentConstants(), block, name, log, *report);
  }

  Totals measure() {
    Totals totals;
    for (ir::Block block : blocks)
      totals += measureBlock(dialect, currentConstants(), block);
    return totals;
  }

private:
  const torch::Constants &currentConstants() {
    return constants ? *constants : constants.emplace(dialect, function);
  }

  /// Notes whether a step changed the IR, which outdates what was known of it.
  bool changedBy(bool changed) {
    if (changed)
      constants.reset();
    return changed;
  }

  /// `replacementOf` builds what takes an op's place, or returns null.
  bool replaceOps(ir::Value (*replacementOf)(torch::Dialect &, torch::Builder &, ir::Operation)) {
    std::vector<ir::Operation> replaced;
    torch::Builder builder(dialect, {function});
    for (ir::Block block : blocks) {
      for (ir::Operation op = block.front(); op; op = op.next()) {
        if (ir::Value replacement = replacementOf(dialect, builder, op)) {
          op.result().replaceAllUsesWith(replacement);
          replaced.push_back(op);
        }
      }
    }
    dialect.eraseDead(replaced);
    return changedBy(!replaced.empty());
  }

  /// Reading a block takes far longer than seeing that it has no permute, and no repeat for a matmul.
  bool mayGain(ir::Block body) {
    bool repeats = false;
    for (ir::Operation op = body.front(); op; op = op.next()) {
      const torch::Row *row = dialect.rowOf(op);
      if (row == nullptr)
        continue;
      repeats = repeats || row->kind == torch::Kind::Broadcast || row->kind == torch::Kind::Repeat;
      if (row->kind == torch::Kind::Permute || row->kind == torch::Kind::Shuffle ||
          (row->kind == torch::Kind::Matmul && repeats) ||
          (row->channelsLastInTosa && options.target == Target::Tosa))
        return true;
    }
    return false;
  }

  bool planAndApply(ir::Block body) {
    if (!mayGain(body))
      return false;
    std::optional<BlockPlan> planned =
        planBlock(dialect, currentConstants(), body, /*prove=*/report != nullptr);
    provenMinimal = provenMinimal && planned && planned->plan.provenMinimal;
    if (!planned)
      return false;
    bool absorbed = options.target == Target::Linalg && options.absorb != Absorb::None &&
                    absorbIntoConvolutions(dialect, function, *planned);
    return applyPlan(dialect, planned->block, planned->plan, report != nullptr ? &log : nullptr) || absorbed;
  }

  bool runRound() {
    provenMinimal = true;
    // One sweep reaches the normal form, so it calls for no further round by itself.
    changedBy(normalisePermutes(dialect, currentConstants(), function));
    bool changed = options.absorb != Absorb::None && replaceOps(torch::regroupAttention);
    // An inner block goes first, since it may stop using a value of the block around it.
    for (ir::Block block : std::views::reverse(blocks)) {
      while (options.absorb != Absorb::None && changedBy(routeChannels(dialect, currentConstants(), block)))
        changed = true;
      changed = changedBy(planAndApply(block)) || changed;
    }
    return changed;
  }

  ir::Operation function;
  const Options &options;
  Report *report;
  torch::Dialect dialect;
  std::vector<ir::Block> blocks;
  std::optional<torch::Constants> constants;
  LayoutLog log;
  bool provenMinimal = true;
};

} // namespace

void checkOptionsApply(ir::Operation scope, const Options &options) {
  if (options.channelsLastIo)
    checkSignaturesMayChange(scope);
}

void foldPermutes(ir::Operation scope, const Options &options, Report *report) {
  checkOptionsApply(scope, options);
  std::deque<ir::Checkpoint> checkpoints;
  for (ir::Operation function : functionsIn(scope)) {
    checkpoints.emplace_back(function);
    FunctionFolder(function, options, report).run();
  }
}

Totals measure(ir::Operation scope) {
  Totals totals;
  Options options;
  for (ir::Operation function : functionsIn(scope))
    totals += FunctionFolder(function, options, nullptr).measure();
  return totals;
}

void addFoldPermutesPass(MlirPassManager manager, const std::vector<std::string> &anchors,
                         const Options &options) {
  static constexpr ir::PassInfo kInfo{"FoldPermutes", "torch-fold-permutes",
                                      "Remove permutes, and put the rest where they move the fewest bytes"};
  ir::addPass(manager, anchors, kInfo, [options](ir::Operation scope) {
    foldPermutes(scope, options);
    return true;
  });
}

} // namespace torch_layout
