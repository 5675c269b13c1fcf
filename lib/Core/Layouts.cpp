#include "torch-layout/Core/Layouts.h"

#include "torch-layout/Core/Form.h"

namespace torch_layout {

namespace {

/// Enumeration filters all orders of the items, so it stops at 6! of them.
constexpr size_t kMaxEnumeratedItems = 6;

Order itemsWithRole(const Node &node, const Order &items, Role role) {
  return items.where([&](int item) { return node.items[item].role == role; });
}

Order slice(const Order &order, int begin, int end) {
  Order result;
  for (int position = begin; position < end; ++position)
    result.push_back(order[position]);
  return result;
}

bool maySwap(const Graph &graph, const Node &node) {
  auto isActivation = [&](int port) {
    return graph.tensors[node.ports[port].tensor].source == Source::Activation;
  };
  return node.rule.maySwapConstant || (isActivation(0) && isActivation(1));
}

bool isLegalInAnyOrder(const Node &node, const Order &layout) {
  const Rule &rule = node.rule;
  uint64_t seen = 0;
  int rank = static_cast<int>(rule.loops.size());
  int previous = -1;
  for (int item : layout) {
    int loop = node.items[item].loop;
    if (loop != previous && ((seen >> loop) & 1) != 0) {
      if (rule.loops[loop].freedom != Freedom::Free)
        return false;
      ++rank;
    }
    seen |= uint64_t{1} << loop;
    previous = loop;
  }
  return rank <= std::max(rule.maxRank, static_cast<int>(rule.loops.size()));
}

bool placesAxes(const Graph &graph, const Node &node, const Order &layout) {
  if (node.rule.axisDims.empty() || layout.isIdentity())
    return true;
  std::vector<int> loops = formOf(graph, node, layout).loops;
  int rank = static_cast<int>(loops.size());
  return std::ranges::all_of(range(0, rank), [&](int dim) {
    return loops[dim] < 0 || !node.rule.loops[loops[dim]].isAxis || node.rule.allowsAxisAt(dim, rank);
  });
}

/// The items at `port`, as `order` first meets them.
Order itemsInOrder(const Port &port, const Order &order) {
  Order items;
  for (int leaf : order)
    for (int item = 0; item < std::ssize(port.itemLeaves); ++item)
      if (!port.itemLeaves[item].empty() && port.itemLeaves[item][0] == leaf)
        items.push_back(item);
  return items;
}

/// `model`, with the places that `items` hold there refilled in their new order.
Order refill(const Order &model, const Order &items) {
  Order result;
  int next = 0;
  for (int item : model)
    result.push_back(items.contains(item) ? items[next++] : item);
  return result;
}

} // namespace

bool isPinned(const Node &node) {
  if (node.rule.pinned)
    return true;
  if (node.rule.arrangement != Arrangement::InPlace)
    return node.items.size() < 2;
  return std::ranges::adjacent_find(node.items, {}, &Item::loop) == node.items.end();
}

std::optional<MatmulGroups> matmulGroups(const Graph &graph, const Node &node, const Order &layout) {
  MatmulGroups groups;
  groups.contracted = itemsWithRole(node, layout, Role::Contracted);
  int begin = layout.find(groups.contracted[0]);
  int end = begin + groups.contracted.size();
  if (slice(layout, begin, end) != groups.contracted)
    return std::nullopt;

  groups.columns = slice(layout, end, layout.size());
  groups.swapped = groups.columns.empty() ? !itemsWithRole(node, layout, Role::Column).empty()
                                          : node.items[groups.columns[0]].role == Role::Row;
  Role columnRole = groups.swapped ? Role::Row : Role::Column;
  if ((groups.swapped && !maySwap(graph, node)) ||
      itemsWithRole(node, groups.columns, columnRole) != groups.columns)
    return std::nullopt;

  Order outer = slice(layout, 0, begin);
  int batchSize = outer.size();
  while (batchSize > 0 &&
         node.items[outer[batchSize - 1]].role == (groups.swapped ? Role::Column : Role::Row))
    --batchSize;
  groups.batch = slice(outer, 0, batchSize);
  groups.rows = outer.without(groups.batch);
  if (std::ranges::all_of(groups.batch, [&](int item) {
        return node.items[item].role == Role::Batch || node.rule.loops[node.items[item].loop].mayBroadcast;
      }))
    return groups;
  // The rest of the right operand's own factors may form a batch, over which the left is repeated.
  const Tensor &left = graph.tensors[node.ports[groups.swapped ? 1 : 0].tensor];
  bool splitsBias = !groups.swapped && node.operandCount > 2;
  if (node.rule.mayRepeatConstant && left.source == Source::Flexible && !groups.columns.empty() &&
      !splitsBias && itemsWithRole(node, groups.batch, columnRole) == groups.batch)
    return groups;
  return std::nullopt;
}

bool isLegal(const Graph &graph, const Node &node, const Order &layout) {
  switch (node.rule.arrangement) {
  case Arrangement::Any:
    return isLegalInAnyOrder(node, layout) && placesAxes(graph, node, layout);
  case Arrangement::InPlace:
    return std::ranges::is_sorted(layout, {}, [&](int item) { return node.items[item].loop; });
  case Arrangement::Matmul:
    return matmulGroups(graph, node, layout).has_value();
  }
  return false;
}

Dims inPlaceDims(const Node &node, const Port &port, const Order &layout) {
  Dims dims = port.dims;
  for (Axis axis : port.rule.axes)
    dims[axis.dim] = {};
  for (Axis axis : port.rule.axes)
    for (int item : layout)
      if (node.items[item].loop == axis.loop)
        dims[axis.dim].append(port.itemLeaves[item]);
  return dims;
}

Order portOrder(const Node &node, const Port &port, const Order &layout) {
  if (port.rule.missing == Missing::OwnLayout)
    return flatten(port.dims);
  if (node.rule.arrangement == Arrangement::InPlace) {
    Dims dims = inPlaceDims(node, port, layout);
    return flatten(port.rule.lowered.empty() ? dims : port.rule.lowered.apply(dims));
  }
  return leavesOf(port, layout);
}

Order leavesOf(const Port &port, const Order &items) {
  Order leaves;
  for (int item : items)
    leaves.append(port.itemLeaves[item]);
  return leaves;
}

bool decidesLayout(const Node &node, const Port &port) {
  return node.rule.arrangement == Arrangement::Any && std::ranges::none_of(port.itemLeaves, &Order::empty);
}

std::vector<Order> layoutsMatching(const Graph &graph, const Node &node, const Port &port, const Order &order,
                                   const std::vector<Order> &models) {
  std::vector<Order> result;
  auto offer = [&](const Order &layout) {
    if (std::ranges::find(result, layout) == result.end() && isLegal(graph, node, layout) &&
        portOrder(node, port, layout) == order)
      result.push_back(layout);
  };

  Order items = itemsInOrder(port, order);
  if (node.rule.arrangement == Arrangement::InPlace)
    std::ranges::stable_sort(items, {}, [&](int item) { return node.items[item].loop; });
  if (items.size() == std::ssize(node.items)) {
    offer(items);
    return result;
  }
  for (const Order &model : models) {
    size_t before = result.size();
    offer(refill(model, items));
    if (node.rule.arrangement == Arrangement::InPlace ||
        (node.rule.arrangement == Arrangement::Any && (result.size() > before || before > 0)))
      continue;
    // Try the items that the port lacks, as one block, at every place.
    for (int position = 0; position <= items.size(); ++position) {
      Order layout = slice(items, 0, position);
      layout.append(model.without(items));
      layout.append(slice(items, position, items.size()));
      offer(layout);
    }
  }
  return result;
}

std::optional<std::vector<Order>> allLayouts(const Graph &graph, const Node &node, size_t limit) {
  if (node.items.size() > kMaxEnumeratedItems)
    return std::nullopt;
  std::vector<Order> result;
  Order layout = node.inputLayout();
  for (bool more = true; more; more = std::ranges::next_permutation(layout).found) {
    if (isLegal(graph, node, layout))
      result.push_back(layout);
    if (result.size() > limit)
      return std::nullopt;
  }
  return result;
}

} // namespace torch_layout
