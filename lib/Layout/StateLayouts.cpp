// Stores each state in the order that suits its readers, such as keys as the matmul reads them, since no
// caller reads it. Its first value is reordered too. When: The function then moves fewer bytes, and the model
// does not go back to PyTorch.
#include "torch-layout/Layout/Census.h"
#include "torch-layout/Layout/Ends.h"
#include "torch-layout/Layout/PlanLayouts.h"
#include "torch-layout/Torch/State.h"

namespace torch_layout {

namespace {

Plan planOf(Workspace &work) {
  std::optional<BlockGraph> block = work.read(work.function.blocks().front());
  return block ? work.plan(std::move(*block), /*prove=*/false).plan : Plan();
}

int64_t bytesMovedToday(Workspace &work) {
  int64_t bytes = 0;
  for (const Move &move : activationMoves(work.lookup, work.constants(), work.function.blocks().front()))
    if (movesData(move.shape, move.permutation))
      bytes =
          saturatingSum(bytes, assumedBytes(move.shape, work.lookup.tensorType(move.source)->elementBytes));
  return bytes;
}

/// The keys of `orders` are indices of states.
std::pair<Orders, Orders> asEnds(const std::vector<torch::State> &states, const Orders &orders) {
  std::pair<Orders, Orders> ends;
  for (const auto &[index, order] : orders) {
    ends.first.emplace(states[index].argument, order);
    ends.second.emplace(states[index].result, order);
  }
  return ends;
}

/// The two ends of a state are planned apart, and so may disagree. The one that is read wins.
Orders proposed(Workspace &work, const std::vector<torch::State> &states, bool pinsMatmuls) {
  Orders orders;
  for (int index = 0; index < std::ssize(states); ++index)
    orders.emplace(index, Order::identity(states[index].order.size()));
  auto [inputs, outputs] = asEnds(states, orders);
  chooseLayouts(work, inputs, outputs, pinsMatmuls);
  for (auto &[index, order] : orders) {
    Order read = inputs[states[index].argument];
    order = read != order ? read : outputs[states[index].result];
  }
  std::erase_if(orders, [](const auto &entry) { return entry.second.isIdentity(); });
  return orders;
}

bool reorder(Workspace &work, std::vector<torch::State> &states, bool pinsMatmuls) {
  Orders orders = proposed(work, states, pinsMatmuls);
  if (orders.empty())
    return false;
  int64_t fixed = planOf(work).cost;
  int64_t today = bytesMovedToday(work);
  auto [inputs, outputs] = asEnds(states, orders);
  changeSignature(work, inputs, outputs);
  // A tie goes to the new order, if there is a permute to remove: its readers can then stay as written.
  if (Plan plan = planOf(work); plan.cost > fixed || (plan.cost == fixed && plan.traffic.bytes >= today)) {
    restoreSignature(work, inputs, outputs);
    return false;
  }
  for (const auto &[index, order] : orders)
    torch::reorder(work.lookup, work.function, states[index], order);
  torch::writeStates(work.function, states);
  return true;
}

} // namespace

bool planStateLayouts(Workspace &work) {
  std::vector<torch::State> states = torch::readStates(work.lookup, work.function);
  // A matmul could read keys the other way round too, but takes twice as long so.
  bool changed = !states.empty() && (reorder(work, states, /*pinsMatmuls=*/true) ||
                                     reorder(work, states, /*pinsMatmuls=*/false));
  for (const torch::State &state : work.report != nullptr ? states : std::vector<torch::State>())
    work.report->stateLayouts.insert_or_assign(state.name, state.order);
  return changed;
}

} // namespace torch_layout
