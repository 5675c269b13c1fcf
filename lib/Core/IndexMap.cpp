#include "torch-layout/Core/IndexMap.h"

#include <numeric>

namespace torch_layout {

namespace {

/// Pads and rolls take three slices. More make a gather in all but name, unless gathers are dear.
constexpr size_t kFewSlices = 3;
constexpr size_t kManySlices = 32;

/// A factor of one of the result's dimensions.
struct Part {
  /// The least is 0.
  Shape offsets;
  /// Their greatest common divisor; 0 for a broadcast.
  int64_t stride = 0;
};

/// Splits off inner factors that step evenly: 0, 0, 1, 1 is 0, 1 around 0, 0.
void addParts(Shape offsets, std::vector<Part> &parts, int64_t &base) {
  size_t length = 2;
  while (length < offsets.size() && offsets[length] - offsets[length - 1] == offsets[1] - offsets[0])
    ++length;
  bool splits = length < offsets.size() && offsets.size() % length == 0;
  for (size_t at = 0; splits && at < offsets.size(); ++at)
    splits = offsets[at] - offsets[at / length * length] == offsets[at % length] - offsets[0];
  if (splits) {
    Shape outer;
    for (size_t at = 0; at < offsets.size(); at += length)
      outer.push_back(offsets[at] - offsets[0]);
    addParts(std::move(outer), parts, base);
    offsets.resize(length);
  }
  int64_t least = std::ranges::min(offsets);
  int64_t stride = 0;
  base += least;
  for (int64_t &offset : offsets)
    stride = std::gcd(stride, offset -= least);
  if (offsets.size() > 1)
    parts.push_back({std::move(offsets), stride});
}

std::vector<Progression> progressionsOf(const Shape &entries) {
  std::vector<Progression> slices;
  for (size_t begin = 0, end = 0; begin < entries.size(); begin = end) {
    int64_t step = begin + 1 < entries.size() ? entries[begin + 1] - entries[begin] : 1;
    for (end = begin + 1; end < entries.size() && entries[end] - entries[end - 1] == step;)
      ++end;
    // An entry that two could hold goes to the plain slice, which may then be the whole dimension.
    if (step != 1 && end + 1 < entries.size() && entries[end] - entries[end - 1] == 1 &&
        entries[end + 1] - entries[end] == 1)
      --end;
    slices.push_back({entries[begin], end - begin == 1 ? 1 : step, static_cast<int64_t>(end - begin)});
  }
  return slices;
}

class Picker {
public:
  Picker(const IndexMap &map, const CopyCosts &costs) : costs(costs), shape(map.source), base(map.base) {
    for (const Shape &offsets : map.offsets)
      addParts(offsets, parts, base);
  }

  std::optional<Picking> run() {
    if (base < 0 || base >= product(shape) || parts.size() + shape.size() > Order::kCapacity)
      return std::nullopt;
    for (int dim = firstOverflow(); dim >= 0; dim = firstOverflow()) {
      if (dim == 0)
        return std::nullopt;
      shape[dim - 1] *= shape[dim];
      shape.erase(shape.begin() + dim);
    }
    for (const Part &part : parts)
      trySplit(part);

    Picking picking{shape};
    Order picked;
    for (int dim = 0; dim < std::ssize(shape); ++dim)
      picked.append(addPicks(dim, picking));
    for (int part : picked)
      picking.split.push_back(std::ssize(parts[part].offsets));
    for (int part = 0; part < std::ssize(parts); ++part) {
      picking.full.push_back(std::ssize(parts[part].offsets));
      picking.sparse.push_back(picked.contains(part) ? picking.full.back() : 1);
      if (picked.contains(part))
        picking.permutation.push_back(picked.find(part));
    }
    addCost(picking);
    return picking;
  }

private:
  /// The outermost dimension that the part steps along evenly; -1 for a broadcast.
  int dimOf(const Part &part) const {
    for (int dim = 0; dim < std::ssize(shape) && part.stride != 0; ++dim)
      if (shape[dim] > 1 && part.stride % strideOf(shape, dim) == 0)
        return dim;
    return -1;
  }

  Order partsAlong(int dim) const {
    return Order::identity(static_cast<int>(parts.size())).where([&](int part) {
      return dimOf(parts[part]) == dim;
    });
  }

  /// The innermost dimension whose parts run past its end; or -1.
  int firstOverflow() const {
    for (int dim = static_cast<int>(shape.size()) - 1; dim >= 0; --dim) {
      int64_t last = base / strideOf(shape, dim) % shape[dim];
      for (int part : partsAlong(dim))
        last += std::ranges::max(parts[part].offsets) / strideOf(shape, dim);
      if (last >= shape[dim])
        return dim;
    }
    return -1;
  }

  /// Gives the part a dimension of its own, where it shares one and does not overlap the others.
  void trySplit(const Part &part) {
    int dim = dimOf(part);
    if (dim < 0)
      return;
    int64_t inner = part.stride / strideOf(shape, dim);
    if (shape[dim] % inner != 0 ||
        std::ranges::none_of(partsAlong(dim), [&](int other) { return parts[other].stride < part.stride; }))
      return;
    Shape before = shape;
    shape[dim] /= inner;
    shape.insert(shape.begin() + dim + 1, inner);
    if (firstOverflow() >= 0)
      shape = before;
  }

  Picks picksOf(int dim, const Order &order) const {
    Picks picks{dim, {base / strideOf(shape, dim) % shape[dim]}};
    for (int part : order)
      picks.entries =
          allSums(picks.entries,
                  mapped(parts[part].offsets, [&](int64_t offset) { return offset / strideOf(shape, dim); }));
    picks.slices = progressionsOf(picks.entries);
    bool gathersAreDear = costs.of(Copy::Gather, 100) > 2 * costs.of(Copy::Cat, 100);
    if (picks.slices.size() > (gathersAreDear ? kManySlices : kFewSlices))
      picks.slices.clear();
    return picks;
  }

  /// Returns the order that the dimension's parts then have. Overlapping windows are few slices only if
  /// their taps come first.
  Order addPicks(int dim, Picking &picking) const {
    Order order = partsAlong(dim);
    Picks picks = picksOf(dim, order);
    Order shortestFirst = order;
    std::ranges::stable_sort(shortestFirst, {}, [&](int part) { return parts[part].offsets.size(); });
    if (Picks other = picksOf(dim, shortestFirst); picks.slices.empty() && !other.slices.empty()) {
      picks = std::move(other);
      order = shortestFirst;
    }
    if (picks.slices.size() != 1 || picks.slices[0].step != 1 || picks.slices[0].count != shape[dim])
      picking.picks.push_back(std::move(picks));
    return order;
  }

  void addCost(Picking &picking) const {
    // Plain slices go first, since they are free and leave less to copy.
    auto isPlain = [](const Picks &picks) { return picks.slices.size() == 1 && picks.slices[0].step == 1; };
    std::ranges::stable_partition(picking.picks, isPlain);
    int64_t elements = product(shape);
    for (const Picks &picks : picking.picks) {
      int64_t others = elements / shape[picks.dim];
      elements = multiply(others, std::ssize(picks.entries));
      if (picks.slices.size() != 1)
        picking.cost += costs.of(picks.slices.empty() ? Copy::Gather : Copy::Cat, elements);
      else if (!isPlain(picks))
        picking.cost += costs.of(Copy::StridedSlice, elements);
    }
    picking.cost += picking.permutation.isIdentity() ? 0 : costs.of(Copy::Transpose, elements);
    picking.cost += picking.sparse == picking.full ? 0 : costs.of(Copy::Broadcast, product(picking.full));
  }

  const CopyCosts &costs;
  Shape shape;
  int64_t base;
  std::vector<Part> parts;
};

} // namespace

std::optional<Picking> planPicking(const IndexMap &map, const CopyCosts &costs) {
  return Picker(map, costs).run();
}

} // namespace torch_layout
