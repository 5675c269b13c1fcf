// Reads one block into a Graph. It changes nothing.
#pragma once

#include "torch-layout/Core/GraphBuilder.h"
#include "torch-layout/Torch/Constants.h"
#include "torch-layout/Torch/Movement.h"
#include "torch-layout/Torch/Query.h"
#include "torch-layout/Torch/Reading.h"

namespace torch_layout {

/// The IR behind a node.
struct NodeSource {
  /// Null for a value from outside the block.
  ir::Operation op;
  torch::Reading reading;
  /// For a node that stands for the uses inside an op's regions, those uses.
  std::vector<ir::Use> captures;

  bool is(torch::Kind kind) const { return reading.understood && reading.row->kind == kind; }
};

struct QuerySource {
  ir::Operation op;
  torch::Query query;
  int tensor = -1;
  /// Whether a permute lies between the tensor's producer and the value asked about.
  bool permuted = false;
  Factors size;
  /// How many nodes come before it.
  int position = 0;
};

struct BlockGraph {
  ir::Block body;
  Graph graph;
  FactorTable factors;
  std::vector<NodeSource> nodes;
  std::vector<QuerySource> queries;
  /// The reshapes and permutes that became edges, each with its tensor.
  std::vector<std::pair<ir::Operation, int>> movements;
  std::unordered_map<const void *, int> tensors;

  /// The tensor that `value` is a view of, or -1.
  int tensorOf(ir::Value value) const;
  std::string nameOf(int node) const;
  /// The value that a tensor's producer gives.
  ir::Value valueOf(int tensor) const;
  /// Whether it is a norm or a reduction along the innermost dimension of a static tensor of that size or
  /// more.
  bool reducesInnermost(int node, int64_t minBytes) const;
};

/// Nothing if a tensor of the block has more factors than can be planned. It is read as if the ops in
/// `ignored` were gone.
std::optional<BlockGraph> readBlock(torch::Lookup &lookup, const torch::Constants &constants, ir::Block block,
                                    const torch::OpSet &ignored = {});

} // namespace torch_layout
