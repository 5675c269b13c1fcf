// Reads the ops that only move or relabel elements, and those that read only a shape.
#pragma once

#include "torch-layout/Torch/Dialect.h"

namespace torch_layout::torch {

inline constexpr std::string_view kPermute = "torch.aten.permute";
inline constexpr std::string_view kChannelShuffle = "torch.aten.channel_shuffle";

/// Nothing unless `op` is a permute, in any spelling, of a value tensor by constant dims.
std::optional<Order> readPermutation(Dialect &dialect, ir::Operation op);

/// What a reshape says of one dimension of its result, beyond its type.
struct ReshapeDim {
  /// The operand's dimensions whose product this is, if that is known.
  std::vector<int> from;
  /// Or the integer that gives it; or null.
  ir::Value size;
};
/// Nothing unless `op` is a reshape between tensors that can be planned.
std::optional<std::vector<ReshapeDim>> readReshape(Dialect &dialect, ir::Operation op);

/// The op that made the elements of `tensor`; null for an argument.
ir::Operation producerBeforeReshapes(Dialect &dialect, ir::Value tensor);

/// Whether `tensor` is made by filling it with one value, so that any order of it is the same.
bool isFilled(Dialect &dialect, ir::Value tensor);

/// A channel or pixel shuffle: a reshape to `split`, a permute, and a reshape to the result.
struct Shuffle {
  Shape split;
  /// How many dimensions of `split` each dimension of the operand becomes.
  std::vector<int> parts;
  Order permutation;
  /// How many permuted dimensions merge into each dimension of the result.
  std::vector<int> merged;
};
std::optional<Shuffle> readShuffle(Dialect &dialect, ir::Operation op);

/// An op that needs the shape or the dtype of an operand, and not its elements.
struct Query {
  enum class Asks : uint8_t {
    Size,    ///< The product of `dims`.
    Dtype,   ///< Nothing that a layout changes.
    Symbols, ///< It binds the shape to symbolic expressions.
  };
  Asks asks = Asks::Dtype;
  std::vector<int> dims;
  int operand = 0;
};
std::optional<Query> readQuery(Dialect &dialect, ir::Operation op);
/// Whether this use reads none of the tensor's elements.
bool isQuery(Dialect &dialect, ir::Use use);

/// Moves a symbolic shape to `tensor`, whose dimension i was dimension `from[i]`. False if it cannot.
bool rebindSymbols(ir::Operation binding, ir::Value tensor, const std::vector<int> &from);

} // namespace torch_layout::torch
