// Short sequences of small indices: permutations, and parts of them.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace torch_layout {

/// Asserts an invariant in every build. The pass then fails and undoes its work, where `assert` would
/// end the user's process.
inline void require(bool holds, const char *invariant) {
  if (!holds)
    throw std::logic_error(std::string("internal error: expected that ") + invariant);
}

/// What `function` gives for each of `items`, in order.
template <typename Items, typename Function> auto mapped(const Items &items, const Function &function) {
  std::vector<std::decay_t<std::invoke_result_t<Function, decltype(*items.begin())>>> results;
  results.reserve(items.size());
  for (const auto &item : items)
    results.push_back(std::invoke(function, item));
  return results;
}

/// Distinct indices in some order. Read as a permutation it follows torch.permute: entry i names
/// the old dimension that becomes dimension i.
class Order {
public:
  static constexpr int kCapacity = 32;

  Order() = default;
  Order(std::initializer_list<int> indices) {
    for (int index : indices)
      push_back(index);
  }

  static Order identity(int size);
  /// Wraps negative axes; nothing unless every dimension is named exactly once.
  static std::optional<Order> fromAxes(const std::vector<int64_t> &axes);

  int size() const { return count; }
  bool empty() const { return count == 0; }
  int operator[](int position) const { return entries[position]; }
  int back() const { return (*this)[size() - 1]; }
  const uint8_t *begin() const { return entries.data(); }
  const uint8_t *end() const { return entries.data() + count; }
  uint8_t *begin() { return entries.data(); }
  uint8_t *end() { return entries.data() + count; }

  /// Throws std::length_error past kCapacity.
  void push_back(int index) {
    if (count == kCapacity)
      throw std::length_error("too many dimensions");
    entries[count++] = static_cast<uint8_t>(index);
  }
  void append(const Order &other) {
    for (int index : other)
      push_back(index);
  }

  /// The position of `index`, or size() if it is absent.
  int find(int index) const { return static_cast<int>(std::ranges::find(*this, index) - begin()); }
  bool contains(int index) const { return find(index) != count; }
  /// The indices that `keeps` accepts, in their order.
  template <typename Predicate> Order where(const Predicate &keeps) const {
    Order result;
    for (int index : *this)
      if (keeps(index))
        result.push_back(index);
    return result;
  }
  Order without(const Order &removed) const {
    return where([&](int index) { return !removed.contains(index); });
  }

  bool isIdentity() const;
  /// {1, 2, 0} gives {2, 0, 1}.
  Order inverse() const;
  /// Permuting by this order and then by `next`: {1, 2, 0} twice gives {2, 0, 1}.
  Order then(const Order &next) const;

  /// {1, 2, 0} turns {a, b, c} into {b, c, a}.
  template <typename T> std::vector<T> apply(const std::vector<T> &values) const {
    return mapped(*this, [&](int index) { return values[index]; });
  }

  bool operator==(const Order &) const = default;
  auto operator<=>(const Order &) const = default;

private:
  uint8_t count = 0;
  std::array<uint8_t, kCapacity> entries{};
};

/// Indices grouped into the dimensions of a tensor. An empty group is a dimension of size 1.
using Dims = std::vector<Order>;

Order flatten(const Dims &dims);
/// The integers from `begin` up to but not including `end`.
std::vector<int> range(int begin, int end);

/// The permute of `rank` dimensions that moves `from` to `to`, as torch.movedim does.
Order moveDim(int rank, int from, int to);
/// {0, 2, 3, 1} at rank 4; with `channels` = 0, {1, 2, 0} at rank 3.
inline Order channelsLast(int rank, int channels = 1) { return moveDim(rank, channels, rank - 1); }
inline Order swapWithNext(int rank, int dim) { return moveDim(rank, dim, dim + 1); }

/// Cuts `from` into the longest runs of indices that are adjacent in `to` as well.
Dims commonRuns(const Order &from, const Order &to);

/// `axis` counted from the front; nothing if it is outside [-rank, rank).
std::optional<int> wrapAxis(int64_t axis, int rank);

} // namespace torch_layout
