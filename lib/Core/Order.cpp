#include "torch-layout/Core/Order.h"

#include <numeric>

namespace torch_layout {

Order Order::identity(int size) {
  Order result;
  for (int index = 0; index < size; ++index)
    result.push_back(index);
  return result;
}

std::optional<Order> Order::fromAxes(const std::vector<int64_t> &axes) {
  if (axes.size() > kCapacity)
    return std::nullopt;
  Order result;
  for (int64_t axis : axes) {
    std::optional<int> dim = wrapAxis(axis, static_cast<int>(axes.size()));
    if (!dim || result.contains(*dim))
      return std::nullopt;
    result.push_back(*dim);
  }
  return result;
}

bool Order::isIdentity() const { return *this == identity(count); }

Order Order::inverse() const {
  Order result;
  for (int index = 0; index < size(); ++index)
    result.push_back(find(index));
  return result;
}

Order Order::then(const Order &next) const {
  require(next.size() == size(), "composed permutes have one rank");
  Order result;
  for (int index : next)
    result.push_back(entries[index]);
  return result;
}

Order flatten(const Dims &dims) {
  Order result;
  for (const Order &dim : dims)
    result.append(dim);
  return result;
}

std::vector<int> range(int begin, int end) {
  std::vector<int> values(std::max(end - begin, 0));
  std::iota(values.begin(), values.end(), begin);
  return values;
}

Order moveDim(int rank, int from, int to) {
  Order order = Order::identity(rank).without({from});
  order.push_back(from);
  std::rotate(order.begin() + to, order.end() - 1, order.end());
  return order;
}

Dims commonRuns(const Order &from, const Order &to) {
  Dims runs;
  int previous = -1;
  for (int index : from) {
    int position = to.find(index);
    if (runs.empty() || position != previous + 1)
      runs.emplace_back();
    runs.back().push_back(index);
    previous = position;
  }
  return runs;
}

std::optional<int> wrapAxis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank)
    return std::nullopt;
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

} // namespace torch_layout
