// Gives each convolution and pool the cheapest of its [candidates](#candidates), or leaves
// it as written. Candidates take channels last and compute in float32. This adds copies, but a back end may
// run it several times faster. When: The profile rewrites layers, as linalg's does with `absorb="auto"`, and
// its prices say that the layer gains more than the permutes between it and its neighbours cost.
#include "torch-layout/Spellings/Site.h"
#include "torch-layout/Spellings/Spellings.h"
#include "torch-layout/Torch/ChannelsLast.h"

namespace torch_layout {

bool makeLayersChannelsLast(Workspace &work) {
  const Profile &profile = work.target.profile;
  std::vector<Site> sites = profile.rewritesLayers() ? Site::allIn(work) : std::vector<Site>();
  if (sites.empty())
    return false;
  auto best = cheapestWithinMemory(work.lookup.options(), sites);
  std::vector<double> gains;
  for (size_t index = 0; index < sites.size(); ++index) {
    const std::optional<Candidate> &candidate = best[index];
    gains.push_back(sites[index].costAsWritten(work.target).price(profile) -
                    sites[index].costAround(profile).price(profile) -
                    (candidate ? candidate->cost.price(profile) : kInfinity));
  }

  std::vector<bool> isLast =
      profile.rewritesEveryLayer ? std::vector(sites.size(), true) : chooseChannelsLast(work, sites, gains);
  std::unordered_map<const void *, std::pair<const Site *, const Candidate *>> chosen;
  for (size_t index = 0; index < sites.size(); ++index) {
    if (const std::optional<Candidate> &candidate = best[index]; candidate && isLast[index]) {
      chosen[sites[index].op.key()] = {&sites[index], &*candidate};
      work.lookup.fused.erase(sites[index].op.key());
      if (work.report != nullptr)
        work.report->rewrites.emplace(candidate->name);
    }
  }
  return torch::markIfByMatmuls(work.function, work.replaceEach([&](torch::Builder &builder,
                                                                    ir::Operation op) {
    auto found = chosen.find(op.key());
    return found == chosen.end() ? ir::Value{} : found->second.first->build(builder, *found->second.second);
  }));
}

} // namespace torch_layout
