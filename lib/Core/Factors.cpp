#include "torch-layout/Core/Factors.h"

namespace torch_layout {

namespace {
// A place is a position in the top bits, then one bit for each split on the way to the leaf.
constexpr int kPathBits = 56;
} // namespace

Piece Piece::at(Factor factor, int position) {
  if (position >= Order::kCapacity)
    throw std::length_error("too many factors");
  return {factor, static_cast<uint64_t>(position) << kPathBits, 0};
}

Factors factorsOf(const Pieces &pieces) { return mapped(pieces, &Piece::factor); }

Factor FactorTable::create(int64_t size, Origin origin) {
  entries.push_back({.size = size, .origin = origin});
  return static_cast<Factor>(entries.size() - 1);
}

Factor FactorTable::find(Factor factor) const {
  while (entries[factor].sameAs >= 0)
    factor = entries[factor].sameAs;
  return factor;
}

int64_t FactorTable::size(const Factors &factors) const {
  int64_t result = 1;
  for (Factor factor : factors)
    result = multiply(result, size(factor));
  return result;
}

void FactorTable::collect(Piece piece, Pieces &result) const {
  piece.factor = find(piece.factor);
  const Entry &entry = entries[piece.factor];
  if (piece.depth == kPathBits || result.size() == Order::kCapacity)
    throw std::length_error("too many factors");
  if (entry.outer < 0) {
    result.push_back(piece);
    return;
  }
  int depth = piece.depth + 1;
  collect({entry.outer, piece.place, depth}, result);
  collect({entry.inner, piece.place | (uint64_t{1} << (kPathBits - depth)), depth}, result);
}

Pieces FactorTable::leaves(const Pieces &pieces) const {
  Pieces result;
  result.reserve(pieces.size());
  for (const Piece &piece : pieces)
    collect(piece, result);
  return result;
}

Factors FactorTable::leaves(const Factors &factors) const {
  Pieces result;
  for (Factor factor : factors)
    collect({factor}, result);
  return factorsOf(result);
}

Product FactorTable::simplify(const Product &value) const {
  Product result{value.coefficient, {}};
  for (Factor leaf : leaves(value.factors)) {
    if (size(leaf) == kDynamic)
      result.factors.push_back(leaf);
    else
      result.coefficient = multiply(result.coefficient, size(leaf));
  }
  std::ranges::sort(result.factors);
  return result;
}

FactorTable::Entry &FactorTable::edit(Factor factor) {
  undo.emplace_back(factor, entries[factor]);
  return entries[factor];
}

bool FactorTable::finish(bool keep) {
  for (; !keep && !undo.empty(); undo.pop_back())
    entries[undo.back().first] = undo.back().second;
  undo.clear();
  return keep;
}

void FactorTable::split(Factor leaf, int64_t outerSize, int64_t innerSize) {
  Origin from = origin(leaf);
  Factor outer = create(outerSize, from);
  Factor inner = create(innerSize, from);
  Entry &entry = edit(find(leaf));
  entry.outer = outer;
  entry.inner = inner;
}

void FactorTable::merge(Factor a, Factor b) {
  if (a == b)
    return;
  if (entries[a].members < entries[b].members)
    std::swap(a, b);
  edit(b).sameAs = a;
  Entry &kept = edit(a);
  kept.members += entries[b].members;
  if (entries[b].origin.time < kept.origin.time)
    kept.origin = entries[b].origin;
}

/// Makes the dynamic `leaf` the product of `parts`, if those can be measured wherever it exists.
bool FactorTable::define(Factor leaf, const Factors &parts) {
  bool measurable = std::ranges::all_of(parts, [&](Factor part) {
    return part != leaf && (size(part) != kDynamic || origin(part).time <= origin(leaf).time);
  });
  if (!measurable || size(parts) != kDynamic)
    return false;
  Factor inner = parts.back();
  for (size_t index = parts.size() - 2; index > 0; --index) {
    Factor joined = create(multiply(size(parts[index]), size(inner)));
    entries[joined].outer = parts[index];
    entries[joined].inner = inner;
    inner = joined;
  }
  Entry &entry = edit(leaf);
  entry.outer = parts.front();
  entry.inner = inner;
  return true;
}

bool FactorTable::unifyLeaves(Factors a, Factors b) {
  while (true) {
    // A split on one side can show on the other, or further along the same side.
    a = leaves(a);
    b = leaves(b);
    if (a.empty() || b.empty())
      return a.empty() && b.empty();
    if (a.size() > b.size())
      std::swap(a, b);
    int64_t sizeA = size(a.front());
    int64_t sizeB = size(b.front());
    if (sizeA == kDynamic && a.size() == 1 && b.size() > 1)
      return define(a.front(), b);
    if (sizeA == kDynamic || sizeB == kDynamic) {
      // 2 x 3 x ? may equal ? x 6 in size, so dynamic leaves pair up only where nothing else can.
      bool onlyChoice = sizeA == sizeB && size(Factors(a.begin() + 1, a.end())) != kDynamic &&
                        size(Factors(a.begin() + 1, a.end())) == size(Factors(b.begin() + 1, b.end()));
      if (a.front() != b.front() && !onlyChoice)
        return false;
    }
    if (sizeA == sizeB) {
      merge(a.front(), b.front());
      a.erase(a.begin());
      b.erase(b.begin());
    } else if (sizeA % sizeB == 0) {
      split(a.front(), sizeB, sizeA / sizeB);
    } else if (sizeB % sizeA == 0) {
      split(b.front(), sizeA, sizeB / sizeA);
    } else {
      return false;
    }
  }
}

bool FactorTable::unify(const Factors &a, const Factors &b) {
  return a == b || finish(size(a) == size(b) && unifyLeaves(a, b));
}

/// Hands leaves to the wanted dimensions from both ends, until only one dimension is in doubt.
class FactorTable::Regrouping {
public:
  Regrouping(FactorTable &table, Pieces pieces, const std::vector<WantedDim> &wanted)
      : table(table), rest(std::move(pieces)), wanted(wanted), dims(wanted.size()), last(wanted.size()) {}

  std::optional<std::vector<Pieces>> run() {
    takeFromBothEnds();
    if (last - first > 1 && splitLoneDynamicLeaf())
      takeFromBothEnds();
    if (last - first == 1 && table.size(factorsOf(rest)) == wanted[first].size)
      dims[first] = rest;
    else if (last != first || !rest.empty())
      return std::nullopt;
    return std::move(dims);
  }

private:
  void takeFromBothEnds() {
    while (first < last && take(first, /*fromFront=*/true))
      ++first;
    while (first < last && take(last - 1, /*fromFront=*/false))
      --last;
  }

  bool take(size_t dim, bool fromFront) {
    const WantedDim &want = wanted[dim];
    Product needed{want.size, {}};
    if (want.size == kDynamic) {
      if (!want.known)
        return false;
      needed = table.simplify(*want.known);
      if (needed.factors.empty() || needed.coefficient < 1)
        return false;
    }
    rest = table.leaves(rest);
    size_t count = 0;
    while (needed.coefficient > 1 || !needed.factors.empty()) {
      if (count == rest.size())
        return false;
      Factor leaf = rest[fromFront ? count : rest.size() - 1 - count].factor;
      int64_t size = table.size(leaf);
      if (size == kDynamic) {
        auto match = std::ranges::find(needed.factors, leaf);
        if (match == needed.factors.end())
          return false;
        needed.factors.erase(match);
      } else if (needed.coefficient % size == 0) {
        needed.coefficient /= size;
      } else if (needed.factors.empty() && size % needed.coefficient == 0) {
        int64_t other = size / needed.coefficient;
        table.split(leaf, fromFront ? needed.coefficient : other, fromFront ? other : needed.coefficient);
        return take(dim, fromFront);
      } else {
        return false;
      }
      ++count;
    }
    auto begin = fromFront ? rest.begin() : rest.end() - static_cast<std::ptrdiff_t>(count);
    auto end = begin + static_cast<std::ptrdiff_t>(count);
    dims[dim].assign(begin, end);
    rest.erase(begin, end);
    return true;
  }

  /// Viewing ? x 2 as 3 x ? x 8 shows that the dynamic leaf is 3 x ? x 4.
  bool splitLoneDynamicLeaf() {
    Shape have = mapped(rest, [&](const Piece &piece) { return table.size(piece.factor); });
    Shape want;
    for (size_t dim = first; dim < last; ++dim)
      want.push_back(wanted[dim].size);
    if (std::ranges::count(have, kDynamic) != 1 || std::ranges::count(want, kDynamic) != 1)
      return false;
    auto haveAt = std::ranges::find(have, kDynamic);
    auto wantAt = std::ranges::find(want, kDynamic);
    int64_t haveOuter = product({have.begin(), haveAt});
    int64_t haveInner = product({haveAt + 1, have.end()});
    int64_t wantOuter = product({want.begin(), wantAt});
    int64_t wantInner = product({wantAt + 1, want.end()});
    if (wantOuter % haveOuter != 0 || wantInner % haveInner != 0)
      return false;
    Factor leaf = rest[haveAt - have.begin()].factor;
    if (wantOuter > haveOuter) {
      table.split(leaf, wantOuter / haveOuter, kDynamic);
      leaf = table.leaves(Factors{leaf}).back();
    }
    if (wantInner > haveInner)
      table.split(leaf, kDynamic, wantInner / haveInner);
    return true;
  }

  FactorTable &table;
  Pieces rest;
  const std::vector<WantedDim> &wanted;
  std::vector<Pieces> dims;
  size_t first = 0;
  size_t last;
};

std::optional<std::vector<Pieces>> FactorTable::regroup(const Pieces &pieces,
                                                        const std::vector<WantedDim> &wanted) {
  std::optional<std::vector<Pieces>> result = Regrouping(*this, leaves(pieces), wanted).run();
  finish(result.has_value());
  return result;
}

} // namespace torch_layout
