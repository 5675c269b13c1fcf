// What a run did, and why each remaining permute stayed. python/torch_mlir_layout/report.py mirrors it.
#pragma once

#include "torch-layout/Core/Shape.h"

#include <string>

namespace torch_layout {

struct Totals {
  int64_t permutes = 0;
  int64_t bytes = 0;
  bool dynamic = false;

  Totals &operator+=(const Totals &other);
};

struct Report {
  struct Pin {
    std::string op, kind, reason;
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

  Totals before, after;
  bool provenMinimal = true;
  std::vector<Permute> permutes;
  std::vector<Node> nodes;
  std::vector<Edge> edges;
};

} // namespace torch_layout
