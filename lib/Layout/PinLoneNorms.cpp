// Keeps the permutes around a norm that stores its centred input and reduces it again. IREE hides them in
// that store, and without them the second reading is strided, which is measured to be slower. When: On linalg
// with `absorb="auto"`, a norm of 128 KiB or more has no convolution or matmul beside it.
#include "torch-layout/Core/Cluster.h"
#include "torch-layout/Layout/PlanLayouts.h"

namespace torch_layout {

namespace {

const Tensor &firstOperand(const Graph &graph, int node) {
  return graph.tensors[graph.nodes[node].ports.front().tensor];
}

/// Whether `tensor` is a pointwise op on a difference that other ops read too.
bool squaresSharedDifference(const Graph &graph, const Tensor &tensor) {
  const Node &square = graph.nodes[tensor.producer.node];
  if (square.rule.behaviour != Behaviour::Pointwise)
    return false;
  const Tensor &centred = firstOperand(graph, tensor.producer.node);
  const Node &difference = graph.nodes[centred.producer.node];
  return difference.rule.behaviour == Behaviour::Pointwise && difference.operandCount == 2 &&
         std::ranges::any_of(centred.users, [&](PortRef user) { return user.node != tensor.producer.node; });
}

bool takesVarianceInnermost(const BlockGraph &block, int index, int64_t minBytes) {
  const NodeSource &source = block.nodes[index];
  return block.reducesInnermost(index, minBytes) &&
         (source.is(torch::Kind::Norm)
              ? source.reading.row->has(torch::Arg::Bias)
              : squaresSharedDifference(block.graph, firstOperand(block.graph, index)));
}

bool touchesContraction(const BlockGraph &block, const Cluster &cluster) {
  auto contracts = [&](PortRef end) {
    const NodeSource &source = block.nodes[end.node];
    return source.is(torch::Kind::Convolution) || source.is(torch::Kind::Matmul);
  };
  return std::ranges::any_of(cluster.tensors, [&](int index) {
    return std::ranges::any_of(block.graph.tensors[index].ends(), contracts);
  });
}

} // namespace

bool pinLoneNorms(Workspace &work) {
  BlockGraph &block = *work.graph;
  auto isNorm = [&](int node) {
    return takesVarianceInnermost(block, node, work.target.profile.minPinnedNormBytes);
  };
  if (std::ranges::none_of(range(0, static_cast<int>(block.nodes.size())), isNorm))
    return false;
  bool pinned = false;
  Graph &graph = block.graph;
  for (const Cluster &cluster : findClusters(graph)) {
    if (touchesContraction(block, cluster))
      continue;
    for (int node : cluster.nodes) {
      if (!isNorm(node))
        continue;
      pinned = graph.nodes[node].rule.pinned = true;
      if (block.nodes[node].is(torch::Kind::Norm))
        continue;
      const Tensor &centred = firstOperand(graph, firstOperand(graph, node).producer.node);
      graph.nodes[centred.producer.node].rule.pinned = true;
      for (PortRef user : centred.users)
        graph.nodes[user.node].rule.pinned = true;
    }
  }
  return pinned;
}

} // namespace torch_layout
