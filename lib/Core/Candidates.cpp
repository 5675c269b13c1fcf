// The layouts worth trying for each node of a cluster.
#include "torch-layout/Core/Cluster.h"
#include "torch-layout/Core/Interrupt.h"
#include "torch-layout/Core/Layouts.h"

#include <deque>

namespace torch_layout {

namespace {

constexpr size_t kMaxLayoutsPerNode = 24;
constexpr size_t kMaxOrdersPerTensor = 48;
constexpr size_t kMaxListedLayouts = 120;

class Spreader {
public:
  Spreader(const Graph &graph, const Cluster &cluster)
      : graph(graph), cluster(cluster), orders(cluster.tensors.size()) {
    result.layouts.resize(cluster.nodes.size());
  }

  Candidates run() {
    // Pinned edges go first, so that the limits cut the less useful layouts.
    for (int index : cluster.tensors)
      for (PortRef end : graph.tensors[index].ends())
        if (cluster.positionOfNode(end.node) < 0 || graph.port(end).rule.missing == Missing::OwnLayout)
          offerOrder(index, inputOrder(graph, end));
    spread();
    for (int position = 0; position < std::ssize(cluster.nodes); ++position)
      offerLayout(position, graph.nodes[cluster.nodes[position]].inputLayout());
    spread();
    return std::move(result);
  }

private:
  void offerOrder(int tensor, const Order &order) {
    std::vector<Order> &known = orders[cluster.positionOfTensor(tensor)];
    if (order.size() < 2 || std::ranges::find(known, order) != known.end())
      return;
    if (known.size() == kMaxOrdersPerTensor) {
      result.closed = false;
      return;
    }
    known.push_back(order);
    queue.emplace_back(tensor, order);
  }

  void offerLayout(int position, const Order &layout) {
    std::vector<Order> &known = result.layouts[position];
    if (std::ranges::find(known, layout) != known.end())
      return;
    if (known.size() >= kMaxLayoutsPerNode && !layout.isIdentity()) {
      result.closed = false;
      return;
    }
    known.push_back(layout);
    const Node &node = graph.nodes[cluster.nodes[position]];
    for (const Port &port : node.ports)
      if (graph.tensors[port.tensor].source != Source::Flexible)
        offerOrder(port.tensor, portOrder(node, port, layout));
  }

  void adopt(PortRef ref, const Order &order) {
    int position = cluster.positionOfNode(ref.node);
    if (position < 0)
      return;
    const Node &node = graph.nodes[ref.node];
    const std::vector<Order> &known = result.layouts[position];
    for (const Order &layout : layoutsMatching(graph, node, graph.port(ref), order,
                                               known.empty() ? std::vector{node.inputLayout()} : known))
      offerLayout(position, layout);
  }

  void spread() {
    for (; !queue.empty(); queue.pop_front()) {
      pollInterrupt();
      auto [index, order] = queue.front();
      for (PortRef end : graph.tensors[index].ends())
        adopt(end, order);
    }
  }

  const Graph &graph;
  const Cluster &cluster;
  std::vector<std::vector<Order>> orders;
  std::deque<std::pair<int, Order>> queue;
  Candidates result;
};

} // namespace

Candidates spreadCandidates(const Graph &graph, const Cluster &cluster) {
  return Spreader(graph, cluster).run();
}

std::optional<Candidates> allCandidates(const Graph &graph, const Cluster &cluster, size_t maxPairs) {
  Candidates result;
  size_t pairs = 0;
  for (int node : cluster.nodes) {
    std::optional<std::vector<Order>> layouts = allLayouts(graph, graph.nodes[node], kMaxListedLayouts);
    pairs += layouts ? layouts->size() * layouts->size() : 0;
    if (!layouts || pairs > maxPairs)
      return std::nullopt;
    result.layouts.push_back(std::move(*layouts));
  }
  return result;
}

} // namespace torch_layout
