// A convolution or a pool of the program, which may be computed in another way.
#pragma once

#include "torch-layout/Layout/Workspace.h"
#include "torch-layout/Spellings/Layer.h"

namespace torch_layout {

struct Site {
  /// Nothing unless `op` is one, with floats of 16 or 32 bits and up to three spatial dimensions.
  static std::optional<Site> read(Workspace &work, ir::Operation op);
  static std::vector<Site> allIn(Workspace &work);

  LayerCost costAsWritten(const Target &target) const;
  /// What any candidate takes besides its own cost, and the permutes.
  LayerCost costAround(const Profile &profile) const;
  /// What takes the op's place. It is computed in float32, between two permutes.
  ir::Value build(torch::Builder &builder, const Candidate &candidate) const;

  ir::Operation op;
  Layer layer;
  /// Null for none.
  ir::Value weight, bias;
};

/// Keeps the memory of any one of `sites` within twice what they take as written.
Setting settingFor(const Options &options, const std::vector<Site> &sites);
/// For each site, the cheapest candidate that keeps all of them together within that.
std::vector<std::optional<Candidate>> cheapestWithinMemory(const Options &options,
                                                           const std::vector<Site> &sites);

/// Whether each site is to take channels last. `gains` are what that saves it, in nanoseconds, if its
/// neighbours do so too.
std::vector<bool> chooseChannelsLast(Workspace &work, const std::vector<Site> &sites,
                                     const std::vector<double> &gains);

} // namespace torch_layout
