// Stops grouped-query attention from repeating its keys and values: the groups become rows of the queries.
// When: The right operand of a matmul, or both the keys and the values of a static fused attention, are
// repeated along their innermost batch dims, repeating the mask copies less, and `absorb` is not "none".
#include "torch-layout/Core/Layouts.h"
#include "torch-layout/Layout/PlanLayouts.h"

namespace torch_layout {

namespace {

/// A node, and the items along which all that it holds is repeated.
struct Repeats {
  int node;
  Order items;
  /// For a product, where the repeats arrive.
  int port = 0;
};

/// The items that stand for exactly `leaves` at `port`; nothing if some are bound up with others.
std::optional<Order> itemsFor(const Node &node, const Port &port, const Order &leaves) {
  Order items = node.inputLayout().where([&](int item) {
    return port.itemLeaves[item].size() == 1 && leaves.contains(port.itemLeaves[item][0]);
  });
  return items.size() == leaves.size() ? std::optional(items) : std::nullopt;
}

bool areInnermostBatchItems(const Node &node, const Order &items) {
  for (int item = items[0]; item < std::ssize(node.items); ++item)
    if (items.contains(item) != (node.items[item].role == Role::Batch))
      return false;
  return true;
}

void dropLeaves(Graph &graph, int index, const Order &leaves) {
  Tensor &tensor = graph.tensors[index];
  for (int leaf : leaves)
    tensor.leafSizes[leaf] = 1;
  for (PortRef end : tensor.ends()) {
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
  return node.inputLayout().where([&](int item) {
    return node.ports.front().itemLeaves[item].empty() && node.ports.back().itemLeaves[item].size() == 1 &&
           node.rule.loops[node.items[item].loop].freedom == Freedom::Free;
  });
}

/// Whether an attention has groups of heads, and copies less in repeating its mask for them than its keys
/// and values would. `items` are heads that are to join the groups.
bool gainsByGroups(const BlockGraph &block, int node, const Order &items) {
  const std::vector<ir::Value> &operands = block.nodes[node].reading.operands;
  const Port &query = block.graph.nodes[node].ports.front();
  Shape key = torch::shapeOf(operands[1]);
  int64_t shared = torch::shapeOf(operands[0])[1] / key[1];
  int64_t group = shared * product(leavesOf(query, items).apply(block.graph.tensors[query.tensor].leafSizes));
  int64_t repeated = multiply(product(key) + product(torch::shapeOf(operands[2])), shared);
  const NodeSource &source = block.nodes[node];
  int64_t mask = operands.size() < 4 ? 0 : product(torch::shapeOf(operands[3]));
  if (torch::constantInt(source.op.operand(source.reading.row->indexOf(torch::Arg::Causal))) != 0)
    mask = torch::shapeOf(operands[0])[2] * key[2];
  return group > 1 && multiply(mask, group) < repeated;
}

/// Repeats that can only go together.
struct Repetition {
  std::vector<Repeats> path;
  std::vector<Repeats> products;

  /// Follows a broadcast through pointwise ops and other broadcasts. Fails unless every way ends at a product
  /// that can do without it.
  bool follow(const BlockGraph &block, int broadcast) {
    const Graph &graph = block.graph;
    const Node &first = graph.nodes[broadcast];
    if (first.rule.behaviour != Behaviour::Broadcast || first.operandCount != 1 || addedItems(first).empty())
      return false;
    const torch::Reading &reading = block.nodes[broadcast].reading;
    if (reading.operands[0].type().tensorDtype() != reading.results[0].type().tensorDtype())
      return false;
    path.push_back({broadcast, addedItems(first)});
    for (size_t next = path.size() - 1; next != path.size();) {
      Repeats from = path[next++];
      const Port &result = graph.nodes[from.node].ports.back();
      for (PortRef user : graph.tensors[result.tensor].users)
        if (!reach(block, user, leavesOf(result, from.items)))
          return false;
    }
    return !products.empty();
  }

  bool reach(const BlockGraph &block, PortRef user, const Order &leaves) {
    const Node &node = block.graph.nodes[user.node];
    std::optional<Order> items = itemsFor(node, block.graph.port(user), leaves);
    if (!items)
      return false;
    bool multiplies = block.nodes[user.node].is(torch::Kind::Attention)
                          ? user.port > 0
                          : node.rule.arrangement == Arrangement::Matmul && user.port == 1;
    if (multiplies && areInnermostBatchItems(node, *items)) {
      products.push_back({user.node, *items, user.port});
      return true;
    }
    for (int other = 0; other < node.operandCount; ++other)
      if (other != user.port && !leavesOf(node.ports[other], *items).empty())
        return false;
    path.push_back({user.node, *items});
    return node.rule.behaviour != Behaviour::Other && std::ssize(node.ports) == node.operandCount + 1;
  }

  /// Takes in the values of each attention whose keys are repeated, and the other way round.
  bool pairKeysWithValues(const BlockGraph &block) {
    for (size_t next = 0; next != products.size();) {
      Repeats one = products[next++];
      if (!block.nodes[one.node].is(torch::Kind::Attention))
        continue;
      PortRef other{one.node, one.port == 1 ? 2 : 1};
      auto find = [&] {
        return std::ranges::find_if(products, [&](const Repeats &entry) {
          return entry.node == other.node && entry.port == other.port;
        });
      };
      if (find() == products.end() &&
          !follow(block, block.graph.tensors[block.graph.port(other).tensor].producer.node))
        return false;
      if (find() == products.end() || find()->items != one.items || block.graph.nodes[one.node].stale ||
          !gainsByGroups(block, one.node, one.items))
        return false;
    }
    return true;
  }
};

} // namespace

bool regroupQueries(Workspace &work) {
  BlockGraph &block = *work.graph;
  std::vector<Node> &nodes = block.graph.nodes;
  for (int index = 0; index < std::ssize(nodes); ++index) {
    if (block.nodes[index].is(torch::Kind::Attention) && gainsByGroups(block, index, {}))
      nodes[index].stale = true;
    Repetition repetition;
    if (!repetition.follow(block, index) || !repetition.pairKeysWithValues(block))
      continue;
    for (const Repeats &step : repetition.path) {
      Node &node = nodes[step.node];
      dropLeaves(block.graph, node.ports.back().tensor, leavesOf(node.ports.back(), step.items));
      dropItems(node, step.items);
      node.stale = true;
    }
    for (const Repeats &user : repetition.products) {
      for (int item : user.items)
        nodes[user.node].items[item].role = Role::Row;
      nodes[user.node].stale = true;
    }
  }
  return std::ranges::any_of(nodes, &Node::stale);
}

} // namespace torch_layout
