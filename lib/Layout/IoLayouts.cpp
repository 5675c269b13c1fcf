// Gives the arguments and results of a public function their layouts. For "auto", it plans with free ends.
// When: The user asks for `input_layouts`, `output_layouts` or `channels_last_io`, once for each function.
#include "torch-layout/Layout/PlanLayouts.h"

namespace torch_layout {

namespace {

/// Marks a function whose signature has been changed, so that a second run leaves it.
constexpr std::string_view kMarker = "torch_layout.channels_last_io";

/// State keeps its layout, which its first value has too.
std::vector<ir::Value> ownArguments(ir::Operation function) {
  return torch::withoutState(function, function.blocks().front().arguments());
}

std::vector<ir::Value> ownResults(ir::Operation function) {
  return torch::withoutState(function, torch::resultsOf(function));
}

/// -1 for anything but a dense value tensor of known rank.
int rankOf(ir::Value value) {
  int rank = static_cast<int>(torch::shapeOf(value).size());
  return value.type().isDense() && rank <= Order::kCapacity ? rank : -1;
}

bool shouldChange(ir::Operation function, const Options &options) {
  return (options.channelsLastIo || !options.inputLayouts.empty() || !options.outputLayouts.empty()) &&
         torch::isPublic(function) && !function.attribute(kMarker);
}

IoLayouts layoutsFor(const std::vector<ir::Value> &values, IoLayouts given, const Options &options) {
  for (int index = 0; options.channelsLastIo && index < std::ssize(values); ++index)
    if (rankOf(values[index]) == 4)
      given.try_emplace(index, channelsLast(4));
  return given;
}

void checkLayouts(const std::string &what, const std::vector<ir::Value> &values, const IoLayouts &layouts,
                  ir::Operation function) {
  for (const auto &[index, layout] : layouts) {
    std::string name = what + " " + std::to_string(index) + " of @" + torch::nameOf(function);
    if (index < 0 || index >= std::ssize(values))
      throw std::invalid_argument("a layout is given for " + name + ", which has " +
                                  std::to_string(values.size()));
    if (layout && layout->size() != rankOf(values[index]))
      throw std::invalid_argument("a layout of " + std::to_string(layout->size()) + " dims is given for " +
                                  name + ", which is " + values[index].type().str());
  }
}

void changeSignature(Workspace &work, const IoLayouts &inputs, const IoLayouts &outputs) {
  ir::Operation function = work.function;
  ir::Block body = function.blocks().front();
  torch::Builder builder(work.lookup, {body.front()});
  for (const auto &[index, layout] : inputs) {
    if (!layout)
      continue;
    if (work.report != nullptr)
      work.report->inputLayouts.emplace(index, *layout);
    ir::Value argument = body.arguments()[index];
    const Order &order = *layout;
    argument.retype(builder.reshaped(argument, order.apply(torch::shapeOf(argument))),
                    [&] { return builder.permute(argument, order.inverse()); });
  }
  for (ir::Operation end : torch::returnsOf(function)) {
    builder.moveBefore(end);
    for (const auto &[index, layout] : outputs) {
      if (layout)
        end.setOperand(index, builder.permute(end.operand(index), *layout));
      if (layout && work.report != nullptr)
        work.report->outputLayouts.emplace(index, *layout);
    }
  }
  torch::updateType(function);
  work.noteChange(true);
}

/// A node that takes the one tensor of `port` in any order of its dimensions. Item i is dimension `dims[i]`.
Node freeEnd(Port port, int operandCount, std::vector<int> &dims) {
  Node node{.rule = {.arrangement = Arrangement::Any}, .operandCount = operandCount};
  port.itemLeaves.clear();
  for (int dim = 0; dim < std::ssize(port.dims); ++dim) {
    if (port.dims[dim].empty())
      continue;
    node.items.push_back({static_cast<int>(dims.size())});
    port.itemLeaves.push_back(port.dims[dim]);
    dims.push_back(dim);
  }
  node.rule.loops.resize(dims.size());
  node.ports = {std::move(port)};
  return node;
}

/// Fills in the layouts that are open. Dimensions of size 1 stay where they are.
void chooseLayouts(Workspace &work, IoLayouts &inputs, IoLayouts &outputs) {
  ir::Block body = work.function.blocks().front();
  std::optional<BlockGraph> block = work.read(body);
  if (!block)
    return;
  struct End {
    Order *layout;
    int node;
    std::vector<int> dims;
  };
  std::vector<End> ends;
  Graph &graph = block->graph;
  for (auto &[index, layout] : inputs) {
    int tensor = block->tensorOf(body.arguments()[index]);
    if (tensor < 0 || !layout)
      continue;
    End &end = ends.emplace_back(End{&*layout, graph.tensors[tensor].producer.node, {}});
    graph.nodes[end.node] = freeEnd(graph.nodes[end.node].ports.front(), 0, end.dims);
  }
  int last = static_cast<int>(block->nodes.size()) - 1;
  for (int port = 0; last >= 0 && torch::isReturn(body.terminator()) &&
                     block->nodes[last].op == body.terminator() && port < graph.nodes[last].operandCount;
       ++port) {
    auto found = outputs.find(block->nodes[last].reading.slots[port].operand);
    if (found == outputs.end())
      continue;
    std::optional<Order> &layout = found->second;
    if (!layout)
      continue;
    End &end = ends.emplace_back(End{&*layout, static_cast<int>(graph.nodes.size()), {}});
    for (PortRef &user : graph.tensors[graph.port({last, port}).tensor].users)
      if (user.node == last && user.port == port)
        user = {end.node, 0};
    graph.nodes.push_back(freeEnd(graph.port({last, port}), 1, end.dims));
  }
  Plan plan = planBlock(work.lookup, std::move(*block), /*prove=*/false).plan;
  for (const End &end : ends) {
    Order chosen;
    const auto *item = plan.layouts[end.node].begin();
    for (int dim : *end.layout)
      chosen.push_back(std::ranges::count(end.dims, dim) > 0 ? end.dims[*item++] : dim);
    *end.layout = chosen;
  }
}

/// Those of `layouts` that are left to us, each as it is today.
IoLayouts openOnes(const IoLayouts &layouts, const std::vector<ir::Value> &values) {
  IoLayouts open;
  for (const auto &[index, layout] : layouts)
    if (!layout && rankOf(values[index]) >= 0)
      open.emplace(index, Order::identity(rankOf(values[index])));
  return open;
}

} // namespace

void checkSignaturesMayChange(ir::Operation scope, const Options &options) {
  std::unordered_set<std::string_view> changing;
  for (ir::Operation function : torch::functionsIn(scope)) {
    if (!shouldChange(function, options))
      continue;
    changing.insert(function.attribute("sym_name").asString());
    checkLayouts("argument", ownArguments(function), options.inputLayouts, function);
    checkLayouts("result", ownResults(function), options.outputLayouts, function);
  }
  for (ir::Operation op : changing.empty() ? std::vector<ir::Operation>() : scope.descendants()) {
    std::string_view callee = torch::calleeOf(op);
    if (changing.contains(callee) &&
        (torch::takesAddress(op) || !layoutsFor(op.operands(), options.inputLayouts, options).empty() ||
         !layoutsFor(op.results(), options.outputLayouts, options).empty()))
      throw std::invalid_argument((options.channelsLastIo ? "channels_last_io" : "a layout") +
                                  std::string(" would change the signature of @") + std::string(callee) +
                                  ", which is called at " + op.location().str() + "; make it private");
  }
}

bool applyIoLayouts(Workspace &work) {
  ir::Operation function = work.function;
  const Options &options = work.lookup.options();
  if (!shouldChange(function, options))
    return false;
  std::vector<ir::Value> arguments = ownArguments(function);
  changeSignature(work, layoutsFor(arguments, options.inputLayouts, options),
                  layoutsFor(ownResults(function), options.outputLayouts, options));
  IoLayouts inputs = openOnes(options.inputLayouts, arguments);
  IoLayouts outputs = openOnes(options.outputLayouts, ownResults(function));
  if (!inputs.empty() || !outputs.empty()) {
    chooseLayouts(work, inputs, outputs);
    changeSignature(work, inputs, outputs);
  }
  function.setAttribute(kMarker, ir::Attribute::unit(function.context()));
  return true;
}

} // namespace torch_layout
