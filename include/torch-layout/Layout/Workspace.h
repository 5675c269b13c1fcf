// What a rewrite works on: one function, and what is known of it.
#pragma once

#include "torch-layout/Layout/BlockGraph.h"
#include "torch-layout/Layout/Report.h"
#include "torch-layout/Torch/Builder.h"

namespace torch_layout {

/// Returns whether it changed anything.
using RewriteFunction = bool(Workspace &);

struct Rewrite {
  std::string_view name;
  RewriteFunction *run;
  /// Why a user may not disable it; empty if one may.
  std::string_view neededBecause;
};
using Rewrites = std::span<const Rewrite>;

/// The rewrites that the planner calls in each round. Passes/Pipeline.cpp lists them, and says when.
struct PlannerHooks {
  Rewrites normalisations, eachRound, onGraph, onPlan;
};

/// For the report: the order that rebuilt ops now hold their first dimensions in.
using LayoutLog = std::unordered_map<const void *, std::vector<int>>;

struct BlockPlan {
  BlockGraph block;
  Plan plan;
};

/// As an analysis does, it lasts from one pass of a pipeline to the next.
class Workspace {
public:
  Workspace(ir::Operation function, const Options &options, PlannerHooks hooks = {},
            Report *report = nullptr);

  /// Runs, in order, those of `rewrites` that are not turned off. Returns whether any fired.
  bool run(Rewrites rewrites);
  /// Nothing if the block cannot be read. It is read as if the unused ops in `ignored` were gone.
  std::optional<BlockGraph> read(ir::Block block, const torch::OpSet &ignored = {});
  /// Plans a block that has been read. It changes nothing.
  BlockPlan plan(BlockGraph block, bool prove, const torch::OpSet &ignored = {});

  /// The ops of `blocks`, in order.
  std::vector<ir::Operation> ops() const { return torch::opsIn(blocks); }
  const torch::Constants &constants() { return known ? *known : known.emplace(lookup, function); }
  /// Call this for each change of the IR, which outdates `constants`. Returns its argument.
  bool noteChange(bool changed);

  /// Builds what takes the place of an op's one result; or returns null, having built nothing.
  using Replacement = std::function<ir::Value(torch::Builder &, ir::Operation)>;
  bool replaceEach(const Replacement &replacementOf);
  /// Replaces ops in the block of `planned` and plans it again. Takes them all back unless all its copies
  /// then cost less, by the target's costs, or with `orEqual` no more.
  bool replaceIfCheaper(const Replacement &replacementOf, bool orEqual = false);

  /// For the decompositions, this may be any op that holds functions.
  ir::Operation function;
  torch::Lookup lookup;
  const Target &target;
  std::vector<ir::Block> blocks;
  PlannerHooks hooks;
  /// What `hooks.onGraph` work on; null at other times.
  BlockGraph *graph = nullptr;
  /// What `hooks.onPlan` work on, and the cost of all the copies in its block, once that is known.
  std::optional<BlockPlan> planned;
  std::optional<int64_t> plannedCost;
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
};

} // namespace torch_layout
