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

int64_t SlidingWindows::span(size_t dim, int64_t count) const {
  return ((count - 1) * stride[dim]) + ((kernel[dim] - 1) * dilation[dim]) + 1;
}

Copy SlidingWindows::copyOn(const Target &target) const {
  auto perByte = [&](Copy kind) { return target.profile.costs.perByte.at(static_cast<size_t>(kind)); };
  return perByte(Copy::Cat) <= perByte(Copy::Gather) && product(kernel) <= target.profile.maxSlicedTaps
             ? Copy::Cat
             : Copy::Gather;
}

ir::Value SlidingWindows::padded(Builder &builder, ir::Value image, double fill) const {
  Shape shape = shapeOf(image);
  Shape pads{0, 0};
  for (size_t dim = kernel.size(); dim-- > 0;) {
    // The last window of a pool may reach past the padding.
    int64_t after = std::max<int64_t>(span(dim, counts[dim]) - padding[dim] - shape[dim + 1], 0);
    pads.insert(pads.end(), {padding[dim], after});
    shape[dim + 1] += padding[dim] + after;
  }
  return shape == shapeOf(image)
             ? image
             : builder.op("aten.constant_pad_nd", {image, builder.intList(pads), builder.real(fill)},
                          builder.reshaped(image, shape));
}

std::vector<ir::Value> SlidingWindows::taps(Builder &builder, ir::Value image) const {
  std::vector<ir::Value> parts{image};
  for (int dim = 0; dim < std::ssize(kernel); ++dim) {
    std::vector<ir::Value> finer;
    for (ir::Value part : parts)
      for (int64_t first = 0; first < kernel[dim] * dilation[dim]; first += dilation[dim])
        finer.push_back(
            builder.slice(part, dim + 1, first, first + ((counts[dim] - 1) * stride[dim]) + 1, stride[dim]));
    parts = std::move(finer);
  }
  return parts;
}

Shape SlidingWindows::positions(const Shape &image) const {
  Shape positions{0};
  for (auto [sizes, steps] : {std::pair(&counts, &stride), std::pair(&kernel, &dilation)})
    for (size_t dim = 0; dim < kernel.size(); ++dim)
      positions = allSums(positions,
                          multiples((*sizes)[dim], strideOf(image, dim + 1) / image.back() * (*steps)[dim]));
  return positions;
}

ir::Value SlidingWindows::rows(Builder &builder, ir::Value image) const {
  Shape shape = shapeOf(image);
  Shape matrix{shape.front() * product(counts), product(kernel) * shape.back()};
  // The padding is part of `image` by now.
  SlidingWindows inside{kernel, stride, Shape(kernel.size(), 0), dilation, counts};
  if (product(kernel) == 1 || !inside.tile({shape.begin() + 1, shape.end() - 1})) {
    if (product(kernel) == 1 || copyOn(builder.lookups().target()) == Copy::Cat)
      return builder.view(builder.cat(taps(builder, image), static_cast<int>(shape.size()) - 1), matrix);
    Shape at = positions(shape);
    image = builder.view(image, {shape.front(), product(shape) / shape.front() / shape.back(), shape.back()});
    return builder.view(builder.indexSelect(image, 1, builder.integers({std::ssize(at)}, at)), matrix);
  }
  Shape split{shape.front()};
  Order windows{0};
  Order window;
  for (int dim = 0; dim < std::ssize(kernel); ++dim) {
    windows.push_back((2 * dim) + 1);
    window.push_back((2 * dim) + 2);
    split.insert(split.end(), {counts[dim], kernel[dim]});
  }
  window.push_back(static_cast<int>(split.size()));
  split.push_back(shape.back());
  windows.append(window);
  return builder.view(builder.permute(builder.view(image, split), windows), matrix);
}

} // namespace torch_layout::torch
