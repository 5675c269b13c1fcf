// A cluster as a labelling problem: each choice for a node puts a label on each of its tensors, and a
// tensor pays one permute for each label that its users need and its producer does not give.
#pragma once

#include "torch-layout/Core/Cluster.h"
#include "torch-layout/Core/Elimination.h"

namespace torch_layout {

class Labelling {
public:
  /// Choice i of a node is its candidate i.
  Labelling(const Graph &graph, const Cluster &cluster, const Candidates &candidates);

  /// Adds choices that stand for all the layouts that are not candidates, at a cost no higher than
  /// theirs. The minimum is then a lower bound. The candidates must be closed.
  void addStandIns();

  /// The assignment holds one choice for each node of the cluster.
  CostSolution solve() const;

private:
  int labelOf(const Port &port, const Order &order, bool add);
  int choiceCount(int position) const;
  int labelAt(PortRef ref, int position, int choice) const;
  std::vector<int> firstGuess() const;
  bool addTables(int index, CostProblem &problem, std::vector<int> &start) const;

  const Graph &graph;
  const Cluster &cluster;
  const Candidates &candidates;
  /// For each tensor of the cluster, the order that each label names.
  std::vector<std::vector<Order>> orders;
  /// For each node of the cluster, the label at each port, choice after choice.
  std::vector<std::vector<int>> labels;
};

} // namespace torch_layout
