// Weighs what each layer gains with channels last against the permutes between it and its neighbours.
#include "torch-layout/Spellings/Site.h"
#include "torch-layout/Torch/Movement.h"
#include "torch-layout/Torch/Reading.h"

namespace torch_layout {

namespace {

/// The tensors between layers, joined by the ops that work in any layout.
class Regions {
public:
  Regions(Workspace &work, const std::vector<Site> &sites) : work(work) {
    torch::OpSet layers;
    for (const Site &site : sites)
      layers.insert(site.op.key());
    for (ir::Block block : work.blocks)
      for (ir::Value argument : block.arguments())
        fix(argument, false);
    for (ir::Operation op : work.ops())
      if (!layers.contains(op.key()))
        add(op);
    for (const Site &site : sites)
      ports.push_back({portAt(site.op.operand(0)), portAt(site.op.result())});
    for (auto [tensor, isLast] : fixed)
      place(portAt(tensor), isLast, 1);
    for (const auto &ends : ports)
      for (Port port : ends)
        place(port, false, 1);
  }

  /// Changes the side of a layer. Returns what the permutes then take more, in nanoseconds.
  double turn(size_t site, bool toLast) {
    double change = 0;
    for (Port port : ports[site])
      change += place(port, !toLast, -1) + place(port, toLast, 1);
    return change;
  }

private:
  struct Port {
    const void *region;
    double price;
  };

  /// The side with less to move takes the permutes.
  double place(Port port, bool isLast, double sign) {
    auto &[first, last] = sides[port.region];
    double before = std::min(first, last);
    (isLast ? last : first) += sign * port.price;
    return std::min(first, last) - before;
  }

  const void *rootOf(const void *key) {
    for (auto parent = parents.find(key); parent != parents.end(); parent = parents.find(key)) {
      auto grandparent = parents.find(parent->second);
      key = grandparent == parents.end() ? parent->second : parent->second = grandparent->second;
    }
    return key;
  }

  Port portAt(ir::Value tensor) {
    Shape shape = torch::shapeOf(tensor);
    const Profile &profile = work.target.profile;
    bool moves = movesData(shape, channelsLast(static_cast<int>(shape.size())));
    // A transpose that moves the innermost dimension reads or writes in small pieces.
    return {rootOf(tensor.key()),
            moves ? LayerCost().copy(profile, Copy::Transpose, 2 * elementsIn(shape)).price(profile) : 0};
  }

  bool isImage(ir::Value value) {
    return work.lookup.tensorType(value) != nullptr && torch::shapeOf(value).size() > 2 &&
           !work.constants().contains(value);
  }

  void fix(ir::Value value, bool isLast) {
    if (isImage(value))
      fixed.emplace_back(value, isLast);
  }

  void add(ir::Operation op) {
    using enum torch::Kind;
    const torch::Row *row = work.lookup.rowOf(op);
    if (std::optional<Order> order = torch::readPermutation(work.lookup, op)) {
      if (order->size() > 2 && *order == channelsLast(order->size()))
        fix(op.operand(0), true);
      if (order->size() > 2 && order->inverse() == channelsLast(order->size()))
        fix(op.result(), true);
    } else if (torch::isListConstruct(op) || (row != nullptr && row->hasRule() && row->kind != Convolution &&
                                              row->kind != Window && row->kind != Matmul)) {
      for (ir::Value operand : op.operands())
        if (isImage(operand) || (!torch::isListConstruct(op) && torch::isOperandList(work.lookup, operand)))
          if (const void *root = rootOf(operand.key()); root != rootOf(op.result().key()))
            parents[root] = rootOf(op.result().key());
    } else if (row == nullptr || (!row->isMovement() && row->kind != Matmul && row->kind != Query)) {
      for (const std::vector<ir::Value> &values : {op.operands(), op.results()})
        for (ir::Value value : values)
          fix(value, false);
    }
  }

  Workspace &work;
  std::unordered_map<const void *, const void *> parents;
  std::vector<std::pair<ir::Value, bool>> fixed;
  std::vector<std::array<Port, 2>> ports;
  /// For each region, the price of permuting all its ports with channels first, and all the others.
  std::unordered_map<const void *, std::pair<double, double>> sides;
};

} // namespace

std::vector<bool> chooseChannelsLast(Workspace &work, const std::vector<Site> &sites,
                                     const std::vector<double> &gains) {
  Regions regions(work, sites);
  std::vector<bool> isLast(sites.size());
  double total = 0;
  auto turn = [&](size_t site) {
    isLast[site] = !isLast[site];
    double change = regions.turn(site, isLast[site]) - (isLast[site] ? gains[site] : -gains[site]);
    total += change;
    return change;
  };
  // Layers that gain together often lose alone, so the search starts with all of them turned.
  for (size_t site = 0; site < sites.size(); ++site)
    if (std::isfinite(gains[site]))
      turn(site);
  for (bool improved = true; improved;) {
    improved = false;
    for (size_t site = 0; site < sites.size(); ++site) {
      if (!std::isfinite(gains[site]))
        continue;
      if (turn(site) < -1)
        improved = true;
      else
        turn(site);
    }
  }
  // A gain of a few kernels' starts is within the error of the prices.
  constexpr double kLeastGainInKernels = 10;
  return total < -kLeastGainInKernels * work.target.profile.prices[Work::Kernel]
             ? isLast
             : std::vector<bool>(sites.size());
}

} // namespace torch_layout
