#include "torch-layout/Core/Cluster.h"

#include "torch-layout/Core/Layouts.h"

namespace torch_layout {

namespace {

int positionIn(const std::vector<int> &sorted, int value) {
  auto found = std::ranges::lower_bound(sorted, value);
  return found != sorted.end() && *found == value ? static_cast<int>(found - sorted.begin()) : -1;
}

} // namespace

int Cluster::positionOfNode(int node) const { return positionIn(nodes, node); }
int Cluster::positionOfTensor(int tensor) const { return positionIn(tensors, tensor); }

std::vector<Cluster> findClusters(const Graph &graph) {
  std::vector<Cluster> clusters;
  std::vector<bool> seenNode(graph.nodes.size());
  std::vector<bool> seenTensor(graph.tensors.size());
  auto visitTensor = [&](int tensor) {
    if (!seenTensor[tensor] && graph.tensors[tensor].source != Source::Flexible)
      clusters.back().tensors.push_back(tensor);
    seenTensor[tensor] = true;
  };
  auto visitNode = [&](int index) {
    const Node &node = graph.nodes[index];
    if (seenNode[index] || isPinned(node))
      return;
    seenNode[index] = true;
    clusters.back().nodes.push_back(index);
    for (const Port &port : node.ports)
      visitTensor(port.tensor);
  };

  for (int seed = 0; seed < std::ssize(graph.tensors); ++seed) {
    if (seenTensor[seed] || graph.tensors[seed].source == Source::Flexible)
      continue;
    Cluster &cluster = clusters.emplace_back();
    visitTensor(seed);
    for (size_t next = 0; next != cluster.tensors.size();)
      for (PortRef end : graph.tensors[cluster.tensors[next++]].ends())
        visitNode(end.node);
    std::ranges::sort(cluster.nodes);
    std::ranges::sort(cluster.tensors);
  }
  return clusters;
}

Cost permuteCost(const Cluster &cluster, const Tensor &tensor, bool movesInnermost) {
  if (tensor.rigid)
    return Cost::violation();
  return tensor.source == Source::Activation
             ? Cost::activationPermute(cluster.costs.of(Copy::Transpose, tensor.bytes(), movesInnermost) +
                                       (cluster.countFirst ? kMaxSize : 0))
             : Cost::constantPermute();
}

int64_t surcharge(const Graph &graph, const Node &node, const Order &layout, const CopyCosts &costs) {
  if (!node.rule.copy || layout.empty() || !node.rule.loops[node.items[layout.back()].loop].isAxis)
    return 0;
  const Tensor &result = graph.tensors[node.ports.back().tensor];
  int64_t bytes = result.source == Source::Activation ? result.bytes() : 0;
  return costs.of(*node.rule.copy, bytes, true) - costs.of(*node.rule.copy, bytes);
}

} // namespace torch_layout
