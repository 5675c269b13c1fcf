#pragma once

#include <functional>
#include <vector>

namespace torch_layout {

/// What `function` gives for each of `items`, in order.
template <typename Items, typename Function> auto mapped(const Items &items, const Function &function) {
  std::vector<std::decay_t<std::invoke_result_t<Function, decltype(*items.begin())>>> results;
  results.reserve(items.size());
  for (const auto &item : items)
    results.push_back(std::invoke(function, item));
  return results;
}

} // namespace torch_layout
