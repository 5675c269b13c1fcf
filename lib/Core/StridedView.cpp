#include "torch-layout/Core/StridedView.h"

#include <utility>

namespace torch_layout {

namespace {

bool continues(const Sweep &outer, const Sweep &inner) {
  return inner.step > 0 && outer.step == multiply(inner.size, inner.step);
}

} // namespace

Shape sizesOf(const Sweeps &sweeps) { return mapped(sweeps, &Sweep::size); }

Sweeps merged(const Sweeps &sweeps) {
  Sweeps result;
  for (const Sweep &sweep : sweeps) {
    if (!result.empty() && continues(result.back(), sweep))
      result.back() = {result.back().size * sweep.size, sweep.step};
    else
      result.push_back(sweep);
  }
  return result;
}

Order memoryOrder(const Sweeps &sweeps) {
  Order order = Order::identity(static_cast<int>(sweeps.size()));
  std::ranges::sort(order, {}, [&](int index) { return std::pair(-sweeps[index].step, index); });
  return order;
}

std::optional<Sweeps> fitSweeps(Shape offsets) {
  Sweeps sweeps;
  while (offsets.size() > 1) {
    int64_t step = offsets[1] - offsets[0];
    size_t size = 2;
    while (size < offsets.size() && offsets[size] - offsets[size - 1] == step)
      ++size;
    if (step <= 0 || offsets.size() % size != 0)
      return std::nullopt;
    Shape starts;
    for (size_t index = 0; index < offsets.size(); ++index) {
      if (index % size == 0)
        starts.push_back(offsets[index]);
      else if (offsets[index] - offsets[index - 1] != step)
        return std::nullopt;
    }
    sweeps.insert(sweeps.begin(), {static_cast<int64_t>(size), step});
    offsets = std::move(starts);
  }
  return sweeps;
}

StridedView StridedView::of(const Shape &source) {
  StridedView view{0, std::vector<Sweeps>(source.size())};
  int64_t step = 1;
  for (size_t dim = source.size(); dim-- > 0; step *= source[dim])
    if (source[dim] > 1)
      view.dims[dim] = {{source[dim], step}};
  return view;
}

std::optional<StridedView> StridedView::joined(const std::vector<StridedView> &parts, int dim) {
  StridedView view = parts.front();
  view.offset = std::ranges::min_element(parts, {}, &StridedView::offset)->offset;
  Shape offsets;
  for (const StridedView &part : parts) {
    if (part.dims != view.dims)
      return std::nullopt;
    offsets.push_back(part.offset - view.offset);
  }
  Sweeps outer = fitSweeps(offsets).value_or(Sweeps{{std::ssize(parts), 0, offsets}});
  view.dims[dim].insert(view.dims[dim].begin(), outer.begin(), outer.end());
  return view;
}

std::optional<StridedView> StridedView::reshaped(const Shape &shape) const {
  Sweeps left = sweeps();
  if (product(sizesOf(left)) != product(shape))
    return std::nullopt;
  StridedView view{offset, std::vector<Sweeps>(shape.size())};
  for (size_t dim = shape.size(); dim-- > 0;) {
    Sweeps &taken = view.dims[dim];
    for (int64_t wanted = shape[dim]; wanted > 1;) {
      Sweep inner = std::move(left.back());
      left.pop_back();
      if (wanted % inner.size == 0) {
        wanted /= inner.size;
        taken.insert(taken.begin(), std::move(inner));
      } else if (inner.size % wanted == 0 && inner.step > 0) {
        left.push_back({inner.size / wanted, inner.step * wanted});
        taken.insert(taken.begin(), {std::exchange(wanted, 1), inner.step});
      } else if (!left.empty() && continues(left.back(), inner)) {
        // Only now, since a sweep that stays within one dimension of the source tells more.
        left.back() = {left.back().size * inner.size, inner.step};
      } else {
        return std::nullopt;
      }
    }
  }
  return view;
}

std::optional<StridedView> StridedView::sliced(int dim, int64_t start, int64_t count, int64_t step) const {
  int64_t extent = product(sizesOf(dims[dim]));
  if (start < 0 || start >= extent || step < 1 || multiply(count - 1, step) >= extent - start)
    return std::nullopt;
  if (count == extent)
    return *this;
  StridedView view = *this;
  Sweeps &sweeps = view.dims[dim] = merged(dims[dim]);
  Sweep &outer = sweeps.front();
  int64_t inner = extent / outer.size;
  if (outer.step == 0 || start % inner != 0 || count % inner != 0 || (inner > 1 && step > 1))
    return std::nullopt;
  view.offset += start / inner * outer.step;
  if (count == inner)
    sweeps.erase(sweeps.begin());
  else
    outer = {count / inner, outer.step * step};
  return view;
}

std::optional<StridedView> StridedView::indexed(const IndexMap &map) const {
  std::optional<StridedView> operand = reshaped(map.source);
  Sweeps all = operand ? operand->sweeps() : Sweeps();
  int64_t total = product(map.source);
  if (all.empty() || std::ranges::count(all, 0, &Sweep::step) > 0 || map.base < 0 || map.base >= total)
    return std::nullopt;
  // Offsets add up only if no sum of them runs past the end of a sweep, into the next.
  Shape furthest(all.size());
  auto locate = [&](int64_t element, Shape &reach) {
    int64_t place = 0;
    for (size_t index = all.size(); index-- > 0; element /= all[index].size) {
      reach[index] = std::max(reach[index], element % all[index].size);
      place += element % all[index].size * all[index].step;
    }
    return place;
  };
  StridedView view{offset + locate(map.base, furthest), {}};
  for (Shape offsets : map.offsets) {
    Shape reach(all.size());
    for (int64_t &entry : offsets) {
      if (entry < 0 || entry >= total)
        return std::nullopt;
      entry = locate(entry, reach);
    }
    std::ranges::transform(furthest, reach, furthest.begin(), std::plus());
    view.offset += offsets.front();
    std::optional<Sweeps> fitted = fitSweeps(std::move(offsets));
    if (!fitted)
      return std::nullopt;
    view.dims.push_back(std::move(*fitted));
  }
  return std::ranges::equal(furthest, sizesOf(all), std::less()) ? std::optional(view) : std::nullopt;
}

Sweeps StridedView::sweeps() const {
  Sweeps all;
  for (const Sweeps &dim : dims)
    all.insert(all.end(), dim.begin(), dim.end());
  return all;
}

bool StridedView::permutes(const Shape &source) const {
  Sweeps all = sweeps();
  return offset == 0 && all.size() <= Order::kCapacity &&
         merged(memoryOrder(all).apply(all)) == Sweeps{{product(source), 1}};
}

} // namespace torch_layout
