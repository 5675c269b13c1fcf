#include "torch-layout/Core/Labelling.h"

#include "torch-layout/Core/Form.h"
#include "torch-layout/Core/Interrupt.h"
#include "torch-layout/Core/Layouts.h"

#include <bit>
#include <functional>

namespace torch_layout {

namespace {

/// Entries that a cluster may visit in all, and the range of what one step may take of them.
constexpr int64_t kWorkLimit = int64_t{1} << 27;
constexpr int64_t kMinStep = int64_t{1} << 12;
constexpr int64_t kMaxStep = int64_t{1} << 21;
/// Past this many labels, the set of orders that a tensor is kept in is too large to be a variable.
constexpr int kMaxSetLabels = 8;
constexpr size_t kMaxExactStandIns = 48;

/// A stand-in's label: some order that no candidate uses, or possibly any order.
constexpr int kOther = -1;
constexpr int kAny = -2;

int64_t stepLimit(const Cluster &cluster) {
  return std::clamp(kWorkLimit / std::max<int64_t>(std::ssize(cluster.nodes), 1), kMinStep, kMaxStep);
}

/// Fills a table over `scope` from a function of the variables' values.
template <typename CostOf>
void addTable(CostProblem &problem, const std::vector<int> &scope, const CostOf &costOf) {
  pollInterrupt();
  CostTable table{scope, {}};
  std::vector<int> values(scope.size(), 0);
  for (bool more = true; more;) {
    table.costs.push_back(costOf(values));
    more = false;
    for (size_t digit = scope.size(); !more && digit-- > 0;) {
      more = ++values[digit] < problem.domains[scope[digit]];
      if (!more)
        values[digit] = 0;
    }
  }
  problem.tables.push_back(std::move(table));
}

/// A port of a tensor. A pinned one has one label and no variable.
struct End {
  int variable;
  std::vector<int> labels;
};

/// The cost of a permute from one label to another.
using Price = std::function<Cost(int, int)>;

void addJointTable(CostProblem &problem, const std::vector<End> &ends, const Price &price) {
  std::vector<int> scope;
  std::vector<std::ptrdiff_t> slots;
  for (const End &end : ends) {
    if (end.variable >= 0 && std::ranges::find(scope, end.variable) == scope.end())
      scope.push_back(end.variable);
    slots.push_back(end.variable < 0 ? -1 : std::ranges::find(scope, end.variable) - scope.begin());
  }
  std::vector<int> distinct;
  addTable(problem, scope, [&](const std::vector<int> &values) {
    distinct.clear();
    for (size_t at = 0; at < ends.size(); ++at) {
      int label = ends[at].labels[slots[at] < 0 ? 0 : values[slots[at]]];
      if (label != kAny && std::ranges::find(distinct, label) == distinct.end())
        distinct.push_back(label);
    }
    bool knowsProducer = ends.front().labels[slots.front() < 0 ? 0 : values[slots.front()]] != kAny;
    Cost total;
    for (size_t at = 1; at < distinct.size(); ++at)
      total += price(knowsProducer ? distinct.front() : kAny, distinct[at]);
    return total;
  });
}

/// Keeps many users apart, by a variable for the set of orders that the tensor is kept in. Returns
/// the value of that variable that agrees with `start`.
int addSetTables(CostProblem &problem, const std::vector<End> &ends, Cost price, int labelCount,
                 const std::vector<int> &start) {
  int set = static_cast<int>(problem.domains.size());
  problem.domains.push_back(1 << labelCount);
  auto bitOf = [](int label) { return label == kAny ? 0 : 1 << (label - kOther); };
  int pinnedBits = 0;
  int startBits = 0;
  for (const End &end : ends) {
    startBits |= bitOf(end.labels[end.variable < 0 ? 0 : start[end.variable]]);
    if (end.variable < 0) {
      pinnedBits |= bitOf(end.labels.front());
      continue;
    }
    addTable(problem, {set, end.variable}, [&](const std::vector<int> &values) {
      return (bitOf(end.labels[values[1]]) & ~values[0]) == 0 ? Cost() : Cost::forbidden();
    });
  }
  addTable(problem, {set}, [&](const std::vector<int> &values) {
    return (pinnedBits & ~values[0]) == 0 ? price * (std::popcount(static_cast<unsigned>(values[0])) - 1)
                                          : Cost::forbidden();
  });
  return startBits;
}

} // namespace

Labelling::Labelling(const Graph &graph, const Cluster &cluster, const Candidates &candidates)
    : graph(graph), cluster(cluster), candidates(candidates), orders(cluster.tensors.size()),
      labels(cluster.nodes.size()) {
  for (size_t position = 0; position < cluster.nodes.size(); ++position) {
    const Node &node = graph.nodes[cluster.nodes[position]];
    for (const Order &layout : candidates.layouts[position])
      for (const Port &port : node.ports)
        labels[position].push_back(labelOf(port, portOrder(node, port, layout), /*add=*/true));
  }
  for (int tensor : cluster.tensors)
    for (PortRef end : graph.tensors[tensor].ends())
      if (cluster.positionOfNode(end.node) < 0)
        labelOf(graph.port(end), inputOrder(graph, end), /*add=*/true);
}

int Labelling::labelOf(const Port &port, const Order &order, bool add) {
  if (graph.tensors[port.tensor].source == Source::Flexible)
    return 0;
  std::vector<Order> &known = orders[cluster.positionOfTensor(port.tensor)];
  auto label = std::ranges::find(known, order) - known.begin();
  if (label == std::ssize(known)) {
    if (!add)
      return kOther;
    known.push_back(order);
  }
  return static_cast<int>(label);
}

int Labelling::choiceCount(int position) const {
  return static_cast<int>(labels[position].size() / graph.nodes[cluster.nodes[position]].ports.size());
}

int Labelling::labelAt(PortRef ref, int position, int choice) const {
  if (position >= 0)
    return labels[position][(choice * graph.nodes[ref.node].ports.size()) + ref.port];
  const std::vector<Order> &known = orders[cluster.positionOfTensor(graph.port(ref).tensor)];
  return static_cast<int>(std::ranges::find(known, inputOrder(graph, ref)) - known.begin());
}

void Labelling::addStandIns() {
  for (size_t position = 0; position < cluster.nodes.size(); ++position) {
    const Node &node = graph.nodes[cluster.nodes[position]];
    std::vector<int> &known = labels[position];
    auto addChoice = [&](const std::vector<int> &choice) {
      for (auto other = known.begin(); other != known.end(); other += std::ssize(choice))
        if (std::equal(choice.begin(), choice.end(), other))
          return;
      known.insert(known.end(), choice.begin(), choice.end());
    };

    std::vector<int> choice(node.ports.size());
    bool worthListing = node.rule.arrangement != Arrangement::Any || node.items.size() <= 3;
    if (auto layouts = worthListing ? allLayouts(graph, node, kMaxExactStandIns) : std::nullopt) {
      for (const Order &layout : *layouts) {
        for (size_t port = 0; port < choice.size(); ++port)
          choice[port] = labelOf(node.ports[port], portOrder(node, node.ports[port], layout), /*add=*/false);
        addChoice(choice);
      }
      continue;
    }
    // Closure has made a candidate of each layout that shows a known order at a deciding port.
    for (size_t port = 0; port < choice.size(); ++port)
      choice[port] = decidesLayout(node, node.ports[port]) ? kOther : kAny;
    addChoice(choice);
  }
}

/// Lets each node follow its operands, in program order.
std::vector<int> Labelling::firstGuess() const {
  std::vector<int> guess;
  for (int position = 0; position < std::ssize(cluster.nodes); ++position) {
    const Node &node = graph.nodes[cluster.nodes[position]];
    std::vector<Cost> costs(candidates.layouts[position].size());
    for (int port = 0; port < node.operandCount; ++port) {
      const Tensor &tensor = graph.tensors[node.ports[port].tensor];
      if (tensor.source == Source::Flexible)
        continue;
      int producer = cluster.positionOfNode(tensor.producer.node);
      int produced = labelAt(tensor.producer, producer, producer < 0 ? 0 : guess[producer]);
      for (int choice = 0; choice < std::ssize(costs); ++choice)
        if (labelAt({cluster.nodes[position], port}, position, choice) != produced)
          costs[choice] += permuteCost(cluster, tensor);
    }
    guess.push_back(static_cast<int>(std::ranges::min_element(costs) - costs.begin()));
  }
  return guess;
}

/// Returns false if the tables overcharge, because they cannot tell which users share a permute.
bool Labelling::addTables(int index, CostProblem &problem, std::vector<int> &start) const {
  const Tensor &tensor = graph.tensors[index];
  if (tensor.leaves.size() < 2)
    return true;
  const std::vector<Order> &known = orders[cluster.positionOfTensor(index)];
  Cost least = permuteCost(cluster, tensor);
  Cost most = permuteCost(cluster, tensor, /*movesInnermost=*/true);
  bool mayExceedRank = std::ssize(tensor.leaves) > cluster.maxRank;
  Price price = [&](int from, int to) {
    if (mayExceedRank && from >= 0 && to >= 0 && permuteRank(known[from], known[to]) > cluster.maxRank)
      return Cost::violation();
    return from >= 0 && to >= 0 && known[from].back() != known[to].back() ? most : least;
  };

  // The producer comes first.
  std::vector<End> ends;
  for (PortRef ref : tensor.ends()) {
    int position = cluster.positionOfNode(ref.node);
    End &end = ends.emplace_back(End{position, {}});
    for (int choice = 0; choice < (position < 0 ? 1 : choiceCount(position)); ++choice)
      end.labels.push_back(labelAt(ref, position, choice));
    if (std::ranges::count(end.labels, end.labels.front()) == std::ssize(end.labels))
      end.variable = -1;
  }

  int64_t jointSize = 1;
  for (size_t at = 0; at < ends.size(); ++at)
    if (ends[at].variable >= 0 && (at == 0 || ends[at].variable != ends[at - 1].variable))
      jointSize = multiply(jointSize, problem.domains[ends[at].variable]);
  int labelCount = static_cast<int>(known.size()) + 1;
  bool setFits = labelCount <= kMaxSetLabels && least == most && !mayExceedRank;
  if (ends.size() == 2 ||
      jointSize <= (setFits ? std::min(int64_t{16} << labelCount, kMinStep) : stepLimit(cluster))) {
    addJointTable(problem, ends, price);
    return true;
  }
  if (setFits)
    start.push_back(addSetTables(problem, ends, least, labelCount, start));
  for (size_t at = 1; !setFits && at < ends.size(); ++at)
    addJointTable(problem, {ends.front(), ends[at]}, price);
  return setFits;
}

CostSolution Labelling::solve() const {
  CostProblem problem;
  for (int position = 0; position < std::ssize(cluster.nodes); ++position) {
    problem.domains.push_back(choiceCount(position));
    const std::vector<Order> &layouts = candidates.layouts[position];
    addTable(problem, {position}, [&](const std::vector<int> &values) {
      if (values[0] >= std::ssize(layouts))
        return Cost::change() * 2;
      const Order &layout = layouts[values[0]];
      return Cost::copy(surcharge(graph, graph.nodes[cluster.nodes[position]], layout, cluster.costs)) +
             (layout.isIdentity() ? Cost() : Cost::change());
    });
  }
  std::vector<int> start = firstGuess();
  bool faithful = true;
  for (int tensor : cluster.tensors)
    faithful = addTables(tensor, problem, start) && faithful;

  CostSolution solution = minimise(problem, start, stepLimit(cluster));
  solution.exact = solution.exact && faithful;
  solution.assignment.resize(cluster.nodes.size());
  return solution;
}

} // namespace torch_layout
