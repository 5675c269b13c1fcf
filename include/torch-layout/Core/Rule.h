// What an op permits, written as in einsum: loops, and the tensor dimensions that run over each.
#pragma once

#include "torch-layout/Core/Copies.h"

#include <optional>

namespace torch_layout {

/// What may happen to the factors of one loop.
enum class Freedom : uint8_t {
  Free,     ///< They may go anywhere.
  Together, ///< They stay in one dimension, in any order: the axis of a softmax.
  Whole,    ///< They stay in one dimension, in order: the axis of a slice.
};

/// A loop's part in a matrix product.
enum class Role : uint8_t { Batch, Row, Contracted, Column };

struct Loop {
  Freedom freedom = Freedom::Free;
  Role role = Role::Batch;
  /// Needed only where a tensor dimension runs over several loops.
  int64_t size = kDynamic;
  /// False where the op changes the extent, as cat does along its axis.
  bool sameSize = true;
  /// Whether the op reduces, joins, pads or slices along it. Set only where the target cares.
  bool isAxis = false;
  /// Whether these rows or columns of a matmul may join its batch, over which the other operand is repeated.
  bool mayBroadcast = false;
};

/// Tensor dimension `dim` runs over `loop`.
struct Axis {
  int dim = 0;
  int loop = 0;
};

/// What a tensor holds in place of a loop that it does not run over.
enum class Missing : uint8_t {
  Unit,      ///< A dimension of size 1.
  Dropped,   ///< Nothing.
  OwnLayout, ///< The tensor takes no part in the op's layout, and keeps its own.
};

struct PortRule {
  /// They are sorted by dimension, outermost first.
  std::vector<Axis> axes;
  Missing missing = Missing::Unit;
  /// The permute that the lowering applies to this tensor; empty for none.
  Order lowered;

  bool runsOver(int loop) const;
};

/// How loops may be ordered against each other.
enum class Arrangement : uint8_t {
  Any,
  InPlace, ///< Dimensions stay where they are. With no loops this is a barrier.
  Matmul,  ///< Batch, rows, contracted, columns; or the transposed product.
};

/// What an op does along a loop that its operands lack.
enum class Behaviour : uint8_t { Other, Pointwise, Broadcast };

struct Rule {
  Arrangement arrangement = Arrangement::InPlace;
  Behaviour behaviour = Behaviour::Other;
  std::vector<Loop> loops;
  std::vector<PortRule> operands;
  std::vector<PortRule> results;
  int maxRank = Order::kCapacity;
  /// A loop that must be dimension 1, as batch norm's channels must; or -1.
  int secondLoop = -1;
  /// Whether a matmul may use (AB)' = B'A' even if A or B is a constant.
  bool maySwapConstant = false;
  /// Whether a matmul may repeat a constant operand over a batch.
  bool mayRepeatConstant = false;
  /// Whether a permute of a constant operand is better left for the backend to fuse.
  bool keepsConstantPermutes = false;
  /// Whether the op is to keep the layout that it came in, although its loops allow others.
  bool pinned = false;
  /// The dimensions that an axis may be, negative ones from the end; or empty, for any.
  std::vector<int> axisDims;
  /// The copy that the op is, if that costs more along the innermost dimension.
  std::optional<Copy> copy;

  bool allowsAxisAt(int dim, int rank) const;
  static Rule barrier(size_t operands, size_t results);
  /// Takes every freedom away, but keeps what the rule says of sizes and of the lowering.
  void freeze();
};

} // namespace torch_layout
