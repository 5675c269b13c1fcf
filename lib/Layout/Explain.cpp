// Counts a block's permutes, and says what keeps each in place.
#include "torch-layout/Core/Layouts.h"
#include "torch-layout/Layout/Census.h"
#include "torch-layout/Layout/Workspace.h"

namespace torch_layout {

namespace {

/// A dynamic dimension may be a product of factors that only the graph knows.
int64_t bytesOf(torch::Lookup &lookup, const Move &move, const std::optional<BlockGraph> &block) {
  if (!movesData(move.shape, move.permutation))
    return 0;
  if (int tensor = block ? block->tensorOf(move.source) : -1; block && tensor >= 0)
    return block->graph.tensors[tensor].bytes();
  const torch::TensorType *type = lookup.tensorType(move.source);
  return assumedBytes(move.shape, type != nullptr ? type->elementBytes
                                                  : (move.source.type().tensorDtype().bitWidth() + 7) / 8);
}

std::string whyFixed(torch::Kind kind, const Target &target, bool isLowered) {
  if (kind == torch::Kind::Matmul)
    return target.profile.transposesWeightProducts
               ? "a matmul needs its batch, rows and columns apart, in this order or transposed"
               : "a matmul needs its batch, rows and columns apart, in this order";
  if (kind != torch::Kind::Convolution && kind != torch::Kind::Window)
    return "its sizes or factors do not line up with those of its operands";
  return target.lowering.takesImagesChannelsLast || isLowered
             ? "its lowering to " + target.lowering.name + " fixes where the channels go"
             : "it takes channels before the spatial dims";
}

const char *absorbLevelFor(torch::Kind kind, const Target &target) {
  if (!target.profile.absorbs && (kind == torch::Kind::Matmul || kind == torch::Kind::Convolution))
    return "--absorb auto";
  return kind == torch::Kind::Matmul && !target.profile.transposesWeightProducts ? "--absorb all" : "";
}

bool isFlatArgReduction(ir::Operation op, const torch::Row &row) {
  return row.kind == torch::Kind::Reduce && row.has(torch::Arg::Dim) &&
         torch::isNone(op.operand(row.indexOf(torch::Arg::Dim)));
}

/// Finds, on each side of a permute, the nearest op that has no choice of layout.
class Explainer {
public:
  Explainer(torch::Lookup &lookup, const BlockGraph &block)
      : lookup(lookup), block(block), graph(block.graph), upstream(graph.nodes.size()),
        downstream(graph.nodes.size()) {
    for (int index = 0; index < std::ssize(graph.nodes); ++index) {
      upstream[index] = findUpstream(index);
      if (block.nodes[index].op)
        nodeOfOp.try_emplace(block.nodes[index].op.key(), index);
    }
    for (int index = static_cast<int>(graph.nodes.size()) - 1; index >= 0; --index)
      downstream[index] = findDownstream(index);
  }

  bool isFixed(int node) const {
    return graph.nodes[node].rule.arrangement != Arrangement::Any || graph.nodes[node].rule.pinned;
  }

  bool isPermuted(PortRef user) const {
    return inputOrder(graph, user) != inputOrder(graph, graph.tensors[graph.port(user).tensor].producer);
  }

  /// The first node that takes what `op` gives, or -1.
  int nodeAt(ir::Operation op) const {
    while (!nodeOfOp.contains(op.key())) {
      std::vector<ir::Use> uses = op.resultCount() > 0 ? op.result().uses() : std::vector<ir::Use>();
      std::erase_if(
          uses, [&](ir::Use use) { return torch::isQuery(lookup, use) || use.owner.block() != block.body; });
      if (uses.empty())
        return -1;
      op = uses.back().owner;
    }
    return nodeOfOp.at(op.key());
  }

  Report::Pin before(int tensor) const {
    return describe(tensor < 0 ? -1 : upstream[graph.tensors[tensor].producer.node]);
  }
  Report::Pin after(int node) const { return describe(node < 0 ? -1 : downstream[node]); }

private:
  bool carriesLayout(PortRef user) const {
    const Tensor &tensor = graph.tensors[graph.port(user).tensor];
    return tensor.source == Source::Activation && tensor.leaves.size() > 1 && !isPermuted(user);
  }

  int findUpstream(int index) const {
    for (int port = 0; !isFixed(index) && port < graph.nodes[index].operandCount; ++port)
      if (carriesLayout({index, port}))
        if (int pin = upstream[graph.tensors[graph.port({index, port}).tensor].producer.node]; isFixed(pin))
          return pin;
    return index;
  }

  int findDownstream(int index) const {
    const Node &node = graph.nodes[index];
    for (size_t port = node.operandCount; !isFixed(index) && port < node.ports.size(); ++port)
      for (PortRef user : graph.tensors[node.ports[port].tensor].users)
        if (carriesLayout(user) && isFixed(downstream[user.node]))
          return downstream[user.node];
    return index;
  }

  /// Leaves the order of `tensors` to the planner, if they are among the function's `ends`.
  std::string layoutOption(const char *side, const std::vector<ir::Value> &ends,
                           const std::vector<ir::Value> &tensors) const {
    std::string option;
    for (size_t index = 0; torch::isFunction(block.body.parent()) && index < ends.size(); ++index)
      if (std::ranges::count(tensors, ends[index]) > 0)
        option += (option.empty() ? "--" : " --") + (side + ("-layout " + std::to_string(index) + "=auto"));
    return option;
  }

  Report::Pin describe(int index) const {
    if (index < 0)
      return {"unknown", "unreadable", "its tensor is empty, too large or used only in another block"};
    const NodeSource &source = block.nodes[index];
    const torch::Row *row = source.reading.row;
    std::string name = block.nameOf(index);
    if (!source.op)
      return {name, "argument", "arguments keep their layout",
              layoutOption("input", block.body.arguments(), source.reading.results)};
    if (source.op == block.body.terminator())
      return {name, "result", "results keep their layout",
              layoutOption("output", source.op.operands(), source.reading.operands)};
    if (source.op.hasRegions())
      return {name, "fixed", "values keep their layout into and out of a branch or loop"};
    if (!isFixed(index))
      return {name, "cheapest", "it can change its layout, but no other choice moves fewer bytes"};
    if (row != nullptr && !row->reason.empty())
      return {name, "fixed", std::string(row->reason)};
    if (graph.nodes[index].rule.pinned)
      return {name, "fixed", "between convolutions, which the compiler transposes, it runs faster so",
              "--absorb all"};
    if (lookup.ordersOf(source.op) != nullptr)
      return {name, "fixed", "the target gives the order of its tensors"};
    if (row == nullptr)
      return {name, "no_rule", "it has no rule", "--pointwise-ops " + name + " (if it is pointwise)"};
    if (!source.reading.understood && isFlatArgReduction(source.op, *row))
      return {name, "unreadable", "with no dim, it gives a position in the flattened tensor",
              "a dim for " + name + " in the model"};
    if (!source.reading.understood)
      return {name, "unreadable", "its rule does not cover these axes, sizes or types"};
    return {name, "fixed", whyFixed(row->kind, lookup.target(), lookup.hasLoweredOrders(source.op)),
            absorbLevelFor(row->kind, lookup.target())};
  }

  torch::Lookup &lookup;
  const BlockGraph &block;
  const Graph &graph;
  std::vector<int> upstream;
  std::vector<int> downstream;
  std::unordered_map<const void *, int> nodeOfOp;
};

/// The report's permutes on one tensor, each with the node that it was made for.
using PermutesByTensor = std::unordered_map<int, std::vector<std::pair<int, int>>>;

void addGraph(const BlockGraph &block, const Explainer &explainer, const PermutesByTensor &permutes,
              const std::string &function, const LayoutLog &log, Report &report) {
  const Graph &graph = block.graph;
  std::vector<int> ids(graph.nodes.size(), -1);
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    const Node &node = graph.nodes[index];
    auto isActivation = [&](const Port &port) {
      return graph.tensors[port.tensor].source == Source::Activation;
    };
    if (std::ranges::none_of(node.ports, isActivation))
      continue;
    ir::Operation op = block.nodes[index].op;
    auto layout = log.find(op.key());
    ids[index] = static_cast<int>(report.nodes.size());
    report.nodes.push_back({function, block.nameOf(index), (op ? op : block.body.parent()).location().str(),
                            layout == log.end() ? std::vector<int>() : layout->second,
                            explainer.isFixed(index)});
    for (int port = 0; port < node.operandCount; ++port) {
      if (!isActivation(node.ports[port]))
        continue;
      int tensor = node.ports[port].tensor;
      Report::Edge &edge =
          report.edges.emplace_back(Report::Edge{ids[graph.tensors[tensor].producer.node], ids[index], {}});
      if (auto found = permutes.find(tensor);
          found != permutes.end() && explainer.isPermuted({index, port})) {
        auto own = std::ranges::find(found->second, index, &std::pair<int, int>::second);
        edge.permute = (own == found->second.end() ? found->second.front() : *own).first;
      }
    }
  }
}

} // namespace

void measureBlock(Workspace &work, ir::Block block, Report &report) {
  torch::Lookup &lookup = work.lookup;
  std::vector<Move> moves = activationMoves(lookup, work.constants(), block);
  bool dynamic = std::ranges::any_of(moves, [](const Move &move) { return !isStatic(move.shape); });
  std::optional<BlockGraph> graph = dynamic ? readBlock(lookup, work.constants(), block) : std::nullopt;
  report.hasDynamicSizes = report.hasDynamicSizes || dynamic;
  for (const Move &move : moves)
    report.before += {bytesOf(lookup, move, graph), 1};
  for (auto [kind, bytes] : findCopies(lookup, work.constants(), block))
    report.copiesBefore[kind] += {bytes, 1};
}

void explainBlock(Workspace &work, ir::Block body, Report &report) {
  torch::Lookup &lookup = work.lookup;
  std::optional<BlockGraph> block = work.read(body);
  std::optional<Explainer> explainer;
  if (block)
    explainer.emplace(lookup, *block);
  const Report::Pin unplanned{"unknown", "unreadable", "a tensor of this block has more than 32 factors"};
  for (auto [kind, bytes] : findCopies(lookup, work.constants(), body))
    report.copiesAfter[kind] += {bytes, 1};
  PermutesByTensor permutes;
  for (const Move &move : activationMoves(lookup, work.constants(), body)) {
    int64_t bytes = bytesOf(lookup, move, block);
    report.after += {bytes, 1};
    report.hasDynamicSizes = report.hasDynamicSizes || !isStatic(move.shape);
    Report::Permute permute{torch::nameOf(work.function),
                            move.shape,
                            move.permutation,
                            move.source.type().tensorDtype().str(),
                            bytes,
                            move.op.location().str(),
                            unplanned,
                            unplanned};
    if (block && explainer) {
      int tensor = block->tensorOf(move.source);
      int user = explainer->nodeAt(move.op);
      permute.before = explainer->before(tensor);
      permute.after = explainer->after(user);
      permutes[tensor].emplace_back(static_cast<int>(report.permutes.size()), user);
    }
    report.permutes.push_back(std::move(permute));
  }
  if (block && explainer)
    addGraph(*block, *explainer, permutes, torch::nameOf(work.function), work.log, report);
}

} // namespace torch_layout
