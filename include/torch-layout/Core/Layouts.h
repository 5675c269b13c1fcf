// Which layouts a node can take, and what each asks of its tensors.
#pragma once

#include "torch-layout/Core/Graph.h"

namespace torch_layout {

/// Whether the node has only the layout that it came in.
bool isPinned(const Node &node);
bool isLegal(const Graph &graph, const Node &node, const Order &layout);

/// The dimensions of a port that stays in place, in the op's own order.
Dims inPlaceDims(const Node &node, const Port &port, const Order &layout);
/// The order in memory that `layout` needs of the tensor at `port`.
Order portOrder(const Node &node, const Port &port, const Order &layout);
/// The order that a port needs in the layout that its node came in.
inline Order inputOrder(const Graph &graph, PortRef ref) {
  return portOrder(graph.nodes[ref.node], graph.port(ref), graph.nodes[ref.node].inputLayout());
}
/// Whether the order at `port` settles the whole layout.
bool decidesLayout(const Node &node, const Port &port);

/// Legal layouts that take `order` at `port`. What the port leaves open follows each of `models`.
std::vector<Order> layoutsMatching(const Graph &graph, const Node &node, const Port &port, const Order &order,
                                   const std::vector<Order> &models);
/// Every legal layout, the input's first; nothing if there may be more than `limit`.
std::optional<std::vector<Order>> allLayouts(const Graph &graph, const Node &node, size_t limit);

/// A matmul's items, as left[batch, rows, contracted] x right[batch, contracted, columns].
struct MatmulGroups {
  Order batch, rows, contracted, columns;
  /// Whether the op's second operand is now on the left.
  bool swapped = false;
};
std::optional<MatmulGroups> matmulGroups(const Graph &graph, const Node &node, const Order &layout);

/// The leaves that `items` stand for at `port`.
Order leavesOf(const Port &port, const Order &items);

} // namespace torch_layout
