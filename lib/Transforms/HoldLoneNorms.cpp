// A norm reads its input twice: once to centre it, and once more for the variance. A fusing backend
// stores the centred tensor in between, and hides the permutes in that store and the next. Without
// them the second reading is strided too, which is measured to be slower, unless a convolution
// beside the norm gains by it.

#include "torch-layout/Core/Region.h"
#include "torch-layout/Transforms/BlockGraph.h"

#include <ranges>

namespace torch_layout {

namespace {

/// Smaller tensors stay in the first-level cache, in any order.
constexpr int64_t kMinBytes = int64_t{1} << 17;

bool isKind(const NodeSource &source, torch::Kind kind) {
  return source.reading.understood && source.reading.row->kind == kind;
}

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

bool takesVarianceInnermost(const BlockGraph &block, int index) {
  const NodeSource &source = block.nodes[index];
  const Node &node = block.graph.nodes[index];
  bool isNorm = isKind(source, torch::Kind::Norm);
  if ((!isNorm && !isKind(source, torch::Kind::Reduce)) || node.items.empty() ||
      std::ranges::count(source.reading.axes, node.items.back().loop) == 0)
    return false;
  const Tensor &input = firstOperand(block.graph, index);
  return isStatic(input.leafSizes) && input.bytes() >= kMinBytes &&
         (isNorm ? source.reading.row->centres() : squaresSharedDifference(block.graph, input));
}

bool touchesContraction(const BlockGraph &block, const Region &region) {
  auto contracts = [&](PortRef end) {
    const NodeSource &source = block.nodes[end.node];
    return isKind(source, torch::Kind::Convolution) || isKind(source, torch::Kind::Matmul);
  };
  return std::ranges::any_of(region.tensors, [&](int index) {
    const Tensor &tensor = block.graph.tensors[index];
    return contracts(tensor.producer) || std::ranges::any_of(tensor.users, contracts);
  });
}

} // namespace

void holdLoneNorms(BlockGraph &block) {
  auto isNorm = [&](int node) { return takesVarianceInnermost(block, node); };
  if (std::ranges::none_of(std::views::iota(0, static_cast<int>(block.nodes.size())), isNorm))
    return;
  Graph &graph = block.graph;
  for (const Region &region : findRegions(graph)) {
    if (touchesContraction(block, region))
      continue;
    for (int node : region.nodes) {
      if (!isNorm(node))
        continue;
      graph.nodes[node].held = true;
      if (isKind(block.nodes[node], torch::Kind::Norm))
        continue;
      const Tensor &centred = firstOperand(graph, firstOperand(graph, node).producer.node);
      graph.nodes[centred.producer.node].held = true;
      for (PortRef user : centred.users)
        graph.nodes[user.node].held = true;
    }
  }
}

} // namespace torch_layout
