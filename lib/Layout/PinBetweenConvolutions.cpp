// Keeps the permutes around a norm between two convolutions, where they cancel the transposes that XLA adds.
// When: On StableHLO with `absorb="auto"`, the norm has 128 KiB or more and the convolutions have no groups.
#include "torch-layout/Core/Cluster.h"
#include "torch-layout/Layout/PlanLayouts.h"
#include "torch-layout/Torch/Convolution.h"

namespace torch_layout {

namespace {

/// Convolutions with groups take so long that the layout around them is measured to make no difference.
bool liesBetweenDenseConvolutions(torch::Lookup &lookup, const BlockGraph &block, const Cluster &cluster) {
  auto isInsideOrDense = [&](PortRef end) {
    if (cluster.positionOfNode(end.node) >= 0)
      return !block.nodes[end.node].is(torch::Kind::Matmul);
    std::optional<torch::Convolution> convolution =
        torch::Convolution::read(lookup, block.nodes[end.node].op);
    return convolution && convolution->groups == 1;
  };
  return std::ranges::all_of(cluster.tensors, [&](int index) {
    const Tensor &tensor = block.graph.tensors[index];
    return tensor.source != Source::Activation || tensor.leaves.size() < 2 ||
           std::ranges::all_of(tensor.ends(), isInsideOrDense);
  });
}

} // namespace

bool pinBetweenConvolutions(Workspace &work) {
  if (!work.target.lowering.transposesConvolutionsLater)
    return false;
  BlockGraph &block = *work.graph;
  auto isNorm = [&](int node) {
    return block.reducesInnermost(node, work.target.profile.minPinnedNormBytes);
  };
  bool pinned = false;
  for (const Cluster &cluster : findClusters(block.graph)) {
    if (std::ranges::none_of(cluster.nodes, isNorm) ||
        !liesBetweenDenseConvolutions(work.lookup, block, cluster))
      continue;
    for (int node : cluster.nodes)
      pinned = block.graph.nodes[node].rule.pinned = true;
  }
  return pinned;
}

} // namespace torch_layout
