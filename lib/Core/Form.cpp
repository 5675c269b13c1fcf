#include "torch-layout/Core/Form.h"

#include "torch-layout/Core/Layouts.h"

namespace torch_layout {

namespace {

/// One dimension of an op's iteration space.
struct Run {
  int loop = -1;
  Order items;
};

Dims dimsOf(const Port &port, const std::vector<Run> &runs) {
  if (port.rule.missing == Missing::OwnLayout)
    return port.dims;
  Dims dims;
  dims.reserve(runs.size());
  for (const Run &run : runs)
    if (port.rule.missing == Missing::Unit || port.rule.runsOver(run.loop))
      dims.push_back(leavesOf(port, run.items));
  return dims;
}

/// Places unit loops so that the hinted port gets the hinted dimensions, if that can be done.
std::optional<std::vector<Run>> followHint(const Port &port, const Dims &hint, const std::vector<Run> &runs,
                                           const std::vector<int> &unitLoops) {
  if (hint.size() != runs.size() + unitLoops.size())
    return std::nullopt;
  std::vector<Run> result;
  auto run = runs.begin();
  auto unit = unitLoops.begin();
  for (const Order &dim : hint) {
    if (dim.empty() && unit != unitLoops.end())
      result.push_back({*unit++, {}});
    else if (run != runs.end())
      result.push_back(*run++);
  }
  if (result.size() != hint.size() || dimsOf(port, result) != hint)
    return std::nullopt;
  return result;
}

std::vector<Run> runsOf(const Node &node, const Order &layout, const FormHint &hint) {
  std::vector<Run> runs;
  for (int item : layout) {
    if (runs.empty() || runs.back().loop != node.items[item].loop)
      runs.push_back({node.items[item].loop, {}});
    runs.back().items.push_back(item);
  }
  std::vector<int> unitLoops;
  for (int loop = 0; loop < std::ssize(node.rule.loops); ++loop)
    if (std::ranges::find(runs, loop, &Run::loop) == runs.end())
      unitLoops.push_back(loop);

  if (hint.port >= 0 && !unitLoops.empty())
    if (std::optional<std::vector<Run>> hinted =
            followHint(node.ports[hint.port], hint.dims, runs, unitLoops))
      return *hinted;
  for (int loop : unitLoops)
    runs.insert(runs.begin() + std::min<std::ptrdiff_t>(loop, std::ssize(runs)), {loop, {}});
  return runs;
}

/// Merges all that comes before `loop` into one dimension.
void makeSecond(std::vector<Run> &runs, int loop) {
  auto second = std::ranges::find(runs, loop, &Run::loop);
  if (second == runs.begin() + 1)
    return;
  Run outer;
  for (auto run = runs.begin(); run != second; ++run)
    outer.items.append(run->items);
  runs.insert(runs.erase(runs.begin(), second), outer);
}

Form matmulForm(const Graph &graph, const Node &node, const MatmulGroups &groups) {
  Form form;
  form.swapped = groups.swapped;
  // A batch dimension holds items that the same operands have.
  std::vector<Order> batch;
  auto ownersOf = [&](int item) {
    return std::pair(node.ports[0].itemLeaves[item].empty(), node.ports[1].itemLeaves[item].empty());
  };
  for (int item : groups.batch) {
    if (batch.empty() || ownersOf(batch.back().back()) != ownersOf(item))
      batch.emplace_back();
    batch.back().push_back(item);
  }
  for (int index = 0; index < std::ssize(node.ports); ++index) {
    const Port &port = node.ports[index];
    bool isFactor = index < 2;
    bool isLeft = isFactor && (index == 1) == groups.swapped;
    Dims dims{leavesOf(port, isFactor && !isLeft ? groups.contracted : groups.rows),
              leavesOf(port, isLeft ? groups.contracted : groups.columns)};
    for (size_t dim = leavesOf(port, groups.batch).empty() ? 0 : batch.size(); dim-- > 0;)
      dims.insert(dims.begin(), leavesOf(port, batch[dim]));
    form.ports.push_back(std::move(dims));
  }
  // A weight that is stored with its contracted factors innermost stays so.
  int right = groups.swapped ? 0 : 1;
  const Tensor &weight = graph.tensors[node.ports[right].tensor];
  const Dims &dims = form.ports[right];
  if (node.rule.keepsConstantPermutes && weight.source == Source::Flexible && !dims.back().empty() &&
      dims[dims.size() - 2].contains(static_cast<int>(weight.leaves.size()) - 1))
    form.transposedWeight = right;
  return form;
}

/// The permutation of whole `dims` that gives the order of `to`. Unit dimensions go where `to`
/// has them, if the ranks agree.
std::optional<Order> wholeDimPermutation(const Dims &dims, const Dims &to) {
  Order target = flatten(to);
  Order all = Order::identity(static_cast<int>(dims.size()));
  Order units = all.where([&](int dim) { return dims[dim].empty(); });
  Order moved = all.without(units);
  std::ranges::sort(moved, {}, [&](int dim) { return target.find(dims[dim][0]); });
  if (flatten(moved.apply(dims)) != target)
    return std::nullopt;

  bool unitsMatch = dims.size() == to.size() && std::ranges::count_if(to, &Order::empty) == units.size();
  Order permutation;
  int nextUnit = 0;
  int nextMoved = 0;
  for (size_t dim = 0; dim < dims.size(); ++dim)
    permutation.push_back((unitsMatch ? to : dims)[dim].empty() ? units[nextUnit++] : moved[nextMoved++]);
  return permutation;
}

} // namespace

Form formOf(const Graph &graph, const Node &node, const Order &layout, const FormHint &hint) {
  if (node.rule.arrangement == Arrangement::Matmul)
    if (std::optional<MatmulGroups> groups = matmulGroups(graph, node, layout))
      return matmulForm(graph, node, *groups);

  Form form;
  if (node.rule.arrangement == Arrangement::InPlace) {
    form.ports = mapped(node.ports, [&](const Port &port) { return inPlaceDims(node, port, layout); });
    return form;
  }

  std::vector<Run> runs = runsOf(node, layout, hint);
  if (node.rule.secondLoop >= 0)
    makeSecond(runs, node.rule.secondLoop);
  form.loops = mapped(runs, &Run::loop);
  for (int index = 0; index < std::ssize(node.ports); ++index) {
    const Port &port = node.ports[index];
    Dims dims = dimsOf(port, runs);
    // An operand that broadcast from a lower rank keeps that rank if it can.
    auto padding = std::ssize(dims) - std::ssize(port.dims);
    if (node.rule.behaviour == Behaviour::Pointwise && index < node.operandCount &&
        port.dims.size() < node.rule.loops.size() && padding > 0 &&
        std::all_of(dims.begin(), dims.begin() + padding, [](const Order &dim) { return dim.empty(); }))
      dims.erase(dims.begin(), dims.begin() + padding);
    form.ports.push_back(std::move(dims));
  }
  return form;
}

Transposition transposition(const Dims &from, const Dims &to) {
  require(std::ranges::is_permutation(flatten(from), flatten(to)), "a permute keeps its tensor's leaves");
  if (std::optional<Order> permutation = wholeDimPermutation(from, to))
    return {from, *permutation};
  if (std::optional<Order> back = wholeDimPermutation(to, from))
    return {back->apply(to), back->inverse()};
  Dims runs = commonRuns(flatten(from), flatten(to));
  return {runs, wholeDimPermutation(runs, to).value_or(Order())};
}

int permuteRank(const Order &from, const Order &to) { return static_cast<int>(commonRuns(from, to).size()); }

} // namespace torch_layout
