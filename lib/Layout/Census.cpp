#include "torch-layout/Layout/Census.h"

#include "torch-layout/Torch/Movement.h"
#include "torch-layout/Torch/Reading.h"

#include <set>

namespace torch_layout {

namespace {

/// Tracks each value as a permutation of a buffer, and charges the users that need another.
class Composer {
public:
  Composer(torch::Lookup &lookup, std::vector<Move> &moves) : lookup(lookup), moves(moves) {}

  void addPermute(ir::Operation op, const Order &permutation) {
    Alias alias = aliasOf(op.operand(0));
    alias.permutation = alias.permutation.then(permutation);
    aliases[op.result().key()] = alias;
  }

  void addUser(ir::Operation op) {
    if (lookup.is(op, torch::Kind::Query))
      return;
    if (!lookup.hasLoweredOrders(op)) {
      for (int index = 0; index < op.operandCount(); ++index)
        if (aliases.contains(op.operand(index).key()))
          need(op, op.operand(index), {});
      return;
    }
    torch::Reading reading = torch::readOp(lookup, op);
    for (size_t port = 0; port < reading.operands.size(); ++port)
      need(op, reading.operands[port], reading.rule.operands[port].lowered);
    for (size_t port = 0; port < reading.results.size(); ++port) {
      ir::Value result = reading.results[port];
      if (const Order &lowered = reading.rule.results[port].lowered; !lowered.empty())
        aliases[result.key()] = {result, lowered.apply(torch::shapeOf(result)), lowered.inverse()};
    }
  }

  /// Values that nested blocks use have to exist as they are.
  void addCaptures(ir::Operation op) {
    for (ir::Operation inner : op.descendants())
      for (int index = 0; inner != op && index < inner.operandCount(); ++index)
        if (aliases.contains(inner.operand(index).key()))
          need(op, inner.operand(index), {});
  }

private:
  struct Alias {
    ir::Value buffer;
    Shape shape;
    Order permutation;
  };

  Alias aliasOf(ir::Value value) const {
    if (auto found = aliases.find(value.key()); found != aliases.end())
      return found->second;
    Shape shape = torch::shapeOf(value);
    return {value, shape, Order::identity(static_cast<int>(shape.size()))};
  }

  void need(ir::Operation user, ir::Value value, const Order &lowered) {
    Alias alias = aliasOf(value);
    Order permutation = lowered.empty() ? alias.permutation : alias.permutation.then(lowered);
    if (movesData(alias.shape, permutation) && seen.emplace(alias.buffer.key(), permutation).second)
      moves.push_back({user, alias.buffer, alias.shape, permutation});
  }

  torch::Lookup &lookup;
  std::vector<Move> &moves;
  std::unordered_map<const void *, Alias> aliases;
  std::set<std::pair<const void *, Order>> seen;
};

} // namespace

std::vector<Move> findMoves(torch::Lookup &lookup, ir::Block block, const torch::OpSet &ignored) {
  std::vector<Move> moves;
  bool composes = lookup.target().lowering.composesTransposes || lookup.layersTakeChannelsLast;
  Composer composer(lookup, moves);
  for (ir::Operation op = block.front(); op; op = op.next()) {
    if (ignored.contains(op.key()))
      continue;
    if (std::optional<Order> permutation = torch::readPermutation(lookup, op)) {
      if (composes)
        composer.addPermute(op, *permutation);
      else
        moves.push_back({op, op.operand(0), torch::shapeOf(op.operand(0)), *permutation});
      continue;
    }
    if (std::optional<torch::Shuffle> shuffle = torch::readShuffle(lookup, op))
      moves.push_back({op, op.operand(0), shuffle->split, shuffle->permutation});
    if (composes)
      composer.addUser(op);
    if (composes && op.hasRegions())
      composer.addCaptures(op);
  }
  return moves;
}

std::vector<Move> activationMoves(torch::Lookup &lookup, const torch::Constants &constants, ir::Block block) {
  std::vector<Move> moves = findMoves(lookup, block);
  // To the planner, the ops that feed an integer kernel are part of it.
  torch::Lookup unfused({});
  for (ir::Operation op = block.front(); op && !lookup.fused.empty(); op = op.next())
    if (auto permutation =
            lookup.fused.contains(op.key()) ? torch::readPermutation(unfused, op) : std::nullopt)
      moves.push_back({op, op.operand(0), torch::shapeOf(op.operand(0)), *permutation});
  std::erase_if(moves, [&](const Move &move) { return constants.contains(move.source); });
  return moves;
}

std::vector<Copying> findCopies(torch::Lookup &lookup, const torch::Constants &constants, ir::Block block,
                                const torch::OpSet &ignored) {
  std::vector<Copying> copies;
  for (ir::Operation op = block.front(); op; op = op.next()) {
    std::optional<Copy> kind = ignored.contains(op.key()) ? std::nullopt : torch::copyOf(lookup, op);
    if (!kind || constants.contains(op.result()))
      continue;
    const torch::TensorType &type = *lookup.tensorType(op.result());
    copies.push_back({*kind, assumedBytes(type.shape, type.elementBytes)});
  }
  return copies;
}

} // namespace torch_layout
