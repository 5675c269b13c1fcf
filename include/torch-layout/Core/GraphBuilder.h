// Builds a Graph from ops given in program order.
#pragma once

#include "torch-layout/Core/Graph.h"

namespace torch_layout {

/// A tensor as seen through a chain of reshapes and permutes.
struct View {
  int tensor = -1;
  std::vector<Pieces> dims;
  int permutes = 0;
};

struct ResultInfo {
  Shape shape;
  int64_t elementBytes = 1;
  bool constant = false;
  bool rigid = false;
  /// Whether the value exists before the first op, so that its sizes can be measured anywhere.
  bool predatesBlock = false;
  /// Per dimension, the factors that a dynamic size is known to equal. May be empty.
  std::vector<Factors> sizes;
};

/// Methods throw std::length_error for a tensor or op with more factors than an Order holds.
class GraphBuilder {
public:
  /// Adds a node with no operands, for a value that exists before the first op.
  View addInput(const ResultInfo &info, Source source);
  /// Adds one node. Its rule is tightened wherever the operands' factors disagree.
  std::vector<View> addOp(Rule rule, const std::vector<View> &operands,
                          const std::vector<ResultInfo> &results);

  static View permute(const View &view, const Order &permutation);
  /// Nothing if the factors of `view` cannot be regrouped so.
  std::optional<View> reshape(const View &view, const std::vector<WantedDim> &wanted);
  /// For a static reshape such as 2x3 to 3x2: adds a node that computes nothing, and holds
  /// the clashing dimensions Whole so that a layout can still pass on the others.
  View addOpaqueReshape(const View &view, const Shape &shape);

  const FactorTable &factors() const { return table; }
  int nodeCount() const { return static_cast<int>(graph.nodes.size()); }

  /// Resolves every dimension to its final leaves.
  Graph finish();

private:
  struct PendingPort {
    std::vector<Pieces> dims;
    /// One entry for each axis of the port's rule.
    std::vector<Pieces> axes;
  };

  bool bindOperands(const Rule &rule, const std::vector<View> &operands, std::vector<PendingPort> &ports);
  std::vector<std::optional<Factors>> unifyLoops(Rule &rule, const std::vector<PendingPort> &ports);
  PendingPort makeResult(const Rule &rule, const PortRule &port, const ResultInfo &info,
                         std::vector<std::optional<Factors>> &loopFactors, Origin origin);
  void classify(Node &node, const std::vector<ResultInfo> &results);
  void finishNode(int index, const std::vector<std::vector<uint64_t>> &places);

  FactorTable table;
  Graph graph;
  std::vector<std::vector<PendingPort>> pending;
  /// For each flexible tensor, the longest chain of ops behind it.
  std::vector<int> flexibleDepth;
};

} // namespace torch_layout
