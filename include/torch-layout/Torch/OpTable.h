// One row for each op that the optimiser knows. An op without a row is a barrier.
#pragma once

#include "torch-layout/Core/Rule.h"

#include <span>
#include <string_view>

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
  Pad,
  Broadcast,
  Repeat,
  Channel,
  Norm,
  Matmul,
  Convolution,
  Window,
  // Ops that read only a tensor's shape.
  Query,
  // Ops that are left out on purpose.
  Barrier,
  Random,
};

/// `signature` has a letter for each leading operand, then `>` and a letter for each result.
///
///   t  tensor of the op's full rank      a  axis                 k  keepdim
///   d  tensor without the axis           A  axes, or None: all   F  flag that must be false
///   r  result reduced over the axes      s  sizes                M  mode that must be "constant"
///   c  vector along the axis             p  pads                 1  scalar that must be 1
///   x  tensor that keeps its layout      n  count                g  groups
///   L  list of t                         o  window, list of 1s   X  transposed flag
///   D  list of d                         z  window, list of 0s   .  anything else
///   q  tensor that gives only its dtype  K  kernel of a pool
///
/// Matmul, Permute, Reshape and Shuffle rows name their variant with letters of their own, which
/// the table explains.
struct Row {
  std::string_view name;
  Kind kind;
  std::string_view signature;
  /// What may happen to the factors of the axis.
  Freedom axis = Freedom::Whole;
  /// Why a barrier is one; or, for a 1-D convolution or pool, the op that does the same in 2-D.
  std::string_view note;
  /// Whether TOSA's lowering transposes the op's tensors to channels-last and back.
  bool channelsLastInTosa = false;
  /// Whether the op gives one value everywhere, whatever its first operand holds.
  bool fills = false;

  std::string_view operands() const { return signature.substr(0, signature.find('>')); }
  std::string_view results() const;
  /// The first operand with this letter, or -1.
  int operandWith(char letter) const;
  /// For a norm, whether it subtracts the mean.
  bool centres() const { return operands().ends_with("cc"); }
  bool isMovement() const { return kind <= Kind::Shuffle; }
  bool hasRule() const { return kind >= Kind::Pointwise && kind <= Kind::Window; }
};

std::span<const Row> opTable();
/// Null if the op has no row.
const Row *findRow(std::string_view name);
std::string_view kindName(Kind kind);

} // namespace torch_layout::torch
