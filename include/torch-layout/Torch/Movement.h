// Reads the ops that only move or relabel elements.
#pragma once

#include "torch-layout/Torch/Lookup.h"

namespace torch_layout::torch {

/// Nothing unless `op` is a permute, in any form, of a value tensor by constant dims.
std::optional<Order> readPermutation(Lookup &lookup, ir::Operation op);

/// What a reshape says of one dimension of its result, beyond its type.
struct ReshapeDim {
  /// The operand's dimensions whose product this is, if that is known.
  std::vector<int> from;
  /// Or the integer that gives it; or null.
  ir::Value size;
};
/// Nothing unless `op` is a reshape between tensors that can be planned.
std::optional<std::vector<ReshapeDim>> readReshape(Lookup &lookup, ir::Operation op);

/// The op that made the elements of `tensor`; null for an argument.
ir::Operation producerBeforeReshapes(Lookup &lookup, ir::Value tensor);
/// Null unless that op is a literal whose data can be read.
inline const ir::Elements *literalBehind(Lookup &lookup, ir::Value tensor) {
  return lookup.elementsOf(producerBeforeReshapes(lookup, tensor));
}
/// Whether that literal holds an infinity or a NaN, which a product with an added zero would spread.
bool isNonFiniteLiteral(Lookup &lookup, ir::Value tensor);

/// A channel or pixel shuffle: a reshape to `split`, a permute, and a reshape to the result.
struct Shuffle {
  Shape split;
  /// How many dimensions of `split` each dimension of the operand becomes.
  std::vector<int> parts;
  Order permutation;
  /// How many permuted dimensions merge into each dimension of the result.
  std::vector<int> merged;
};
std::optional<Shuffle> readShuffle(Lookup &lookup, ir::Operation op);

} // namespace torch_layout::torch
