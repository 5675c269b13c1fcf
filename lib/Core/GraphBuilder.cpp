#include "torch-layout/Core/GraphBuilder.h"

#include "torch-layout/Core/Interrupt.h"
#include "torch-layout/Core/Layouts.h"

namespace torch_layout {

namespace {

/// Flexible constants are rebuilt recursively; a longer chain is planned like any other ops.
constexpr int kMaxFlexibleDepth = 32;

Pieces concatenate(const std::vector<Pieces> &dims, size_t begin, size_t end) {
  Pieces result;
  for (size_t dim = begin; dim < end; ++dim)
    result.insert(result.end(), dims[dim].begin(), dims[dim].end());
  return result;
}

std::vector<WantedDim> wantedDims(const Shape &shape) {
  return mapped(shape, [](int64_t size) { return WantedDim{size}; });
}

/// Whether each dimension of a result is as large as the loops that it is said to share.
bool agrees(const FactorTable &table, const Rule &rule, const PortRule &port, const Shape &shape,
            const std::vector<std::optional<Factors>> &loopFactors) {
  Shape sizes(shape.size(), 1);
  std::vector<bool> checked(shape.size(), false);
  for (Axis axis : port.axes) {
    const Loop &loop = rule.loops[axis.loop];
    const std::optional<Factors> &factors = loopFactors[axis.loop];
    sizes[axis.dim] = multiply(sizes[axis.dim], factors ? table.size(*factors) : loop.size);
    bool mayMerge = rule.arrangement == Arrangement::Matmul || rule.secondLoop >= 0;
    if (loop.freedom != Freedom::Whole || mayMerge || std::ranges::count(port.axes, axis.dim, &Axis::dim) > 1)
      checked[axis.dim] = true;
  }
  for (size_t dim = 0; dim < shape.size(); ++dim)
    if (checked[dim] && sizes[dim] != shape[dim])
      return false;
  return true;
}

} // namespace

View GraphBuilder::addInput(const ResultInfo &info, Source source) {
  View view = addOp(Rule::barrier(0, 1), {}, {info}).front();
  graph.tensors.back().source = source;
  graph.nodes.back().flexible = source == Source::Flexible;
  return view;
}

bool GraphBuilder::bindOperands(const Rule &rule, const std::vector<View> &operands,
                                std::vector<PendingPort> &ports) {
  ports.clear();
  ports.reserve(operands.size() + rule.results.size());
  for (size_t index = 0; index < operands.size(); ++index) {
    PendingPort &port = ports.emplace_back(PendingPort{operands[index].dims, {}});
    const std::vector<Axis> &axes = rule.operands[index].axes;
    port.axes.reserve(axes.size());
    for (size_t begin = 0, end = 0; begin < axes.size(); begin = end) {
      const Pieces &pieces = port.dims[axes[begin].dim];
      while (end < axes.size() && axes[end].dim == axes[begin].dim)
        ++end;
      if (end - begin == 1) {
        port.axes.push_back(pieces);
        continue;
      }
      Shape sizes;
      for (size_t axis = begin; axis < end; ++axis)
        sizes.push_back(rule.loops[axes[axis].loop].size);
      std::optional<std::vector<Pieces>> parts = table.regroup(pieces, wantedDims(sizes));
      if (!parts)
        return false;
      port.axes.insert(port.axes.end(), parts->begin(), parts->end());
    }
  }
  return true;
}

std::vector<std::optional<Factors>> GraphBuilder::unifyLoops(Rule &rule,
                                                             const std::vector<PendingPort> &ports) {
  std::vector<std::optional<Factors>> loopFactors(rule.loops.size());
  for (size_t index = 0; index < ports.size(); ++index) {
    const std::vector<Axis> &axes = rule.operands[index].axes;
    for (size_t axis = 0; axis < axes.size(); ++axis) {
      Loop &loop = rule.loops[axes[axis].loop];
      std::optional<Factors> &shared = loopFactors[axes[axis].loop];
      Factors factors = factorsOf(ports[index].axes[axis]);
      if (!shared)
        shared = std::move(factors);
      else if (loop.freedom != Freedom::Whole && !table.unify(*shared, factors))
        loop.freedom = Freedom::Whole;
    }
  }
  return loopFactors;
}

GraphBuilder::PendingPort GraphBuilder::makeResult(const Rule &rule, const PortRule &port,
                                                   const ResultInfo &info,
                                                   std::vector<std::optional<Factors>> &loopFactors,
                                                   Origin origin) {
  auto fresh = [&](int64_t size) { return size == 1 ? Factors{} : Factors{table.create(size, origin)}; };
  auto ownDim = [&](size_t dim) {
    bool known =
        info.shape[dim] == kDynamic && !info.sizes.empty() && table.size(info.sizes[dim]) == kDynamic;
    return known ? info.sizes[dim] : fresh(info.shape[dim]);
  };

  PendingPort result;
  result.dims.resize(info.shape.size());
  result.axes.reserve(port.axes.size());
  int position = 0;
  auto place = [&](size_t dim, const Factors &factors) {
    Pieces pieces;
    for (Factor factor : factors)
      pieces.push_back(Piece::at(factor, position++));
    result.dims[dim].insert(result.dims[dim].end(), pieces.begin(), pieces.end());
    return pieces;
  };

  auto axis = port.axes.begin();
  for (int dim = 0; dim < std::ssize(info.shape); ++dim) {
    auto count = std::ranges::count(port.axes, dim, &Axis::dim);
    if (count == 0)
      place(dim, ownDim(dim));
    for (auto end = axis + count; axis != end; ++axis) {
      const Loop &loop = rule.loops[axis->loop];
      std::optional<Factors> &shared = loopFactors[axis->loop];
      if (loop.freedom != Freedom::Whole || count > 1) {
        if (!shared)
          shared = fresh(loop.size);
        result.axes.push_back(place(dim, *shared));
        continue;
      }
      // Static factors end at a Whole loop, so that they clash less. Dynamic ones go on, since
      // later reshapes name them.
      bool linked = loop.sameSize && shared && info.shape[dim] == kDynamic && table.size(*shared) == kDynamic;
      result.axes.push_back(place(dim, linked ? *shared : ownDim(dim)));
    }
  }
  return result;
}

void GraphBuilder::classify(Node &node, const std::vector<ResultInfo> &results) {
  bool hidesPermute = false;
  int depth = 0;
  node.flexible =
      node.rule.arrangement == Arrangement::Any && node.rule.secondLoop < 0 && !results.empty() &&
      results.front().constant &&
      std::ranges::all_of(node.rule.loops, [](Loop loop) { return loop.freedom == Freedom::Free; });
  for (int index = 0; index < node.operandCount && node.flexible; ++index) {
    const Port &port = node.ports[index];
    const Tensor &tensor = graph.tensors[port.tensor];
    depth = std::max(depth, flexibleDepth[port.tensor] + 1);
    hidesPermute = hidesPermute || tensor.hidesPermute || port.permutes > 0;
    node.flexible = tensor.source == Source::Flexible && depth <= kMaxFlexibleDepth;
  }
  if (node.flexible)
    node.rule.maxRank = Order::kCapacity;
  for (size_t index = 0; index < results.size(); ++index) {
    const ResultInfo &info = results[index];
    Tensor &tensor = graph.tensors.emplace_back();
    tensor.source = info.constant ? Source::Constant : Source::Activation;
    if (node.flexible)
      tensor.source = Source::Flexible;
    tensor.elementBytes = info.elementBytes;
    tensor.rigid = info.rigid;
    tensor.hidesPermute = node.flexible && hidesPermute;
    tensor.producer = {nodeCount(), node.operandCount + static_cast<int>(index)};
    flexibleDepth.push_back(depth);
  }
}

std::vector<View> GraphBuilder::addOp(Rule rule, const std::vector<View> &operands,
                                      const std::vector<ResultInfo> &results) {
  require(rule.operands.size() == operands.size() && rule.results.size() == results.size(),
          "a rule has a port for each tensor");
  pollInterrupt();
  std::vector<PendingPort> ports;
  if (!bindOperands(rule, operands, ports)) {
    rule.freeze();
    bindOperands(rule, operands, ports);
  }
  std::vector<std::optional<Factors>> loopFactors = unifyLoops(rule, ports);
  for (size_t index = 0; index < results.size(); ++index) {
    if (!agrees(table, rule, rule.results[index], results[index].shape, loopFactors)) {
      rule.freeze();
      bindOperands(rule, operands, ports);
    }
  }

  Node node;
  node.operandCount = static_cast<int>(operands.size());
  node.ports.reserve(operands.size() + results.size());
  for (int index = 0; index < node.operandCount; ++index) {
    const View &view = operands[index];
    graph.tensors[view.tensor].users.push_back({nodeCount(), index});
    node.ports.push_back({view.tensor, std::move(rule.operands[index]), {}, {}, view.permutes});
  }
  std::vector<View> views;
  for (size_t index = 0; index < results.size(); ++index) {
    int tensor = static_cast<int>(graph.tensors.size() + index);
    Origin origin{tensor, results[index].predatesBlock ? 0 : nodeCount() + 1};
    ports.push_back(makeResult(rule, rule.results[index], results[index], loopFactors, origin));
    views.push_back({tensor, ports.back().dims, 0});
    node.ports.push_back({tensor, std::move(rule.results[index]), {}, {}, 0});
  }
  rule.operands = {};
  rule.results = {};
  node.rule = std::move(rule);
  classify(node, results);
  graph.nodes.push_back(std::move(node));
  pending.push_back(std::move(ports));
  return views;
}

View GraphBuilder::permute(const View &view, const Order &permutation) {
  bool moves = !std::ranges::is_sorted(permutation.where([&](int dim) { return !view.dims[dim].empty(); }));
  return {view.tensor, permutation.apply(view.dims), view.permutes + (moves ? 1 : 0)};
}

std::optional<View> GraphBuilder::reshape(const View &view, const std::vector<WantedDim> &wanted) {
  std::optional<std::vector<Pieces>> dims =
      table.regroup(concatenate(view.dims, 0, view.dims.size()), wanted);
  if (!dims)
    return std::nullopt;
  return View{view.tensor, std::move(*dims), view.permutes};
}

View GraphBuilder::addOpaqueReshape(const View &view, const Shape &shape) {
  Rule rule = Rule::barrier(1, 1);
  rule.arrangement = Arrangement::Any;
  View grouped{view.tensor, {}, view.permutes};
  const Tensor &tensor = graph.tensors[view.tensor];
  ResultInfo info{.elementBytes = tensor.elementBytes,
                  .constant = tensor.source != Source::Activation,
                  .rigid = tensor.rigid};

  // Each loop is the shortest run of dimensions that has one size in both shapes.
  for (size_t from = 0, to = 0; from < view.dims.size();) {
    size_t firstFrom = from;
    Shape sizes;
    int64_t size = table.size(factorsOf(view.dims[from++]));
    while (size != product(sizes)) {
      if (size < product(sizes))
        size *= table.size(factorsOf(view.dims[from++]));
      else
        sizes.push_back(shape[to++]);
    }
    int loop = static_cast<int>(rule.loops.size());
    grouped.dims.push_back(concatenate(view.dims, firstFrom, from));
    bool fits = table.regroup(grouped.dims.back(), wantedDims(sizes)).has_value();
    rule.loops.push_back({.freedom = fits ? Freedom::Free : Freedom::Whole});
    rule.operands.front().axes.push_back({loop, loop});
    info.shape.push_back(size);
  }
  rule.results = rule.operands;
  View result = addOp(std::move(rule), {grouped}, {info}).front();
  std::optional<View> reshaped = reshape(result, wantedDims(shape));
  // Only a factor that stands twice in one tensor, and is split in two ways, gets here.
  if (!reshaped)
    throw std::length_error("factors cannot be refined");
  return *reshaped;
}

void GraphBuilder::finishNode(int index, const std::vector<std::vector<uint64_t>> &places) {
  Node &node = graph.nodes[index];
  auto resolve = [&](int tensor, const Pieces &pieces) {
    Order leaves;
    for (const Piece &leaf : table.leaves(pieces)) {
      auto place = std::ranges::find(places[tensor], leaf.place);
      require(place != places[tensor].end(), "a view has only its tensor's leaves");
      leaves.push_back(static_cast<int>(place - places[tensor].begin()));
    }
    return leaves;
  };

  std::vector<Dims> axisLeaves(node.ports.size());
  std::vector<int> itemCounts(node.rule.loops.size(), 0);
  for (size_t portIndex = 0; portIndex < node.ports.size(); ++portIndex) {
    Port &port = node.ports[portIndex];
    const PendingPort &from = pending[index][portIndex];
    port.dims = mapped(from.dims, [&](const Pieces &dim) { return resolve(port.tensor, dim); });
    axisLeaves[portIndex].reserve(from.axes.size());
    for (size_t axis = 0; axis < from.axes.size(); ++axis) {
      const Order &leaves = axisLeaves[portIndex].emplace_back(resolve(port.tensor, from.axes[axis]));
      int &count = itemCounts[port.rule.axes[axis].loop];
      count = std::max(count, leaves.size());
    }
  }

  std::vector<int> firstItems;
  for (int loop = 0; loop < std::ssize(node.rule.loops); ++loop) {
    const Loop &rule = node.rule.loops[loop];
    int count = rule.freedom == Freedom::Whole ? std::min(itemCounts[loop], 1) : itemCounts[loop];
    // The contracted item separates rows from columns, so it exists even at size 1.
    if (rule.role == Role::Contracted)
      count = std::max(count, 1);
    firstItems.push_back(static_cast<int>(node.items.size()));
    node.items.insert(node.items.end(), count, {loop, rule.role});
  }
  if (node.items.size() > Order::kCapacity)
    throw std::length_error("too many factors");

  for (size_t portIndex = 0; portIndex < node.ports.size(); ++portIndex) {
    Port &port = node.ports[portIndex];
    port.itemLeaves.resize(node.items.size());
    for (size_t axis = 0; axis < port.rule.axes.size(); ++axis) {
      int loop = port.rule.axes[axis].loop;
      int step = node.rule.loops[loop].freedom == Freedom::Whole ? 0 : 1;
      const Order &leaves = axisLeaves[portIndex][axis];
      for (int position = 0; position < leaves.size(); ++position)
        port.itemLeaves[firstItems[loop] + (position * step)].push_back(leaves[position]);
    }
  }

  // A product that broadcasts both ways cannot be written as one bmm.
  if (node.rule.arrangement == Arrangement::Matmul && !isLegal(graph, node, node.inputLayout())) {
    node.rule.arrangement = Arrangement::InPlace;
    node.rule.loops.clear();
    node.items.clear();
    for (Port &port : node.ports) {
      port.rule.axes.clear();
      port.itemLeaves.clear();
    }
  }
}

Graph GraphBuilder::finish() {
  std::vector<std::vector<uint64_t>> places(graph.tensors.size());
  for (size_t index = 0; index < graph.tensors.size(); ++index) {
    Tensor &tensor = graph.tensors[index];
    const std::vector<Pieces> &dims = pending[tensor.producer.node][tensor.producer.port].dims;
    for (const Piece &leaf : table.leaves(concatenate(dims, 0, dims.size()))) {
      places[index].push_back(leaf.place);
      tensor.leaves.push_back(leaf.factor);
      tensor.leafSizes.push_back(table.size(leaf.factor));
    }
  }
  for (int node = 0; node < nodeCount(); ++node)
    finishNode(node, places);
  pending = {};
  return std::move(graph);
}

} // namespace torch_layout
