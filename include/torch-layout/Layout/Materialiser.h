// Gives each tensor of a graph in whatever dimensions a user asks for, building each once.
#pragma once

#include "torch-layout/Core/Form.h"
#include "torch-layout/Layout/BlockGraph.h"
#include "torch-layout/Torch/Builder.h"

#include <map>

namespace torch_layout {

/// A value, and the leaves that its dimensions hold.
struct ShapedValue {
  ir::Value value;
  Dims dims;
};

/// New ops go where the builder points, which may only move forward.
class Materialiser {
public:
  Materialiser(torch::Builder &builder, const BlockGraph &block)
      : builder(builder), block(block), states(block.graph.tensors.size()) {}

  /// Builds a node's op in `form`, on operands that are in it already.
  std::vector<ir::Value> build(int index, const Form &form, std::vector<ir::Value> operands);
  /// Records that a tensor's producer was rebuilt.
  void define(int tensor, ShapedValue shaped) { states[tensor].rebuilt = std::move(shaped); }
  bool isRebuilt(int tensor) const { return states[tensor].rebuilt.has_value(); }
  /// The tensor as its producer gives it.
  ShapedValue produced(int tensor) const;
  /// How the tensor lies in memory once lowered.
  Dims storedDims(int tensor) const;

  ir::Value get(int index, const Dims &dims);
  /// The product at run time of `factors`, which are some of the tensor's.
  ir::Value size(int tensor, const Factors &factors);

private:
  struct State {
    std::optional<ShapedValue> rebuilt;
    /// The first is the tensor as it lies in memory.
    std::vector<ShapedValue> built;
  };

  ir::Value reshape(int index, const ShapedValue &from, const Dims &to);
  ShapedValue permuted(int tensor, const Dims &dims);
  ShapedValue rearrangedLiteral(int index, const Dims &dims);
  ShapedValue recomputed(int tensor, const Dims &dims);
  ir::Value measureLeaf(Factor leaf);

  torch::Builder &builder;
  const BlockGraph &block;
  std::vector<State> states;
  /// Each use of a literal is a tensor of its own, so these are shared by what they hold.
  std::map<std::tuple<const void *, Shape, Order>, ir::Value> literals;
};

} // namespace torch_layout
