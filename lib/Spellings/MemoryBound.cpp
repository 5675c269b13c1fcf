// Holds the memory of a function's candidates to as much again as its layers take as written.
#include "torch-layout/Spellings/Site.h"

namespace torch_layout {

namespace {

/// For the sake of the total, no layer is made slower than this, and none that has less than this share of
/// it.
constexpr double kMostSlowdown = 4;
constexpr double kLeastShare = 0.2;

double sumOf(const std::set<double> &sizes) { return std::reduce(sizes.begin(), sizes.end()); }

} // namespace

Setting settingFor(const Options &options, const std::vector<Site> &sites) {
  double most = kSmallMemory;
  for (const Site &site : sites) {
    const Layer &layer = site.layer;
    double floats = elementsIn(layer.image) + elementsIn(layer.resultShape(layer.outputs));
    most = std::max(most, (kFloatBytes * floats) + (2 * layer.paddingCost(options.target.profile).memory));
  }
  return {options, most};
}

std::vector<std::optional<Candidate>> cheapestWithinMemory(const Options &options,
                                                           const std::vector<Site> &sites) {
  const Profile &profile = options.target.profile;
  Setting setting = settingFor(options, sites);
  auto best = mapped(sites, [&](const Site &site) { return cheapestFor(setting, site.layer); });

  // With dynamic sizes, each size of tensor has memory of its own, so the layers add up.
  std::set<double> written;
  std::multimap<double, std::pair<const Layer *, Candidate *>, std::greater<>> byMemory;
  for (size_t index = 0; index < sites.size(); ++index) {
    const Layer &layer = sites[index].layer;
    if (isStatic(layer.image))
      continue;
    for (const Shape &shape : {layer.image, layer.paddedShape(), layer.resultShape(layer.outputs)})
      written.insert(kFloatBytes * elementsIn(shape));
    if (std::optional<Candidate> &candidate = best[index])
      byMemory.emplace(candidate->cost.memory, std::pair(&layer, &*candidate));
  }
  auto fits = [&] {
    std::set<double> sizes;
    for (const auto &[first, entry] : byMemory)
      sizes.insert(entry.second->cost.memory);
    return sumOf(sizes) <= sumOf(written);
  };
  for (auto next = byMemory.begin();
       next != byMemory.end() && next->first > kLeastShare * sumOf(written) && !fits();) {
    for (auto end = byMemory.upper_bound(next->first); next != end; ++next) {
      auto [layer, candidate] = next->second;
      std::optional<Candidate> smaller = cheapestFor({options, next->first / 2}, *layer);
      if (smaller && smaller->cost.price(profile) <= kMostSlowdown * candidate->cost.price(profile))
        *candidate = std::move(*smaller);
    }
  }
  return best;
}

} // namespace torch_layout
