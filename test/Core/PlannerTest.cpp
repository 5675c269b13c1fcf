#include "Random.h"

#include "torch-layout/Core/GraphBuilder.h"
#include "torch-layout/Core/Layouts.h"
#include "torch-layout/Core/Planner.h"

#include <gtest/gtest.h>

#include <set>

namespace torch_layout::test {
namespace {

constexpr int kRank = 3;
constexpr int kExtent = 5;

/// Pointwise ops on cubes, so that any permute fits anywhere. Element sizes make the costs differ.
Graph randomGraph(Random &random, int ops) {
  auto cube = [&] { return ResultInfo{Shape(kRank, kExtent), int64_t{1} << random.below(4)}; };
  GraphBuilder builder;
  std::vector<View> values{builder.addInput(cube(), Source::Activation),
                           builder.addInput(cube(), Source::Activation)};
  auto pick = [&] {
    const View &view = values[random.below(values.size())];
    return GraphBuilder::permute(view, random.permutation(kRank));
  };
  PortRule port{{{0, 0}, {1, 1}, {2, 2}}, Missing::Unit, {}};
  for (int index = 0; index < ops; ++index) {
    std::vector<View> operands(1 + random.below(3));
    std::ranges::generate(operands, pick);
    Rule rule{Arrangement::Any,
              Behaviour::Pointwise,
              std::vector<Loop>(kRank),
              std::vector(operands.size(), port),
              {port}};
    values.push_back(builder.addOp(rule, operands, {cube()}).front());
  }
  builder.addOp(Rule::barrier(3, 0), {values.back(), pick(), pick()}, {});
  return builder.finish();
}

/// Each order that a tensor is needed in, beyond the one that it is made in, is one permute.
int64_t bytesMoved(const Graph &graph, const std::vector<Order> &layouts) {
  std::vector<std::set<Order>> orders(graph.tensors.size());
  for (size_t node = 0; node < graph.nodes.size(); ++node)
    for (const Port &port : graph.nodes[node].ports)
      orders[port.tensor].insert(portOrder(graph.nodes[node], port, layouts[node]));
  int64_t bytes = 0;
  for (size_t tensor = 0; tensor < orders.size(); ++tensor)
    bytes += graph.tensors[tensor].bytes() * (std::ssize(orders[tensor]) - 1);
  return bytes;
}

int64_t bruteForce(const Graph &graph) {
  std::vector<std::vector<Order>> choices;
  std::vector<int> domains;
  for (const Node &node : graph.nodes) {
    Order layout = node.inputLayout();
    choices.push_back({layout});
    while (std::ranges::next_permutation(layout).found)
      choices.back().push_back(layout);
    domains.push_back(static_cast<int>(choices.back().size()));
  }
  int64_t best = INT64_MAX;
  std::vector<int> values(domains.size(), 0);
  for (bool more = true; more; more = advance(values, domains)) {
    std::vector<Order> layouts(values.size());
    for (size_t node = 0; node < values.size(); ++node)
      layouts[node] = choices[node][values[node]];
    best = std::min(best, bytesMoved(graph, layouts));
  }
  return best;
}

/// As if each tensor were permuted so often today that any plan is better.
Plan planAfresh(const Graph &graph) {
  return planLayouts(graph, std::vector(graph.tensors.size(), Permutes{9}), {.prove = true});
}

TEST(Planner, PlanEqualsBruteForce) {
  for (int seed = 0; seed < 150; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    Graph graph = randomGraph(random, 2 + (seed % 4));
    Plan plan = planAfresh(graph);
    EXPECT_TRUE(plan.provenMinimal);
    EXPECT_EQ(bytesMoved(graph, plan.layouts), bruteForce(graph));
  }
}

TEST(Planner, ATangleIsPlannedButNotCalledMinimal) {
  Random random(0);
  Graph graph = randomGraph(random, 300);
  Plan plan = planAfresh(graph);
  std::vector<Order> given(graph.nodes.size());
  std::ranges::transform(graph.nodes, given.begin(), &Node::inputLayout);
  EXPECT_FALSE(plan.provenMinimal);
  EXPECT_LT(bytesMoved(graph, plan.layouts), bytesMoved(graph, given));
}

TEST(Planner, APlanThatIsNoCheaperIsNotApplied) {
  GraphBuilder builder;
  View input = builder.addInput({{2, 3}, 4}, Source::Activation);
  builder.addOp(Rule::barrier(1, 0), {GraphBuilder::permute(input, {1, 0})}, {});
  Graph graph = builder.finish();
  EXPECT_EQ(planLayouts(graph, {Permutes{1}}, {.prove = true}).rebuilt, std::vector{false});
  EXPECT_EQ(planLayouts(graph, {Permutes{2}}, {.prove = true}).rebuilt, std::vector{true});
}

TEST(Planner, TakesTwoPermutesWhereOneWouldExceedTheRank) {
  ResultInfo info{{2, 3, 5, 7}, 4};
  PortRule port{{{0, 0}, {1, 1}, {2, 2}, {3, 3}}, Missing::Unit, {}};
  Rule rule{Arrangement::Any, Behaviour::Pointwise, std::vector<Loop>(4), {port}, {port}};
  GraphBuilder builder;
  View view = builder.addInput(info, Source::Activation);
  for (int index = 0; index < 3; ++index) {
    std::swap(info.shape[0], info.shape[1]);
    view = builder.addOp(rule, {GraphBuilder::permute(view, {1, 0, 2, 3})}, {info}).front();
  }
  builder.addOp(Rule::barrier(1, 0), {GraphBuilder::permute(view, {0, 1, 3, 2})}, {});
  Graph graph = builder.finish();
  std::vector<Permutes> today(graph.tensors.size(), {.all = 1});
  EXPECT_EQ(planLayouts(graph, today, {}).traffic.permutes, 1);
  EXPECT_EQ(planLayouts(graph, today, {.maxRank = 3}).traffic.permutes, 2);
}

} // namespace
} // namespace torch_layout::test
