#include "torch-layout/Layout/Ends.h"

namespace torch_layout {

namespace {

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

} // namespace

void changeSignature(Workspace &work, const Orders &inputs, const Orders &outputs) {
  ir::Operation function = work.function;
  ir::Block body = function.blocks().front();
  torch::Builder builder(work.lookup, {body.front()});
  for (const auto &entry : inputs) {
    ir::Value argument = body.arguments()[entry.first];
    const Order &order = entry.second;
    argument.retype(builder.reshaped(argument, order.apply(torch::shapeOf(argument))),
                    [&] { return builder.permute(argument, order.inverse()); });
  }
  for (ir::Operation end : torch::returnsOf(function)) {
    builder.moveBefore(end);
    for (const auto &[index, layout] : outputs)
      end.setOperand(index, builder.permute(end.operand(index), layout));
  }
  torch::updateType(function);
  work.noteChange(true);
}

void restoreSignature(Workspace &work, const Orders &inputs, const Orders &outputs) {
  ir::Block body = work.function.blocks().front();
  for (const auto &entry : outputs) {
    ir::Operation permute = body.terminator().operand(entry.first).definingOp();
    body.terminator().setOperand(entry.first, permute.operand(0));
    work.lookup.eraseDead({permute});
  }
  for (const auto &[index, layout] : inputs) {
    ir::Value argument = body.arguments()[index];
    ir::Operation permute = argument.onlyUser();
    Shape shape = layout.inverse().apply(torch::shapeOf(argument));
    argument.setType(ir::Type::valueTensor(work.function.context(), shape, argument.type().tensorDtype()));
    if (permute) {
      permute.result().replaceAllUsesWith(argument);
      work.lookup.eraseDead({permute});
    }
  }
  torch::updateType(work.function);
  work.noteChange(true);
}

void chooseLayouts(Workspace &work, Orders &inputs, Orders &outputs, bool pinsMatmuls) {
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
  for (Node &node : graph.nodes)
    node.rule.pinned =
        node.rule.pinned || (pinsMatmuls && node.rule.arrangement == Arrangement::Matmul && !node.stale);
  for (auto &[index, layout] : inputs) {
    int tensor = block->tensorOf(body.arguments()[index]);
    if (tensor < 0)
      continue;
    End &end = ends.emplace_back(End{&layout, graph.tensors[tensor].producer.node, {}});
    graph.nodes[end.node] = freeEnd(graph.nodes[end.node].ports.front(), 0, end.dims);
  }
  int last = static_cast<int>(block->nodes.size()) - 1;
  for (int port = 0; last >= 0 && torch::isReturn(body.terminator()) &&
                     block->nodes[last].op == body.terminator() && port < graph.nodes[last].operandCount;
       ++port) {
    auto found = outputs.find(block->nodes[last].reading.slots[port].operand);
    if (found == outputs.end())
      continue;
    End &end = ends.emplace_back(End{&found->second, static_cast<int>(graph.nodes.size()), {}});
    for (PortRef &user : graph.tensors[graph.port({last, port}).tensor].users)
      if (user.node == last && user.port == port)
        user = {end.node, 0};
    graph.nodes.push_back(freeEnd(graph.port({last, port}), 1, end.dims));
  }
  Plan plan = work.plan(std::move(*block), /*prove=*/false).plan;
  for (const End &end : ends) {
    Order chosen;
    const auto *item = plan.layouts[end.node].begin();
    for (int dim : *end.layout)
      chosen.push_back(std::ranges::count(end.dims, dim) > 0 ? end.dims[*item++] : dim);
    *end.layout = chosen;
  }
}

} // namespace torch_layout
