#include "torch-layout/Torch/Options.h"

#include <algorithm>
#include <array>
#include <stdexcept>

namespace torch_layout {

namespace {

template <typename Enum>
Enum choose(const std::string &option, const std::string &value, const std::array<std::string, 3> &names) {
  const auto *found = std::ranges::find(names, value);
  if (found == names.end())
    throw std::invalid_argument("unknown " + option + " '" + value + "': expected " + names[0] + ", " +
                                names[1] + " or " + names[2]);
  return static_cast<Enum>(found - names.begin());
}

} // namespace

Options Options::parse(const std::string &target, const std::string &absorb,
                       std::vector<std::string> pointwiseOps, bool channelsLastIo) {
  return {choose<Target>("target", target, {"linalg", "tosa", "stablehlo"}),
          choose<Absorb>("absorb", absorb, {"none", "auto", "all"}), std::move(pointwiseOps), channelsLastIo};
}

int Options::maxRank() const {
  // TOSA's 8K level allows rank 6.
  return target == Target::Tosa ? 6 : 12;
}

} // namespace torch_layout
