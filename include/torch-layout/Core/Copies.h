// The ways in which a program copies a tensor, and what each costs.
#pragma once

#include "torch-layout/Core/Shape.h"

#include <string_view>

namespace torch_layout {

/// The one list of kinds, for torch IR and for what it is lowered to. An op on activations is a copy if it
/// only places elements and its result is no contiguous part of its operand. It counts for the bytes of its
/// result. A flip is a strided slice, and any write into part of a tensor is a scatter.
enum class Copy : uint8_t { Transpose, Gather, Cat, Pad, StridedSlice, Broadcast, Scatter };
inline constexpr std::array<std::string_view, 7> kCopyNames{"transpose",     "gather",    "cat",    "pad",
                                                            "strided_slice", "broadcast", "scatter"};

struct CopyCosts {
  /// The cost of each byte written, by the kind of copy.
  std::array<double, kCopyNames.size()> perByte{1, 2, 1, 1, 1, 1, 1};
  /// A further factor for a transpose that brings another dimension innermost, and for a cat, pad or
  /// strided slice along the innermost one.
  double innermost = 1;

  int64_t of(Copy kind, int64_t bytes, bool movesInnermost = false) const {
    double cost =
        static_cast<double>(bytes) * perByte.at(static_cast<size_t>(kind)) * (movesInnermost ? innermost : 1);
    return static_cast<int64_t>(std::min(cost, static_cast<double>(kMaxSize)));
  }
};

} // namespace torch_layout
