#include "torch-layout/Torch/SlidingWindows.h"

namespace torch_layout::torch {

Shape spatialSizes(ir::Value tensor) {
  Shape shape = shapeOf(tensor);
  return {shape.begin() + 2, shape.end()};
}

bool SlidingWindows::tile(const Shape &sizes) const {
  for (size_t dim = 0; dim < kernel.size(); ++dim)
    if (padding[dim] != 0 || stride[dim] != kernel[dim] || sizes[dim] != counts[dim] * kernel[dim] ||
        (dilation[dim] != 1 && kernel[dim] != 1))
      return false;
  return true;
}

std::pair<Shape, Shape> SlidingWindows::pads(const Shape &image) const {
  Shape before(image.size(), 0);
  Shape after = before;
  for (size_t dim = 0; dim < kernel.size(); ++dim) {
    before[dim + 1] = after[dim + 1] = padding[dim];
    // The last window of a pool may reach past the padding.
    if (counts[dim] != kDynamic)
      after[dim + 1] = std::max<int64_t>(span(dim, counts[dim]) - padding[dim] - image[dim + 1], 0);
  }
  return {before, after};
}

ir::Value SlidingWindows::padded(Builder &builder, ir::Value image, ir::Value fill) const {
  auto [before, after] = pads(shapeOf(image));
  return builder.pad(image, before, after, fill);
}

std::vector<ir::Value> SlidingWindows::tapsAlong(Builder &builder, ir::Value image, int dim) const {
  int64_t unused = counts[dim] == kDynamic ? 0 : shapeOf(image)[dim + 1] - span(dim, counts[dim]);
  return mapped(multiples(kernel[dim], dilation[dim]), [&](int64_t first) {
    return builder.trim(image, dim + 1, first, reach(dim) - first + unused, stride[dim]);
  });
}

std::vector<ir::Value> SlidingWindows::taps(Builder &builder, ir::Value image) const {
  std::vector<ir::Value> parts{image};
  for (int dim = 0; dim < rank(); ++dim) {
    std::vector<ir::Value> finer;
    for (ir::Value part : parts)
      std::ranges::copy(tapsAlong(builder, part, dim), std::back_inserter(finer));
    parts = std::move(finer);
  }
  return parts;
}

ir::Value SlidingWindows::tiles(Builder &builder, ir::Value image) const {
  Shape shape = shapeOf(image);
  Shape split{shape.front()};
  Order windows{0};
  Order window;
  for (int dim = 0; dim < rank(); ++dim) {
    windows.push_back((2 * dim) + 1);
    window.push_back((2 * dim) + 2);
    split.insert(split.end(), {counts[dim], kernel[dim]});
  }
  window.push_back(static_cast<int>(split.size()));
  split.push_back(shape.back());
  windows.append(window);
  return builder.merge(builder.permute(builder.view(image, split), windows), rank() + 1, (2 * rank()) + 1);
}

ir::Value SlidingWindows::gathered(Builder &builder, ir::Value image) const {
  Shape shape = shapeOf(image);
  Shape positions{0};
  for (auto [sizes, steps] : {std::pair(&counts, &stride), std::pair(&kernel, &dilation)})
    for (size_t dim = 0; dim < kernel.size(); ++dim)
      positions = allSums(positions,
                          multiples((*sizes)[dim], strideOf(shape, dim + 1) / shape.back() * (*steps)[dim]));
  std::ranges::copy(counts, shape.begin() + 1);
  shape.back() *= product(kernel);
  ir::Value indices = builder.integers({std::ssize(positions)}, positions);
  return builder.view(builder.indexSelect(builder.merge(image, 1, rank()), 1, indices), shape);
}

} // namespace torch_layout::torch
