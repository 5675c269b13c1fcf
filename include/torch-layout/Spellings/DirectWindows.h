// What the candidates share that are one op of linalg's over sliding windows.
#pragma once

#include "torch-layout/Spellings/Layer.h"

namespace torch_layout {

/// The op computes a result with more columns and channels, where those fill its tiles, which is then cut.
struct DirectWindows {
  /// Nothing unless the target has such ops, and the layer has one or two dimensions and a static width.
  static std::optional<DirectWindows> of(const Setting &setting, const Layer &layer);

  LayerCost cost(const Profile &profile, Work work) const;
  /// `filters` have the taps first and the output channels last; null for a pool.
  ir::Value build(torch::Builder &builder, std::string_view name, ir::Value image, ir::Value filters) const;

  Layer layer;
  Tiling width, channels;
  /// The channels of the image, once padded.
  int64_t inputs;
};

} // namespace torch_layout
