#include "torch-layout/Core/Elimination.h"

#include "torch-layout/Core/Interrupt.h"
#include "torch-layout/Core/Order.h"

#include <cmath>
#include <cstddef>
#include <queue>
#include <unordered_set>

namespace torch_layout {

namespace {

constexpr int kImprovementTurns = 4;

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
        if (a >= b || !edges.insert((static_cast<uint64_t>(a) << 32) | static_cast<uint64_t>(b)).second)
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
  std::unordered_set<uint64_t> edges;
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
    std::vector<Choice> choices;
    choices.reserve(order.size());
    for (size_t position = 0; position < order.size(); ++position)
      choices.push_back(eliminate(position));
    for (size_t position = order.size(); position-- > 0;)
      assignment[order[position]] =
          choices[position].best[indexOf(choices[position].scope, domains, assignment)];
    return assignment;
  }

private:
  static constexpr size_t kFixed = SIZE_MAX;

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

  Choice eliminate(size_t position) {
    pollInterrupt();
    int variable = order[position];
    const std::vector<const CostTable *> &tables = buckets[position];
    std::vector<int> scope = neighboursIn(tables, variable);

    // Each table's cursor moves by its own stride for each variable; the eliminated one comes last.
    size_t width = scope.size() + 1;
    std::vector<std::ptrdiff_t> strides(tables.size() * width, 0);
    std::vector<const Cost *> cursors;
    for (size_t index = 0; index < tables.size(); ++index) {
      const Cost *cursor = tables[index]->costs.data();
      std::ptrdiff_t stride = 1;
      for (size_t at = tables[index]->scope.size(); at-- > 0;) {
        int other = tables[index]->scope[at];
        if (rank[other] == kFixed)
          cursor += stride * assignment[other];
        else
          strides[(index * width) + (std::ranges::find(scope, other) - scope.begin())] = stride;
        stride *= domains[other];
      }
      cursors.push_back(cursor);
    }

    size_t size = 1;
    for (int other : scope)
      size *= domains[other];
    CostTable &message = messages[position];
    message = {scope, std::vector<Cost>(size, Cost::forbidden())};
    Choice choice{scope, std::vector<uint16_t>(size, 0)};
    std::vector<int> digits(scope.size(), 0);
    for (size_t entry = 0; entry < size; ++entry) {
      for (int value = 0; value < domains[variable]; ++value) {
        Cost sum;
        for (size_t index = 0; index < tables.size(); ++index)
          sum += cursors[index][value * strides[(index * width) + scope.size()]];
        if (sum < message.costs[entry]) {
          message.costs[entry] = sum;
          choice.best[entry] = static_cast<uint16_t>(value);
        }
      }
      for (size_t digit = scope.size(); digit-- > 0;) {
        bool wraps = ++digits[digit] == domains[scope[digit]];
        int step = wraps ? 1 - digits[digit] : 1;
        for (size_t index = 0; index < tables.size(); ++index)
          cursors[index] += step * strides[(index * width) + digit];
        if (!wraps)
          break;
        digits[digit] = 0;
      }
    }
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
  CostSolution solution{start, {}, false};
  for (int turn = 0; turn < kImprovementTurns && !solution.exact; ++turn) {
    std::vector<int> order = Ordering(problem, stepLimit, turn).run();
    solution.exact = order.size() == problem.domains.size();
    solution.assignment = Eliminator(problem, std::move(order), solution.assignment).run();
  }
  solution.cost = problem.evaluate(solution.assignment);
  return solution;
}

} // namespace torch_layout
