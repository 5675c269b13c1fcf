// What a run did, and why each remaining permute stayed. python/torch_mlir_layout/report mirrors it.
#pragma once

#include "torch-layout/Core/Planner.h"
#include "torch-layout/MLIR/IR.h"

#include <map>
#include <set>
#include <string>

namespace torch_layout {

struct Report {
  struct Pin {
    std::string op, kind, reason;
    /// What the user could change to free the op; or empty.
    std::string remedy;
  };
  struct Permute {
    std::string function;
    Shape shape;
    Order dims;
    std::string dtype;
    int64_t bytes = 0;
    std::string location;
    Pin before, after;
  };
  struct Node {
    std::string function, op, location;
    std::vector<int> layout;
    bool pinned = false;
  };
  struct Edge {
    int source = 0, target = 0;
    std::optional<int> permute;
  };

  Traffic before, after;
  /// The traffic of each kind of copy other than a permute.
  std::map<Copy, Traffic> copiesBefore, copiesAfter;
  std::map<int, Order> inputLayouts, outputLayouts;
  std::map<std::string, Order> stateLayouts;
  /// Whether some of those bytes rest on the size assumed for a dynamic dimension.
  bool hasDynamicSizes = false;
  /// The names of the rewrites that fired.
  std::set<std::string> rewrites;
  bool provenMinimal = true;
  std::vector<Permute> permutes;
  std::vector<Node> nodes;
  std::vector<Edge> edges;
};

class Workspace;

/// Adds the block's permutes to `report.before`.
void measureBlock(Workspace &work, ir::Block block, Report &report);
/// Adds the block's permutes, nodes and edges to `report`.
void explainBlock(Workspace &work, ir::Block body, Report &report);

} // namespace torch_layout
