// Finds the permutes and the other copies that a block will run.
#pragma once

#include "torch-layout/Torch/Constants.h"

namespace torch_layout {

struct Move {
  /// The op that asks for it.
  ir::Operation op;
  ir::Value source;
  Shape shape;
  Order permutation;
};

/// Where the lowering composes transposes, these are the ones after it: those that it adds are counted.
std::vector<Move> findMoves(torch::Lookup &lookup, ir::Block block, const torch::OpSet &ignored = {});

/// The moves that are not of constants.
std::vector<Move> activationMoves(torch::Lookup &lookup, const torch::Constants &constants, ir::Block block);

struct Copying {
  Copy kind;
  int64_t bytes;
};

/// The copies of activations, other than the moves.
std::vector<Copying> findCopies(torch::Lookup &lookup, const torch::Constants &constants, ir::Block block,
                                const torch::OpSet &ignored = {});

} // namespace torch_layout
