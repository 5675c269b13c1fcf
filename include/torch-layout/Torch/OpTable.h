// One row for each op that the optimiser knows. An op without a row is a barrier.
#pragma once

#include "torch-layout/Core/Copies.h"
#include "torch-layout/Core/Rule.h"

#include <span>
#include <string>

namespace torch_layout::torch {

enum class Kind : uint8_t {
  // Ops that only move or relabel elements. They become edges of the graph.
  Permute,
  Reshape,
  Shuffle,
  // Ops with a rule.
  Pointwise,
  Reduce,
  Along,
  Gather,
  Index,
  Pad,
  Broadcast,
  Repeat,
  Channel,
  Norm,
  Matmul,
  Convolution,
  Window,
  Attention,
  // Ops that read only a tensor's shape.
  Query,
  // Ops that are left out on purpose.
  Barrier,
  Random,
};

/// What an operand or a result is to its op.
enum class Arg : uint8_t {
  // Tensors.
  Tensor,          ///< It has the op's full rank.
  Slice,           ///< It lacks the axis.
  Reduced,         ///< It is reduced over the axes.
  OwnLayout,       ///< It takes no part in the op's layout.
  Values,          ///< What an index writes.
  Left,            ///< A matmul's left operand.
  Right,           ///< A matmul's right operand.
  RightTransposed, ///< The right operand as `linear` holds it.
  // Tensors, or None. The first three run along the axis.
  Vector,
  Weight,
  Bias,
  Mask,
  // Lists of Tensor, of Slice, and of an index or None for each dimension.
  Tensors,
  Slices,
  Indices,
  // What names or measures dimensions. None for a DimList means all of them.
  Dim,
  DimList,
  KeepDim,
  Sizes,
  Pads,
  Count,
  // What describes a window.
  Kernel,
  Stride,
  Padding,
  Dilation,
  OutputPadding,
  Transposed,
  Groups,
  // The rule holds only if these are false, "constant", 1 and 0.
  Training,
  ConstantMode,
  One,
  DropoutRate,
  Epsilon,
  Causal,
  SharesHeads,
  DtypeSource, ///< A tensor of which only the dtype is read.
  Other,
};

inline bool isTensor(Arg arg) { return arg <= Arg::Mask; }
inline bool isOptionalTensor(Arg arg) { return arg >= Arg::Vector && arg <= Arg::Mask; }
inline bool isTensorList(Arg arg) { return arg == Arg::Tensors || arg == Arg::Slices || arg == Arg::Indices; }

/// Which op of its kind a row is, where a reader or a rewrite has to know.
enum class Variant : uint8_t {
  Plain,
  // Permutes.
  ByDims,
  SwapsTwo,
  MovesOne,
  Reverses,
  // Reshapes. The types give the static sizes, and these say how to find the dynamic ones.
  ToSizes,
  JoinsDims,
  SplitsDim,
  ChangesUnitDims,
  // Shuffles.
  ChannelGroups,
  ChannelsToPixels,
  PixelsToChannels,
  // Queries. A plain one reads nothing that a layout changes.
  OneSize,
  ElementCount,
  AssertsSizes,
  BindsSymbols,
  Fill, ///< It gives one value everywhere, whatever its first operand holds.
  Cat,
  Range,
  Roll,
  Prelu,

  AveragePool,
  AdaptiveAveragePool,
  MaxPool,
  Sort,
  Embedding,
  // Ops that pick elements at positions that can be listed.
  IndexSelect,
  AsStrided,
  Unfold,
  Diagonal,
  Im2col,
  NearestResize,
  ReflectionPad,
  ReplicationPad,
};

struct Row {
  Kind kind = Kind::Barrier;
  /// The leading operands. With none, every tensor operand broadcasts against the result.
  std::vector<Arg> operands;
  std::vector<Arg> results{Arg::Tensor};
  /// What may happen to the factors of the axis.
  Freedom axis = Freedom::Whole;
  Variant variant = Variant::Plain;
  /// The copy that the op is, other than a permute or a shuffle.
  std::optional<Copy> copy;
  int spatialRank = 0;
  /// Whether a target that takes images channels-last has a kernel for the op.
  bool imageKernel = false;
  /// For a 1-D convolution or pool, the op that does the same in 2-D, after "torch.".
  std::string_view in2d;
  /// Why no layout crosses the op.
  std::string_view reason;
  std::string name;

  Arg operand(int index) const { return index < std::ssize(operands) ? operands[index] : Arg::Other; }
  /// The first operand that is `arg`, or -1.
  int indexOf(Arg arg) const;
  bool has(Arg arg) const { return indexOf(arg) >= 0; }
  bool isMovement() const { return kind <= Kind::Shuffle; }
  bool hasRule() const { return kind >= Kind::Pointwise && kind <= Kind::Attention; }
};

std::span<const Row> opTable();
/// Null if the op has no row.
const Row *findRow(std::string_view name);
std::string_view kindName(const Row &row);

} // namespace torch_layout::torch
