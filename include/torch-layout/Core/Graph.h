// A block of ops with its reshapes and permutes erased into the edges.
#pragma once

#include "torch-layout/Core/Factors.h"
#include "torch-layout/Core/Rule.h"

namespace torch_layout {

enum class Source : uint8_t {
  Activation,
  Constant, ///< Known at compile time, but a new layout takes a permute.
  Flexible, ///< A literal, or arithmetic on literals: it can be had in any layout for nothing.
};

struct PortRef {
  int node = -1;
  int port = -1;
};

/// The elements that one op produces, however they are viewed later. An Order over a tensor lists
/// its leaves from the outermost to the innermost in memory.
struct Tensor {
  Source source = Source::Activation;
  int64_t elementBytes = 1;
  /// Whether the target cannot permute it, so that any other place for a permute is cheaper.
  bool rigid = false;
  /// For a flexible tensor, whether a permute runs somewhere in its arithmetic.
  bool hidesPermute = false;
  PortRef producer;
  std::vector<PortRef> users;
  Factors leaves;
  Shape leafSizes;

  int64_t bytes() const { return assumedBytes(leafSizes, elementBytes); }
  Shape shape(const Dims &dims) const { return mergedShape(leafSizes, dims); }
  /// The producer, then the users.
  std::vector<PortRef> ends() const {
    std::vector<PortRef> all = users;
    all.insert(all.begin(), producer);
    return all;
  }
};

/// An operand or result of a node.
struct Port {
  int tensor = -1;
  PortRule rule;
  /// The tensor as the op sees it in the input.
  Dims dims;
  /// For each item of the node, the leaves that it stands for here.
  std::vector<Order> itemLeaves;
  /// How many permutes lie between the tensor's producer and this port in the input.
  int permutes = 0;
};

/// What a layout orders: a leaf of a loop, or all of a Whole loop.
struct Item {
  int loop = 0;
  Role role = Role::Batch;
};

/// An op that computes. Its layout is an Order over its items; the identity is how it came.
struct Node {
  /// The port rules have moved to `ports`.
  Rule rule;
  std::vector<Item> items;
  /// Operands, then results.
  std::vector<Port> ports;
  int operandCount = 0;
  bool flexible = false;
  /// Whether the op no longer matches its ports, and has to be rebuilt in any layout.
  bool stale = false;

  Order inputLayout() const { return Order::identity(static_cast<int>(items.size())); }
};

/// Nodes are in program order.
struct Graph {
  std::vector<Node> nodes;
  std::vector<Tensor> tensors;

  const Port &port(PortRef ref) const { return nodes[ref.node].ports[ref.port]; }
  Port &port(PortRef ref) { return nodes[ref.node].ports[ref.port]; }
};

} // namespace torch_layout
