// Follows a reordering of channels forward, to the weights that can undo it.
//
// The planner's factors cannot do this. They give only the orders that swap factors of a dimension, the
// same for every entry, while channels sorted by the cat that they came from are in an arbitrary order:
// 58 channels may come as runs of 29, 15, 7 and 7. The ops' rules are shared, so an op is described once.
#pragma once

#include "torch-layout/Torch/Builder.h"
#include "torch-layout/Torch/Constants.h"
#include "torch-layout/Torch/Reading.h"

#include <map>

namespace torch_layout {

/// Channels within a dimension, each covering `inner` of its entries.
struct ChannelPlace {
  int dim = 0;
  int64_t inner = 1;

  auto operator<=>(const ChannelPlace &) const = default;
};

/// No shape changes when channels are reordered, so only constants have to be built anew.
class ChannelOrder {
public:
  /// New channel i is old channel `order[i]`.
  ChannelOrder(torch::Lookup &lookup, const torch::Constants &known, std::vector<int> order)
      : lookup(lookup), known(known), order(std::move(order)) {}

  /// Whether all of `uses` (all of one value) can take it in the new order, and still give the old results.
  bool absorbs(const std::vector<ir::Use> &uses, int dim);
  /// Reorders the constants that `absorbs` found, and notes the ops that may now be dead.
  void apply(torch::Builder &builder, std::vector<ir::Operation> &retired);

private:
  struct Operand {
    ir::Operation op;
    torch::Slot slot;
    ir::Value value;
    ChannelPlace place;
  };
  struct Constant {
    std::vector<Operand> sources;
    ir::Value reordered;
  };
  using Key = std::pair<const void *, ChannelPlace>;

  bool reach(ir::Value value, ChannelPlace place);
  bool cross(ir::Use use, ChannelPlace place);
  bool crossRule(ir::Operation op, torch::Slot slot, ChannelPlace place);
  std::optional<ChannelPlace> throughReshape(ir::Value from, ir::Value to, ChannelPlace place) const;
  /// The operands that the channels of a constant come from; nothing if it cannot be reordered.
  std::optional<std::vector<Operand>> sourcesOf(ir::Value constant, ChannelPlace place);
  bool canReorder(ir::Value constant, ChannelPlace place, int depth);
  ir::Value reordered(torch::Builder &builder, ir::Value constant, ChannelPlace place);

  torch::Lookup &lookup;
  const torch::Constants &known;
  std::vector<int> order;
  /// The values that will hold reordered channels, and the uses of them still to look at.
  std::unordered_map<const void *, ChannelPlace> reached;
  std::vector<std::pair<ir::Use, ChannelPlace>> open;
  /// For each op crossed, the loop that holds the channels and the entries that each covers.
  std::unordered_map<const void *, std::pair<int, int64_t>> crossed;
  /// Operands that have to be in the new order.
  std::vector<Operand> needed;
  std::map<Key, Constant> constants;
};

} // namespace torch_layout
