// What a rewrite works on: one function, and what is known of it.
#pragma once

#include "torch-layout/Layout/BlockPlan.h"
#include "torch-layout/Torch/Builder.h"

namespace torch_layout {

/// When a rewrite runs.
enum class Stage : uint8_t {
  Decompose, ///< In a pass of its own, before the stock decompositions.
  Prepare,   ///< Once, before the report counts.
  Start,     ///< Once, after it.
  Normalise, ///< First in each round. One sweep is enough, so a change calls for no further round.
  Round,     ///< In each round.
  Graph,     ///< On `graph`, between reading a block and planning it. It leaves the IR alone.
  Planned,   ///< Between planning a block and applying the plan; see `replaceIfCheaper`.
  Respell,   ///< Once, when the rounds first change nothing more. After a change they go on.
  Settled,   ///< When the rounds change nothing more. After a change they go on.
  Finish,    ///< Once, after the last round.
};

class Workspace {
public:
  Workspace(ir::Operation function, const Options &options)
      : function(function), lookup(options), target(options.target), blocks(torch::plannedBlocks(function)) {}

  /// Runs those of the stage's rewrites that the target has on. Returns whether any fired.
  bool run(Stage stage);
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

  /// For Stage::Decompose, any op that holds functions.
  ir::Operation function;
  torch::Lookup lookup;
  const Target &target;
  std::vector<ir::Block> blocks;
  BlockGraph *graph = nullptr;
  std::optional<BlockPlan> planned;
  std::set<std::string> fired;
  /// The layouts that the arguments and the results were given.
  std::map<int, Order> inputLayouts, outputLayouts;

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

#define REWRITE(name, stage, function) bool function(Workspace &work);
#include "torch-layout/Rewrites/Rewrites.def"

/// Throws std::invalid_argument if a layout does not fit, or would break a call inside `scope`.
void checkSignaturesMayChange(ir::Operation scope, const Options &options);
void checkInputsMayNarrow(ir::Operation scope);

/// What `keep-integer-kernels` does for one op. The ops that may now be unused are added to `retired`.
void keepIntegerKernel(torch::Lookup &lookup, torch::Builder &builder, ir::Operation op,
                       std::vector<ir::Operation> &retired);

/// Whether some activation is above the target's highest rank, or will be once lowered.
bool exceedsMaxRank(Workspace &work);
/// If one is, throws std::invalid_argument, naming its op and layer.
void checkMaxRank(Workspace &work);

} // namespace torch_layout
