#include "torch-layout/Core/Rule.h"

namespace torch_layout {

bool PortRule::runsOver(int loop) const {
  return std::ranges::any_of(axes, [&](Axis axis) { return axis.loop == loop; });
}

bool Rule::allowsAxisAt(int dim, int rank) const {
  return axisDims.empty() ||
         std::ranges::any_of(axisDims, [&](int allowed) { return allowed == dim || allowed == dim - rank; });
}

Rule Rule::barrier(size_t operands, size_t results) {
  return {.operands = std::vector<PortRule>(operands), .results = std::vector<PortRule>(results)};
}

void Rule::freeze() {
  arrangement = Arrangement::InPlace;
  behaviour = Behaviour::Other;
  for (Loop &loop : loops)
    loop.freedom = Freedom::Whole;
  for (std::vector<PortRule> *ports : {&operands, &results}) {
    for (PortRule &port : *ports) {
      std::vector<Axis> axes = port.axes;
      std::erase_if(port.axes, [&](Axis axis) { return std::ranges::count(axes, axis.dim, &Axis::dim) > 1; });
    }
  }
}

} // namespace torch_layout
