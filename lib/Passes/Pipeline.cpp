// Every rewrite, and the order in which each pass and each step runs them. docs/rewrites.md is generated from
// the lists in this file and from the comments on them.
#include "torch-layout/Passes/Passes.h"

#include "torch-layout/Layout/PlanLayouts.h"
#include "torch-layout/Legalize/Legalize.h"
#include "torch-layout/Spellings/Spellings.h"

namespace torch_layout {

namespace {

/// torch-decompose-channel-shuffle runs these, before the stock decompositions.
constexpr auto kDecompositions = std::to_array<Rewrite>({
    {"decompose-channel-shuffle", decomposeChannelShuffles,
     "it checks each shuffle, and no lowering has one"},
    {"decompose-prelu", decomposePrelus, "the stock decomposition gives wrong values"},
    {"wrap-roll-shifts", wrapRollShifts, "the stock decomposition gives wrong values"},
});

/// torch-legalize-for-target runs these when it runs alone.
constexpr auto kLegalizeRewrites = std::to_array<Rewrite>({
    {"transposed-convolution-as-direct", transposedConvolutionAsDirect},
    {"convolution-by-planes", convolutionByPlanes},
    {"split-groups", splitGroups},
    {"keep-integer-kernels", keepIntegerKernels,
     "integer kernels would become float ones and round otherwise"},
    {"lift-to-2d", liftTo2d},
    {"static-rolls", makeRollsStatic},
    {"narrow-variances", narrowVariances},
    {"sum-in-blocks", sumInBlocks, "long sums would lose digits"},
    {"narrow-comparisons", narrowComparisons, "comparisons would differ from PyTorch's"},
    {"int32-inputs", makeInputsInt32, "it carries out `int32_inputs`"},
    {"fold-constant-gathers", foldConstantGathers},
    {"limit-rank", limitRank, "it carries out `max_rank`"},
    {"cat-in-three-dims", catInThreeDims},
    {"place-axes", placeAxes, "it carries out `reduce_dims`, `cat_dims` and `slice_dims`"},
    {"keep-float-kernels", keepFloatKernels, "float kernels would become integer ones and round otherwise"},
});

/// torch-plan-layouts runs these before it plans, when it runs alone.
constexpr auto kLayoutRewrites = std::to_array<Rewrite>({
    {"inline-globals", inlineGlobals},
    {"channels-last-layers", makeLayersChannelsLast},
    {"raise-indices", raiseIndices},
    {"io-layouts", applyIoLayouts, "it carries out `input_layouts`, `output_layouts` and `channels_last_io`"},
    {"scale-smaller-operand", scaleSmallerOperand},
    {"state-layouts", planStateLayouts},
});

/// Each round of planning starts with these. One sweep is enough, so they call for no further round.
constexpr auto kNormalisations = std::to_array<Rewrite>({
    {"embedding-as-index-select", embeddingAsIndexSelect},
    {"normalise-permutes", normalisePermutes},
});

/// These follow in each round, and a change calls for a further round.
constexpr auto kEachRound = std::to_array<Rewrite>({
    {"scale-smaller-operand", scaleSmallerOperand},
    {"route-channels", routeChannels},
});

/// These change the graph that was read from a block, before it is planned. They leave the IR alone.
constexpr auto kOnGraph = std::to_array<Rewrite>({
    {"pin-between-convolutions", pinBetweenConvolutions},
    {"regroup-queries", regroupQueries},
});

/// These are tried once a block has a plan. Each is kept only if the block, planned again, copies less.
constexpr auto kOnPlan = std::to_array<Rewrite>({
    {"cat-as-stack", catAsStack},
    {"spell-out-windows", decomposeWindows},
    {"space-to-depth-into-convolution", spaceToDepthIntoConvolution},
    {"depth-to-space-into-convolution", depthToSpaceIntoConvolution},
    {"regroup-positions", regroupPositions},
    {"convolution-as-matmul", convolutionAsMatmul},
});

/// torch-choose-spellings runs these when it runs alone.
constexpr auto kSpeedRewrites = std::to_array<Rewrite>({
    {"transposed-by-phases", transposedByPhases},
    {"matmul-of-windows", matmulOfWindows},
    {"sum-of-slices", sumOfSlices},
    {"strided-slices-as-views", stridedSlicesAsViews},
    {"interleave-as-resize", interleaveAsResize},
    {"transposes-as-cats", transposesAsCats},
});

constexpr ir::PassInfo kLegalize{"LegalizeForTarget", "torch-legalize-for-target"};
constexpr ir::PassInfo kPlan{"PlanLayouts", "torch-plan-layouts"};
constexpr ir::PassInfo kChoose{"ChooseSpellings", "torch-choose-spellings"};

const Rewrite *findRewrite(std::string_view name) {
  for (Rewrites list :
       std::initializer_list<Rewrites>{kDecompositions, kLegalizeRewrites, kLayoutRewrites, kNormalisations,
                                       kEachRound, kOnGraph, kOnPlan, kSpeedRewrites})
    if (auto found = std::ranges::find(list, name, &Rewrite::name); found != list.end())
      return &*found;
  return nullptr;
}

std::vector<Rewrite> named(std::initializer_list<std::string_view> names) {
  return mapped(names, [](std::string_view name) {
    const Rewrite *rewrite = findRewrite(name);
    require(rewrite != nullptr, "each step names known rewrites");
    return *rewrite;
  });
}

void rewriteOnly(Workspace &work, Rewrites rewrites) { work.run(rewrites); }

void rewriteAndCheck(Workspace &work, Rewrites rewrites) {
  work.run(rewrites);
  checkChipLimits(work);
}

/// A pass that runs alone must keep what the lowering fuses, as the first and last steps do for the pipeline.
template <auto run> void keepingKernels(Workspace &work, Rewrites rewrites) {
  work.noteChange(keepIntegerKernels(work));
  run(work, rewrites);
  work.noteChange(keepFloatKernels(work));
}

} // namespace

std::vector<Step> pipeline() {
  return {
      // The planner must see the ops that will be lowered, and their permutes.
      {&kLegalize, rewriteOnly,
       named({"transposed-convolution-as-direct", "convolution-by-planes", "split-groups",
              "keep-integer-kernels", "lift-to-2d", "static-rolls", "narrow-variances", "sum-in-blocks",
              "narrow-comparisons", "int32-inputs", "fold-constant-gathers", "place-axes"})},
      // Convolutions become matmuls, each between two permutes, for a chip that gains by that.
      {&kChoose, rewriteOnly, named({"transposed-by-phases", "matmul-of-windows", "sum-of-slices"})},
      // Permutes cancel from one layer to the next, and copies vanish into layers.
      {&kPlan, planUnlessWithinRank,
       named({"inline-globals", "channels-last-layers", "raise-indices", "io-layouts",
              "scale-smaller-operand", "state-layouts"})},
      // A strided slice that no layer has taken in would be a gather.
      {&kChoose, rewriteOnly, named({"strided-slices-as-views"})},
      // This plan may pass through ranks that the chip lacks.
      {&kPlan, planInAnyRank, named({"raise-indices", "state-layouts"})},
      // A plan may have made more strided slices.
      {&kChoose, rewriteOnly, named({"strided-slices-as-views"})},
      // Only now is it known which permutes of a high rank stay.
      {&kLegalize, rewriteOnly, named({"limit-rank", "place-axes"})},
      // The last plan removes what those two steps added, within the chip's rank.
      {&kPlan, planWithinRank, {}},
      // These add views that a plan would take away again.
      {&kChoose, rewriteOnly,
       named({"strided-slices-as-views", "interleave-as-resize", "transposes-as-cats"})},
      // These add such views too. What then still breaks a limit of the chip is refused.
      {&kLegalize, rewriteAndCheck,
       named({"limit-rank", "cat-in-three-dims", "place-axes", "keep-float-kernels"})},
  };
}

std::vector<Step> passesAlone() {
  return {{&kLegalize, rewriteAndCheck, {kLegalizeRewrites.begin(), kLegalizeRewrites.end()}},
          {&kPlan, keepingKernels<planWithinRank>, {kLayoutRewrites.begin(), kLayoutRewrites.end()}},
          {&kChoose, keepingKernels<rewriteOnly>, {kSpeedRewrites.begin(), kSpeedRewrites.end()}}};
}

Rewrites decompositions() { return kDecompositions; }

PlannerHooks plannerHooks() { return {kNormalisations, kEachRound, kOnGraph, kOnPlan}; }

void disableRewrites(Options &options, const std::vector<std::string> &names) {
  for (const std::string &name : names) {
    const Rewrite *rewrite = findRewrite(name);
    if (rewrite == nullptr)
      throw std::invalid_argument("cannot disable '" + name +
                                  "': no rewrite has that name; docs/rewrites.md lists them");
    if (!rewrite->neededBecause.empty())
      throw std::invalid_argument("cannot disable '" + name + "', because " +
                                  std::string(rewrite->neededBecause));
  }
  options.target.profile.rewritesOff.insert(names.begin(), names.end());
}

} // namespace torch_layout
