// What the user asks of the layout optimiser.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace torch_layout {

enum class Target : uint8_t { Linalg, Tosa, Stablehlo };
enum class Absorb : uint8_t { None, Auto, All };

struct Options {
  Target target = Target::Linalg;
  Absorb absorb = Absorb::Auto;
  std::vector<std::string> pointwiseOps;
  bool channelsLastIo = false;

  /// Throws std::invalid_argument, naming the choices.
  static Options parse(const std::string &target, const std::string &absorb,
                       std::vector<std::string> pointwiseOps, bool channelsLastIo);

  /// The highest rank that a plan may bring in.
  int maxRank() const;
  /// Whether the target lowers the ops that split and merge dynamic dimensions.
  bool reshapesDynamicSizes() const { return target == Target::Linalg; }
};

} // namespace torch_layout
