// Carries out a plan. It decides nothing.
#include "torch-layout/Core/Interrupt.h"
#include "torch-layout/Core/Layouts.h"
#include "torch-layout/Layout/Materialiser.h"
#include "torch-layout/Layout/PlanLayouts.h"
#include "torch-layout/Torch/Rebuild.h"

namespace torch_layout {

namespace {

/// For each of `dims`, the one of `old` that it equals; empty unless they are a permutation.
std::vector<int> matchDims(const Dims &old, const Dims &dims) {
  std::vector<int> from;
  for (const Order &dim : dims)
    for (int index = 0; index < std::ssize(old); ++index)
      if (old[index] == dim && std::ranges::find(from, index) == from.end()) {
        from.push_back(index);
        break;
      }
  return from.size() == dims.size() && from.size() == old.size() ? from : std::vector<int>();
}

class Applier {
public:
  Applier(torch::Lookup &lookup, const BlockGraph &block, const Plan &plan, LayoutLog *log,
          ir::Operation first)
      : block(block), graph(block.graph), plan(plan), log(log), builder(lookup, {first}),
        tensors(builder, block) {}

  /// Returns the ops that may have become dead.
  std::vector<ir::Operation> run() {
    auto query = block.queries.begin();
    for (int index = 0; index <= std::ssize(graph.nodes); ++index) {
      for (; query != block.queries.end() && query->position == index; ++query)
        updateQuery(*query);
      if (index < std::ssize(graph.nodes) && block.nodes[index].op && !graph.nodes[index].flexible)
        updateNode(index);
    }
    for (auto [op, tensor] : block.movements)
      if (plan.rebuilt[tensor] || tensors.isRebuilt(tensor))
        retired.push_back(op);
    return std::move(retired);
  }

private:
  /// An operand that is already in the order needed shows where unit dimensions are best put.
  FormHint findHint(const Node &node, const Order &layout) const {
    for (int index = 0; index < node.operandCount && node.rule.axisDims.empty(); ++index) {
      const Port &port = node.ports[index];
      if (!plan.rebuilt[port.tensor] || !decidesLayout(node, port) || port.rule.missing == Missing::OwnLayout)
        continue;
      Dims stored = tensors.storedDims(port.tensor);
      if (flatten(stored) == portOrder(node, port, layout) &&
          (tensors.isRebuilt(port.tensor) || !layout.isIdentity()))
        return {index, std::move(stored)};
    }
    return {};
  }

  /// A `linear` is planned as a matmul, which reads its weight the other way round. Only as one does it lose
  /// the permute of a weight that is no constant.
  bool losesWeightPermute(int index) const {
    const torch::Reading &reading = block.nodes[index].reading;
    if (!reading.understood || !reading.row->has(torch::Arg::RightTransposed))
      return false;
    const Node &node = graph.nodes[index];
    const Port &weight = node.ports[1];
    return plan.rebuilt[weight.tensor] && weight.permutes > 0 &&
           graph.tensors[weight.tensor].source != Source::Flexible &&
           flatten(weight.dims) != portOrder(node, weight, plan.layouts[index]);
  }

  /// Nothing if the op can stay as it is.
  std::optional<Form> newForm(int index) const {
    const Node &node = graph.nodes[index];
    const Order &layout = plan.layouts[index];
    FormHint hint = findHint(node, layout);
    // A reshape whose factors clash has no shape of its own to keep.
    bool isReshape = block.nodes[index].is(torch::Kind::Reshape);
    if (node.stale || !layout.isIdentity() || losesWeightPermute(index) ||
        (isReshape && plan.rebuilt[node.ports.back().tensor]))
      return formOf(graph, node, layout, hint);
    if (hint.port < 0 || hint.dims == node.ports[hint.port].dims)
      return std::nullopt;
    Form form = formOf(graph, node, layout, hint);
    return form.ports[hint.port] == hint.dims ? std::optional(std::move(form)) : std::nullopt;
  }

  bool isUpToDate(const Node &node, const Port &port) const {
    const Tensor &tensor = graph.tensors[port.tensor];
    if (tensors.isRebuilt(port.tensor) || graph.nodes[tensor.producer.node].stale)
      return false;
    if (tensor.source == Source::Flexible)
      return !hasFoldablePermute(graph, node, port);
    return !plan.rebuilt[port.tensor] || (port.permutes == 0 && port.rule.lowered.empty() &&
                                          graph.port(tensor.producer).rule.lowered.empty());
  }

  std::vector<ir::Value> operandsFor(int index, const std::optional<Form> &form) {
    const Node &node = graph.nodes[index];
    std::vector<ir::Value> operands = block.nodes[index].reading.operands;
    bool isReshape = form && block.nodes[index].reading.row->kind == torch::Kind::Reshape;
    for (int at = 0; at < node.operandCount; ++at) {
      const Port &port = node.ports[at];
      const Dims &dims = form ? form->ports[at] : port.dims;
      if (dims == port.dims && !isReshape && isUpToDate(node, port))
        continue;
      // One permute may stand right before the op: a weight's, or one that cancels the lowering's own.
      int rank = static_cast<int>(dims.size());
      Order last = form && at == form->transposedWeight ? swapWithNext(rank, rank - 2) : port.rule.lowered;
      operands[at] = last.empty()
                         ? tensors.get(port.tensor, dims)
                         : builder.permute(tensors.get(port.tensor, last.apply(dims)), last.inverse());
    }
    return operands;
  }

  void retireProducer(ir::Value value) {
    if (ir::Operation op = value.definingOp())
      retired.push_back(op);
  }

  void updateNode(int index) {
    pollInterrupt();
    const Node &node = graph.nodes[index];
    const NodeSource &source = block.nodes[index];
    builder.moveBefore(source.op);
    std::optional<Form> form = newForm(index);
    std::vector<ir::Value> operands = operandsFor(index, form);
    if (form) {
      std::vector<ir::Value> results = tensors.build(index, *form, std::move(operands));
      for (size_t at = 0; at < results.size(); ++at) {
        size_t port = node.operandCount + at;
        tensors.define(node.ports[port].tensor, {results[at], form->ports[port]});
        retireProducer(source.reading.results[at]);
        retireProducer(results[at]);
      }
      logLayout(index, results.front().definingOp(), *form);
      return;
    }
    if (operands == source.reading.operands)
      return;
    std::ranges::for_each(source.reading.operands, [&](ir::Value old) { retireProducer(old); });
    for (size_t at = 0; at < source.captures.size(); ++at)
      source.captures[at].set(operands[at]);
    if (source.captures.empty()) {
      std::ranges::for_each(source.op.operands(), [&](ir::Value old) { retireProducer(old); });
      torch::setOperands(builder, source.op, source.reading.slots, operands);
    }
  }

  void logLayout(int index, ir::Operation rebuilt, const Form &form) {
    if (log == nullptr)
      return;
    const Order &layout = plan.layouts[index];
    std::vector<int> order = form.loops.empty() ? std::vector<int>(layout.begin(), layout.end()) : form.loops;
    if (auto earlier = log->find(block.nodes[index].op.key()); earlier != log->end()) {
      if (earlier->second.size() == graph.nodes[index].rule.loops.size() && !form.loops.empty())
        for (int &loop : order)
          loop = loop < 0 ? loop : earlier->second[loop];
      log->erase(earlier);
    }
    if (rebuilt && !layout.isIdentity())
      (*log)[rebuilt.key()] = std::move(order);
  }

  /// Keeps an op that needs only a shape from holding on to a value that is otherwise dead.
  void updateQuery(const QuerySource &source) {
    if (!tensors.isRebuilt(source.tensor) && !(plan.rebuilt[source.tensor] && source.permuted))
      return;
    ir::Value old = source.op.operand(source.query.operand);
    retireProducer(old);
    builder.moveBefore(source.op);
    ShapedValue shaped = tensors.produced(source.tensor);
    switch (source.query.asks) {
    case torch::Query::Asks::Size:
      source.op.result().replaceAllUsesWith(tensors.size(source.tensor, source.size));
      retired.push_back(source.op);
      return;
    case torch::Query::Asks::Dtype:
      source.op.setOperand(source.query.operand, shaped.value);
      return;
    case torch::Query::Asks::Symbols:
      std::vector<int> from = matchDims(graph.port(graph.tensors[source.tensor].producer).dims, shaped.dims);
      bool isOwnResult =
          old == block.valueOf(source.tensor) && old.definingOp() &&
          block.nodes[graph.tensors[source.tensor].producer.node].reading.row->kind != torch::Kind::Reshape;
      ir::Attribute map = source.op.attribute("shape_expressions").withMapResults(from);
      if (isOwnResult && map) {
        source.op.setOperand(0, shaped.value);
        source.op.setAttribute("shape_expressions", map);
      } else {
        source.op.erase();
      }
      return;
    }
  }

  const BlockGraph &block;
  const Graph &graph;
  const Plan &plan;
  LayoutLog *log;
  torch::Builder builder;
  Materialiser tensors;
  std::vector<ir::Operation> retired;
};

} // namespace

bool applyPlan(torch::Lookup &lookup, const BlockGraph &block, const Plan &plan, LayoutLog *log) {
  auto hasWork = [&](const Node &node) {
    return std::any_of(node.ports.begin(), node.ports.begin() + node.operandCount,
                       [&](const Port &port) { return hasFoldablePermute(block.graph, node, port); });
  };
  if (std::ranges::count(plan.rebuilt, true) == 0 && std::ranges::none_of(block.graph.nodes, hasWork))
    return false;
  lookup.eraseDead(Applier(lookup, block, plan, log, block.body.front()).run());
  return true;
}

} // namespace torch_layout
