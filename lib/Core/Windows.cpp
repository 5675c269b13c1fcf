#include "torch-layout/Core/Windows.h"

namespace torch_layout {

std::optional<Windows> findWindows(const Shape &source, int64_t offset, const Sweeps &taps,
                                   const Sweeps &positions) {
  if (taps.size() + positions.size() > Order::kCapacity)
    return std::nullopt;
  Windows windows{std::vector<WindowDim>(source.size()), std::vector(taps.size(), -1),
                  std::vector(positions.size(), -1)};
  int64_t stride = product(source);
  for (int dim = 0; dim < std::ssize(source); ++dim) {
    stride /= source[dim];
    auto along = [&](const Sweeps &sweeps, std::vector<int> &dims) {
      Sweeps found;
      for (int index : memoryOrder(sweeps)) {
        int64_t entries = sweeps[index].step / stride;
        if (entries > 0 && entries < source[dim] && sweeps[index].step % stride == 0) {
          found.push_back({sweeps[index].size, entries});
          dims[index] = dim;
        }
      }
      return found;
    };
    Sweeps within = merged(along(taps, windows.tapDims));
    Sweeps between = along(positions, windows.positionDims);
    WindowDim &window =
        windows.dims[dim] = {offset / stride % source[dim], within.empty() ? Sweep() : within[0],
                             between.empty() ? Sweep() : between[0]};
    if (within.size() > 1 || between.size() > 1 || window.start + window.extent() > source[dim])
      return std::nullopt;
  }
  if (std::ranges::count(windows.tapDims, -1) + std::ranges::count(windows.positionDims, -1) > 0)
    return std::nullopt;
  return windows;
}

} // namespace torch_layout
