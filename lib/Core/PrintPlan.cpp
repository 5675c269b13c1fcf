#include "torch-layout/Core/Planner.h"

#include <sstream>

namespace torch_layout {

namespace {

char letterOf(int loop) { return static_cast<char>(loop < 26 ? 'a' + loop : 'A' + loop - 26); }

void printPort(std::ostream &out, const Graph &graph, const Port &port) {
  out << " %" << port.tensor << '[';
  for (int dim = 0; dim < std::ssize(port.dims); ++dim) {
    out << (dim == 0 ? "" : ", ");
    for (Axis axis : port.rule.axes)
      if (axis.dim == dim)
        out << letterOf(axis.loop) << '=';
    Shape sizes =
        port.dims[dim].empty() ? Shape{1} : port.dims[dim].apply(graph.tensors[port.tensor].leafSizes);
    for (size_t at = 0; at < sizes.size(); ++at)
      out << (at == 0 ? "" : "*") << (sizes[at] == kDynamic ? "?" : std::to_string(sizes[at]));
  }
  out << ']';
}

/// An item is its loop's letter, with a number if the loop has several.
void printLayout(std::ostream &out, const Node &node, const Order &layout) {
  out << ' ';
  for (int item : layout) {
    auto items = std::ranges::equal_range(node.items, node.items[item].loop, {}, &Item::loop);
    out << letterOf(node.items[item].loop);
    if (items.size() > 1)
      out << item - (items.begin() - node.items.begin());
  }
}

} // namespace

std::string printPlan(const Graph &graph, const Plan &plan, const std::vector<std::string> &names) {
  std::ostringstream out;
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const Node &node = graph.nodes[index];
    out << "  " << names[index];
    for (int port = 0; port < std::ssize(node.ports); ++port)
      printPort(out << (port == node.operandCount ? " ->" : ""), graph, node.ports[port]);
    for (int loop = 0; loop < std::ssize(node.rule.loops); ++loop)
      if (Freedom freedom = node.rule.loops[loop].freedom; freedom != Freedom::Free)
        out << (freedom == Freedom::Whole ? ", whole " : ", together ") << letterOf(loop);
    if (!plan.candidates[index].empty()) {
      out << "\n    candidates";
      for (const Order &layout : plan.candidates[index])
        printLayout(out, node, layout);
      printLayout(out << "; choice", node, plan.layouts[index]);
    }
    out << '\n';
  }
  out << "  leaves " << plan.traffic.permutes << " permutes of " << plan.traffic.bytes << " bytes\n";
  return out.str();
}

} // namespace torch_layout
