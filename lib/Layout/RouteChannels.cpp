// Removes the shuffles of a network of cats, slices and shuffles along one dim, as in ShuffleNetV2, whose
// groups no longer divide its channels. Each channel is traced back to where it entered. Where a value leaves
// the network, its channels are sorted by source, which makes it a cat of contiguous slices, and the weights
// after it are reordered to match. A slice is fake quantized as its channels were on their way. When: That
// works for every value that leaves, copies no more, and `absorb` is not "none".
#include "torch-layout/Layout/ChannelOrder.h"
#include "torch-layout/Layout/PlanLayouts.h"
#include "torch-layout/Torch/Routing.h"

#include <map>
#include <ranges>
#include <utility>

namespace torch_layout {

namespace {

/// A cat of more slices than this is a gather in all but name.
constexpr size_t kMaxSlices = 32;

/// A source, and an index along the dimension.
using Channel = std::pair<int, int>;

struct Source {
  ir::Value value;
  /// The fake quantizes that its channels have passed, in order.
  std::vector<ir::Operation> roundings;
};

struct Slice {
  int source, begin, end;
};

struct Exit {
  ir::Value value;
  std::vector<ir::Use> uses;
  std::vector<Slice> slices;
  std::optional<ChannelOrder> reordering;
};

class Router {
public:
  Router(torch::Lookup &lookup, const torch::Constants &constants, int dim)
      : lookup(lookup), constants(constants), dim(dim) {}

  void trace(const torch::Routing &routing) {
    entries.insert(routing.entry.key());
    std::vector<Channel> joined;
    int network = routing.shuffles ? newNetwork() : -1;
    int64_t deadCopies = 0;
    for (ir::Value input : routing.inputs) {
      const Traced &from = tracedOf(input);
      joined.insert(joined.end(), from.channels.begin(), from.channels.end());
      if (from.network >= 0)
        network = network < 0 ? from.network : join(network, from.network);
      else if (from.copied && input.onlyUser())
        deadCopies += std::ssize(from.channels);
    }
    for (size_t index = 0; index < routing.outputs.size(); ++index) {
      Traced &to = traced[routing.outputs[index].key()] = {{}, network, routing.copies};
      for (int pick : routing.picks[index])
        to.channels.push_back(joined[pick]);
      if (network < 0)
        continue;
      networks[root(network)].values.push_back(routing.outputs[index]);
      networks[root(network)].copiedChannels +=
          std::exchange(deadCopies, 0) + (routing.copies ? std::ssize(to.channels) : 0);
    }
  }

  /// A fake quantize keeps each channel in its place, and makes another source of it.
  void traceRounding(ir::Operation op) {
    if (!traced.contains(op.operand(0).key()) || op.operand(0).type() != op.result().type())
      return;
    entries.insert(op.key());
    Traced to = traced.at(op.operand(0).key());
    std::map<int, int> rounded;
    for (auto &[source, index] : to.channels) {
      auto [entry, isNew] = rounded.try_emplace(source, static_cast<int>(sources.size()));
      if (isNew) {
        Source next = sources[source];
        next.roundings.push_back(op);
        sources.push_back(std::move(next));
      }
      source = entry->second;
    }
    if (to.network >= 0)
      networks[root(to.network)].values.push_back(op.result());
    traced[op.result().key()] = std::move(to);
  }

  bool rewrite() {
    std::vector<ir::Operation> retired;
    for (const Network &network : networks)
      if (std::optional<std::vector<Exit>> exits = findExits(network))
        rewriteNetwork(network, *exits, retired);
    bool changed = !retired.empty();
    lookup.eraseDead(std::move(retired));
    return changed;
  }

private:
  struct Traced {
    std::vector<Channel> channels;
    /// -1 until a shuffle has been passed.
    int network = -1;
    bool copied = false;
  };
  struct Network {
    int parent;
    std::vector<ir::Value> values;
    int64_t copiedChannels = 0;
  };

  int newNetwork() {
    networks.push_back({static_cast<int>(networks.size()), {}});
    return networks.back().parent;
  }

  int root(int network) {
    while (networks[network].parent != network)
      network = networks[network].parent = networks[networks[network].parent].parent;
    return network;
  }

  int join(int a, int b) {
    auto [kept, merged] = std::minmax({root(a), root(b)});
    if (kept != merged) {
      Network gone = std::exchange(networks[merged], {kept, {}});
      networks[kept].values.insert(networks[kept].values.end(), gone.values.begin(), gone.values.end());
      networks[kept].copiedChannels += gone.copiedChannels;
    }
    return kept;
  }

  const Traced &tracedOf(ir::Value value) {
    auto [entry, isNew] = traced.try_emplace(value.key());
    if (isNew) {
      auto extent = static_cast<int>(torch::shapeOf(value)[dim]);
      for (int index = 0; index < extent; ++index)
        entry->second.channels.emplace_back(static_cast<int>(sources.size()), index);
      sources.push_back({value, {}});
    }
    return entry->second;
  }

  bool planExit(Exit &exit) {
    const std::vector<Channel> &channels = traced.at(exit.value.key()).channels;
    std::vector<int> order = range(0, static_cast<int>(channels.size()));
    std::ranges::stable_sort(order, {}, [&](int index) { return channels[index]; });
    for (int index : order) {
      auto [source, at] = channels[index];
      if (exit.slices.empty() || exit.slices.back().source != source || exit.slices.back().end != at)
        exit.slices.push_back({source, at, at});
      ++exit.slices.back().end;
    }
    // Single channels picked at a stride are a shuffle still.
    bool strided = exit.slices.size() > 2 && exit.slices.size() == channels.size() &&
                   std::ranges::adjacent_find(exit.slices, {}, &Slice::source) != exit.slices.end();
    if (exit.slices.size() > kMaxSlices || strided)
      return false;
    return std::ranges::is_sorted(order) ||
           exit.reordering.emplace(lookup, constants, std::move(order)).absorbs(exit.uses, dim);
  }

  std::optional<std::vector<Exit>> findExits(const Network &network) {
    std::vector<Exit> exits;
    int64_t copiedChannels = 0;
    for (ir::Value value : network.values) {
      Exit exit{value, value.uses(), {}, std::nullopt};
      std::erase_if(exit.uses, [&](ir::Use use) { return entries.contains(use.owner.key()); });
      if (exit.uses.empty())
        continue;
      if (!planExit(exit))
        return std::nullopt;
      copiedChannels += exit.slices.size() > 1 ? torch::shapeOf(value)[dim] : 0;
      exits.push_back(std::move(exit));
    }
    if (exits.empty() || copiedChannels > network.copiedChannels)
      return std::nullopt;
    return exits;
  }

  void rewriteNetwork(const Network &network, std::vector<Exit> &exits, std::vector<ir::Operation> &retired) {
    torch::Builder builder(lookup, {network.values.front().definingOp()});
    for (Exit &exit : exits) {
      builder.moveBefore(exit.value.definingOp());
      auto cut = [&](Slice slice) {
        ir::Value part = builder.slice(sources[slice.source].value, dim, slice.begin, slice.end);
        for (ir::Operation op : sources[slice.source].roundings)
          part = builder.again(op, {{0, part}}, part.type());
        return part;
      };
      ir::Value sorted = builder.cat(mapped(exit.slices, cut), dim);
      for (ir::Use use : exit.uses)
        use.set(sorted);
      if (std::optional<ChannelOrder> &reordering = exit.reordering)
        reordering->apply(builder, retired);
    }
    for (ir::Value value : network.values)
      retired.push_back(value.definingOp());
  }

  torch::Lookup &lookup;
  const torch::Constants &constants;
  int dim;
  std::vector<Source> sources;
  std::unordered_map<const void *, Traced> traced;
  /// The ops through which values enter a routing op.
  std::unordered_set<const void *> entries;
  std::vector<Network> networks;
};

bool routeOnce(torch::Lookup &lookup, const torch::Constants &constants, ir::Block block) {
  std::set<int> dims;
  for (ir::Operation op = block.front(); op; op = op.next())
    if (const torch::Row *row = lookup.rowOf(op); row != nullptr && row->isMovement())
      if (std::optional<torch::Routing> routing = torch::readRouting(lookup, op))
        dims.insert(routing->dim);

  // A rewrite along one dimension outdates what was traced along another.
  return std::ranges::any_of(dims, [&](int dim) {
    Router router(lookup, constants, dim);
    for (ir::Operation op = block.front(); op; op = op.next())
      if (std::optional<torch::Routing> routing = torch::readRouting(lookup, op);
          routing && routing->dim == dim)
        router.trace(*routing);
      else if (op.name() == "torch.aten.fake_quantize_per_tensor_affine")
        router.traceRounding(op);
    return router.rewrite();
  });
}

} // namespace

bool routeChannels(Workspace &work) {
  bool changed = false;
  for (ir::Block block : std::views::reverse(work.blocks))
    while (work.noteChange(routeOnce(work.lookup, work.constants(), block)))
      changed = true;
  return changed;
}

} // namespace torch_layout
