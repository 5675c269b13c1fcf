#include "torch-layout/Core/Elimination.h"

#include "torch-layout/Core/Interrupt.h"
#include "torch-layout/Core/Order.h"

#include <cmath>
#include <cstddef>
#include <queue>
#include <span>

namespace torch_layout {

namespace {

constexpr int kImprovementTurns = 4;
/// Where no solution is exact, larger steps are measured to find little more.
constexpr int64_t kMaxTurnStep = int64_t{1} << 14;

/// Orders the variables so that tables stay small: always the one with the smallest step next.
class Ordering {
public:
  Ordering(const CostProblem &problem, int64_t stepLimit, int turn)
      : neighbours(problem.domains.size()), gone(problem.domains.size()), limit(logOf(stepLimit)),
        turn(turn) {
    for (int domain : problem.domains)
      weights.push_back(logOf(domain));
    scores = weights;
    for (const CostTable &table : problem.tables)
      connect(table.scope);
  }

  /// The variables to eliminate. Any others are to stay at their value.
  std::vector<int> run() {
    for (int variable = 0; variable < std::ssize(scores); ++variable)
      queue.emplace(scores[variable], variable);
    std::vector<int> order;
    while (!queue.empty()) {
      pollInterrupt();
      auto [score, variable] = queue.top();
      if (gone[variable] || score != scores[variable]) {
        queue.pop();
      } else if (score > limit && !live(variable).empty()) {
        remove(variableToFix(variable), /*eliminate=*/false);
      } else {
        remove(variable, /*eliminate=*/true);
        order.push_back(variable);
      }
    }
    return order;
  }

private:
  static int64_t logOf(int64_t value) { return std::llround(std::log2(static_cast<double>(value)) * 256); }

  void connect(const std::vector<int> &variables) {
    for (int a : variables) {
      for (int b : variables) {
        // The shorter list is searched, since a variable may have as many neighbours as the graph has ops.
        auto [few, other] = neighbours[a].size() <= neighbours[b].size() ? std::pair(a, b) : std::pair(b, a);
        if (a >= b || std::ranges::find(neighbours[few], other) != neighbours[few].end())
          continue;
        neighbours[a].push_back(b);
        neighbours[b].push_back(a);
        scores[a] += weights[b];
        scores[b] += weights[a];
      }
    }
  }

  const std::vector<int> &live(int variable) {
    std::erase_if(neighbours[variable], [&](int other) { return gone[other]; });
    return neighbours[variable];
  }

  /// The busiest neighbour on the first turn, and others later, so that each gets to move.
  int variableToFix(int blocked) {
    std::vector<int> choices = live(blocked);
    choices.push_back(blocked);
    std::ranges::stable_sort(choices, std::greater<>(), [&](int variable) { return scores[variable]; });
    return choices[turn % choices.size()];
  }

  void remove(int variable, bool eliminate) {
    std::vector<int> others = live(variable);
    gone[variable] = true;
    if (eliminate)
      connect(others);
    for (int other : others) {
      scores[other] -= weights[variable];
      queue.emplace(scores[other], other);
    }
  }

  using Entry = std::pair<int64_t, int>;
  std::vector<std::vector<int>> neighbours;
  std::vector<int64_t> weights;
  std::vector<int64_t> scores;
  std::vector<bool> gone;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue;
  int64_t limit;
  int turn;
};

/// The best value of one variable, for each combination of the variables left after it.
struct Choice {
  std::vector<int> scope;
  std::vector<uint16_t> best;
};

size_t indexOf(const std::vector<int> &scope, const std::vector<int> &domains,
               const std::vector<int> &assignment) {
  size_t index = 0;
  for (int variable : scope)
    index = (index * domains[variable]) + assignment[variable];
  return index;
}

class Eliminator {
public:
  Eliminator(const CostProblem &problem, std::vector<int> order, std::vector<int> start)
      : domains(problem.domains), order(std::move(order)), assignment(std::move(start)),
        rank(domains.size(), kFixed), buckets(this->order.size()), messages(this->order.size()) {
    for (size_t position = 0; position < this->order.size(); ++position)
      rank[this->order[position]] = position;
    for (const CostTable &table : problem.tables)
      file(table);
  }

  std::vector<int> run() {
    auto choices = mapped(range(0, static_cast<int>(order.size())), [&](int at) { return eliminate(at); });
    for (size_t position = order.size(); position-- > 0;)
      assignment[order[position]] =
          choices[position].best[indexOf(choices[position].scope, domains, assignment)];
    return assignment;
  }

private:
  static constexpr size_t kFixed = SIZE_MAX;

  struct Term {
    const CostTable *table;
    /// Between its entries for two values of the variable being eliminated.
    size_t stride;
  };

  void file(const CostTable &table) {
    size_t first = kFixed;
    for (int variable : table.scope)
      first = std::min(first, rank[variable]);
    if (first != kFixed)
      buckets[first].push_back(&table);
  }

  /// The variables that share a table with `variable`, and are not fixed.
  std::vector<int> neighboursIn(const std::vector<const CostTable *> &tables, int variable) const {
    std::vector<int> scope;
    for (const CostTable *table : tables)
      for (int other : table->scope)
        if (other != variable && rank[other] != kFixed && std::ranges::find(scope, other) == scope.end())
          scope.push_back(other);
    return scope;
  }

  /// Shows `visit` the cost of each value of `variable`, for each combination of `scope` in turn. A table is
  /// added in again only when one of its own variables has changed.
  template <typename Visit>
  void sweep(const std::vector<const CostTable *> &tables, const std::vector<int> &scope, int variable,
             const Visit &visit) {
    // Level i holds the tables whose last variable in `scope` is its i-th, counting from 1.
    size_t depth = scope.size();
    levels.resize(std::max(levels.size(), depth + 1));
    std::for_each_n(levels.begin(), depth + 1, [](std::vector<Term> &terms) { terms.clear(); });
    for (const CostTable *table : tables) {
      size_t level = depth;
      while (level > 0 && std::ranges::count(table->scope, scope[level - 1]) == 0)
        --level;
      size_t stride = 1;
      for (auto other = table->scope.rbegin(); *other != variable; ++other)
        stride *= domains[*other];
      levels[level].push_back({table, stride});
    }

    size_t values = domains[variable];
    sums.assign((depth + 2) * values, Cost());
    assignment[variable] = 0;
    for (int other : scope)
      assignment[other] = 0;
    for (size_t stale = 0;;) {
      for (size_t level = stale; level <= depth; ++level) {
        Cost *sum = &sums[(level + 1) * values];
        std::copy_n(sum - values, values, sum);
        for (auto [table, stride] : levels[level]) {
          const Cost *costs = &table->costs[indexOf(table->scope, domains, assignment)];
          for (size_t value = 0; value < values; ++value)
            sum[value] += costs[value * stride];
        }
      }
      visit(std::span(sums).last(values));
      for (stale = depth; stale > 0 && ++assignment[scope[stale - 1]] == domains[scope[stale - 1]]; --stale)
        assignment[scope[stale - 1]] = 0;
      if (stale == 0)
        return;
    }
  }

  Choice eliminate(size_t position) {
    pollInterrupt();
    int variable = order[position];
    const std::vector<const CostTable *> &tables = buckets[position];
    std::vector<int> scope = neighboursIn(tables, variable);

    size_t size = 1;
    for (int other : scope)
      size *= domains[other];
    CostTable &message = messages[position];
    message = {scope, {}};
    message.costs.reserve(size);
    Choice choice{scope, {}};
    choice.best.reserve(size);
    sweep(tables, scope, variable, [&](std::span<const Cost> costs) {
      auto best = std::ranges::min_element(costs);
      message.costs.push_back(*best);
      choice.best.push_back(static_cast<uint16_t>(best - costs.begin()));
    });
    release(tables);
    file(message);
    return choice;
  }

  void release(const std::vector<const CostTable *> &tables) {
    for (const CostTable *table : tables)
      if (std::less_equal<>()(messages.data(), table) &&
          std::less<>()(table, messages.data() + messages.size()))
        messages[table - messages.data()] = {};
  }

  const std::vector<int> &domains;
  std::vector<int> order;
  std::vector<int> assignment;
  std::vector<size_t> rank;
  std::vector<std::vector<const CostTable *>> buckets;
  std::vector<CostTable> messages;
  /// Room for `sweep`.
  std::vector<std::vector<Term>> levels;
  std::vector<Cost> sums;
};

} // namespace

Cost CostProblem::evaluate(const std::vector<int> &assignment) const {
  Cost total;
  for (const CostTable &table : tables)
    total += table.costs[indexOf(table.scope, domains, assignment)];
  return total;
}

CostSolution minimise(const CostProblem &problem, const std::vector<int> &start, int64_t stepLimit) {
  require(start.size() == problem.domains.size(), "each variable has a first value");
  std::vector<int> order = Ordering(problem, stepLimit, 0).run();
  CostSolution solution{start, {}, order.size() == problem.domains.size()};
  if (solution.exact)
    solution.assignment = Eliminator(problem, order, start).run();
  for (int turn = 0; turn < kImprovementTurns && !solution.exact; ++turn) {
    if (turn > 0 || stepLimit > kMaxTurnStep)
      order = Ordering(problem, std::min(stepLimit, kMaxTurnStep), turn).run();
    solution.assignment = Eliminator(problem, order, solution.assignment).run();
  }
  solution.cost = problem.evaluate(solution.assignment);
  return solution;
}

} // namespace torch_layout
