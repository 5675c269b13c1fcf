// What a rewrite works on: one function, and what is known of it.
#pragma once

#include "torch-layout/Layout/Apply.h"
#include "torch-layout/Layout/BlockPlan.h"
#include "torch-layout/Layout/Report.h"
#include "torch-layout/Torch/Builder.h"

namespace torch_layout {

/// When a rewrite runs. The first four are the turns that a pass can take in the pipeline.
enum When : uint16_t {
  Early = 1,      ///< On the layers as they were written.
  Respelled = 2,  ///< Once they have their faster spellings.
  Settled = 4,    ///< Once the plan has settled. One more plan follows.
  Last = 8,       ///< After the last plan.
  Always = 15,    ///< A pass that runs alone takes all its turns at once.
  Decompose = 16, ///< In a pass of its own, before the stock decompositions.
  Normalise = 32, ///< First in each round of planning. One sweep is enough, so it calls for no further round.
  Round = 64,     ///< In each round of planning.
  OnGraph = 128,  ///< On `graph`, between reading a block and planning it. It leaves the IR alone.
  Planned = 256,  ///< Between planning a block and applying the plan; see `replaceIfCheaper`.
};

class Workspace;

/// A row of a Rewrites.def.
struct Rewrite {
  std::string_view name;
  int when;
  /// Returns whether it changed anything.
  bool (*run)(Workspace &);
};

/// As an analysis does, it lasts from one pass of a pipeline to the next.
class Workspace {
public:
  Workspace(ir::Operation function, const Options &options, Report *report = nullptr);

  /// Runs, in order, those of `rewrites` that are due and that the target has on. Returns whether any fired.
  bool run(std::span<const Rewrite> rewrites, When when);
  /// Nothing if the block cannot be read. It is read as if the unused ops in `ignored` were gone.
  std::optional<BlockGraph> read(ir::Block block, const torch::OpSet &ignored = {});

  /// Those of `blocks`, in order.
  std::vector<ir::Operation> ops() const;
  const torch::Constants &constants() { return known ? *known : known.emplace(lookup, function); }
  /// To be told of each change of the IR, which outdates `constants`. Returns its argument.
  bool noteChange(bool changed);

  /// Builds what takes the place of an op's one result; or returns null, having built nothing.
  using Replacement = std::function<ir::Value(torch::Builder &, ir::Operation)>;
  bool replaceEach(const Replacement &replacementOf);
  /// Replaces ops in the block of `planned` and plans it again. Takes them all back unless all its copies
  /// then cost less, by the target's costs.
  bool replaceIfCheaper(const Replacement &replacementOf);

  /// For When::Decompose, any op that holds functions.
  ir::Operation function;
  torch::Lookup lookup;
  const Target &target;
  std::vector<ir::Block> blocks;
  BlockGraph *graph = nullptr;
  std::optional<BlockPlan> planned;
  /// Whether planning again would change nothing, and whether that plan is known to be the best.
  bool isPlanned = false, provenMinimal = true;
  /// Null unless one is asked for. Rewrites only add to it.
  Report *report;
  LayoutLog log;

private:
  struct Replaced {
    std::vector<ir::Operation> ops;
    /// Each use that they had, with the value that it was of.
    std::vector<std::pair<ir::Use, ir::Value>> uses;
    /// What defines the replacements. Not all of it is new.
    std::vector<ir::Operation> producers;
  };
  /// Nothing is erased.
  Replaced replaceIn(const std::vector<ir::Block> &where, const Replacement &replacementOf);
  int64_t costOf(const BlockPlan &plan, const torch::OpSet &ignored);

  std::optional<torch::Constants> known;
  /// Of all the copies in the block of `planned`.
  std::optional<int64_t> plannedCost;
};

} // namespace torch_layout
