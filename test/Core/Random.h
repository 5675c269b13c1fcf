#pragma once

#include "torch-layout/Core/Order.h"

#include <random>

namespace torch_layout::test {

/// Gives the same numbers with every standard library, which the distributions do not.
class Random {
public:
  explicit Random(int seed) : engine(seed) {}

  int below(size_t limit) { return static_cast<int>(engine() % limit); }

  Order permutation(int size) {
    Order order = Order::identity(size);
    for (int left = size; left > 1; --left)
      std::iter_swap(order.begin() + left - 1, order.begin() + below(left));
    return order;
  }

private:
  std::mt19937 engine;
};

/// Steps to the next combination of values; false after the last.
inline bool advance(std::vector<int> &values, const std::vector<int> &domains) {
  for (size_t index = 0; index < values.size(); ++index) {
    if (++values[index] < domains[index])
      return true;
    values[index] = 0;
  }
  return false;
}

} // namespace torch_layout::test
