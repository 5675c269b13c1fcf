#include "torch-layout/Core/Regroup.h"

namespace torch_layout {

namespace {

/// A node, and the items along which all that it holds is repeated.
struct Repeats {
  int node;
  Order items;
};

Order leavesOf(const Port &port, const Order &items) { return flatten(items.apply(port.itemLeaves)); }

/// The items that stand for exactly `leaves` at `port`; nothing if some are bound up with others.
std::optional<Order> itemsFor(const Node &node, const Port &port, const Order &leaves) {
  Order items;
  for (int item = 0; item < std::ssize(node.items); ++item)
    if (port.itemLeaves[item].size() == 1 && leaves.contains(port.itemLeaves[item][0]))
      items.push_back(item);
  return items.size() == leaves.size() ? std::optional(items) : std::nullopt;
}

bool areInnermostBatchItems(const Node &node, const Order &items) {
  for (int item = items[0]; item < std::ssize(node.items); ++item)
    if (items.contains(item) != (node.items[item].role == Role::Batch))
      return false;
  return true;
}

/// Follows a broadcast through pointwise ops and other broadcasts. Fails unless every path ends at a matmul
/// that can do without it.
bool follow(const Graph &graph, std::vector<Repeats> &path, std::vector<Repeats> &matmuls) {
  for (size_t next = 0; next != path.size();) {
    Repeats from = path[next++];
    const Port &result = graph.nodes[from.node].ports.back();
    Order leaves = leavesOf(result, from.items);
    for (PortRef user : graph.tensors[result.tensor].users) {
      const Node &node = graph.nodes[user.node];
      std::optional<Order> items = itemsFor(node, graph.port(user), leaves);
      if (!items)
        return false;
      if (node.rule.arrangement == Arrangement::Matmul && user.port == 1 &&
          areInnermostBatchItems(node, *items)) {
        matmuls.push_back({user.node, *items});
        continue;
      }
      if (node.rule.behaviour == Behaviour::Other || std::ssize(node.ports) != node.operandCount + 1)
        return false;
      for (int other = 0; other < node.operandCount; ++other)
        if (other != user.port && !leavesOf(node.ports[other], *items).empty())
          return false;
      path.push_back({user.node, *items});
    }
  }
  return !matmuls.empty();
}

void dropLeaves(Graph &graph, int index, const Order &leaves) {
  Tensor &tensor = graph.tensors[index];
  for (int leaf : leaves)
    tensor.leafSizes[leaf] = 1;
  std::vector<PortRef> ends = tensor.users;
  ends.push_back(tensor.producer);
  for (PortRef end : ends) {
    Port &port = graph.port(end);
    for (Dims *dims : {&port.dims, &port.itemLeaves})
      for (Order &dim : *dims)
        dim = dim.without(leaves);
  }
}

void dropItems(Node &node, const Order &items) {
  Order kept = node.inputLayout().without(items);
  node.items = kept.apply(node.items);
  for (Port &port : node.ports)
    port.itemLeaves = kept.apply(port.itemLeaves);
}

/// The static items that a broadcast adds.
Order addedItems(const Node &node) {
  const Port &result = node.ports.back();
  Order items;
  for (int item = 0; item < std::ssize(node.items); ++item)
    if (node.ports.front().itemLeaves[item].empty() && result.itemLeaves[item].size() == 1 &&
        node.rule.loops[node.items[item].loop].freedom == Freedom::Free)
      items.push_back(item);
  return items;
}

} // namespace

void regroupRepeatedOperands(Graph &graph) {
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    if (graph.nodes[index].rule.behaviour != Behaviour::Broadcast || graph.nodes[index].operandCount != 1)
      continue;
    std::vector<Repeats> path{{index, addedItems(graph.nodes[index])}};
    std::vector<Repeats> matmuls;
    if (path.front().items.empty() || !follow(graph, path, matmuls))
      continue;

    for (const Repeats &step : path) {
      Node &node = graph.nodes[step.node];
      dropLeaves(graph, node.ports.back().tensor, leavesOf(node.ports.back(), step.items));
      dropItems(node, step.items);
      node.stale = true;
    }
    for (const Repeats &matmul : matmuls) {
      Node &node = graph.nodes[matmul.node];
      for (int item : matmul.items)
        node.items[item].role = Role::Row;
      node.stale = true;
    }
  }
}

} // namespace torch_layout
