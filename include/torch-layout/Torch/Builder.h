// Builds torch-dialect ops.
#pragma once

#include "torch-layout/Torch/Lookup.h"

namespace torch_layout::torch {

/// Integer constants are shared, so no op may be erased while a builder lives.
class Builder {
public:
  /// New ops go before `point.before`, and take its location.
  Builder(Lookup &lookup, ir::InsertionPoint point);
  void moveBefore(ir::Operation op);

  Lookup &lookups() const { return lookup; }
  ir::Operation insert(ir::Operation op) const { return point.insert(op); }
  /// `op` once more, with the operands at some positions changed, and a result of the type `result`.
  ir::Value again(ir::Operation op, const std::vector<std::pair<int, ir::Value>> &changed,
                  ir::Type result) const;
  /// `name` comes after "torch.".
  ir::Value op(std::string_view name, const std::vector<ir::Value> &operands, ir::Type result);
  ir::Type namedType(std::string_view text);
  ir::Type tensorType(const Shape &shape, ir::Type dtype) const;
  /// The dtype of `like`, in another shape.
  ir::Type reshaped(ir::Value like, const Shape &shape) const {
    return tensorType(shape, like.type().tensorDtype());
  }

  ir::Value integer(int64_t value);
  ir::Value boolean(bool value);
  ir::Value real(double value);
  ir::Value none();
  ir::Value intList(const std::vector<ir::Value> &items);
  ir::Value intList(const std::vector<int64_t> &values);
  ir::Value tensorList(const std::vector<ir::Value> &items);
  ir::Type tensorListType();

  ir::Value size(ir::Value tensor, int dim);
  ir::Value plus(ir::Value a, int64_t b);
  ir::Value times(ir::Value a, ir::Value b);
  ir::Value quotient(ir::Value a, ir::Value b);
  /// Stops the program with `message` unless `divisor` is positive and divides `value`.
  void assertDivides(ir::Value divisor, ir::Value value, std::string_view message);

  ir::Value permute(ir::Value tensor, const Order &permutation);
  /// `shape` must be static.
  ir::Value view(ir::Value tensor, const Shape &shape);
  ir::Value view(ir::Value tensor, const Shape &shape, const std::vector<ir::Value> &sizes);
  ir::Value unsqueeze(ir::Value tensor, int dim);
  ir::Value squeeze(ir::Value tensor, int dim);
  ir::Value collapse(ir::Value tensor, int first, int last);
  ir::Value splitDim(ir::Value tensor, int dim, int64_t outer, int64_t inner);
  ir::Value unflatten(ir::Value tensor, int dim, const Shape &parts, const std::vector<ir::Value> &sizes);
  /// These two take dynamic sizes too. They are plain views where they can be.
  ir::Value merge(ir::Value tensor, int first, int last);
  ir::Value split(ir::Value tensor, int dim, const std::vector<ir::Value> &sizes);
  /// Adds and removes dimensions of size 1, which must be all that differs.
  ir::Value matchUnitDims(ir::Value tensor, const Shape &shape);
  /// Gives `tensor` a type that is more or less refined than its own.
  ir::Value refine(ir::Value tensor, ir::Type type);
  ir::Value slice(ir::Value tensor, int dim, int64_t begin, int64_t end, int64_t step = 1);
  /// A slice without so many entries at each end, of a dimension that may be dynamic.
  ir::Value trim(ir::Value tensor, int dim, int64_t before, int64_t after, int64_t step = 1);
  ir::Value cat(const std::vector<ir::Value> &tensors, int dim);
  ir::Value flip(ir::Value tensor, const std::vector<int> &dims);
  /// Adds zeros at both ends of `dim`.
  ir::Value pad(ir::Value tensor, int dim, int64_t before, int64_t after);
  /// `before` and `after` have a number for each dimension.
  ir::Value pad(ir::Value tensor, const Shape &before, const Shape &after, ir::Value fill);
  ir::Value broadcast(ir::Value tensor, const Shape &shape);
  ir::Value indexSelect(ir::Value tensor, int dim, ir::Value indices);
  /// `indices` has an index for each dimension of `tensor`.
  ir::Value index(ir::Value tensor, const std::vector<ir::Value> &indices, const Shape &shape);
  /// The entries of a dimension of `tensor`, as 64-bit integers.
  ir::Value arange(ir::Value tensor, int dim);
  ir::Value matmul(ir::Value left, ir::Value right, ir::Type result);
  /// `addend` broadcasts against `tensor`.
  ir::Value add(ir::Value tensor, ir::Value addend);

  ir::Value literal(const Shape &shape, ir::Type dtype, std::span<const std::byte> bytes);
  ir::Value literal(ir::Attribute elements, ir::Type type);
  /// A literal of 64-bit integers.
  ir::Value integers(const Shape &shape, const std::vector<int64_t> &values);
  /// A new literal, with the elements of the readable `literal` rearranged.
  ir::Value rearrangedLiteral(ir::Operation literal, const Shape &shape,
                              const ir::Elements::Rearrange &rearrange);
  /// The same, with each run of blocks of `stride` elements in the order `picks`.
  ir::Value reorderedLiteral(ir::Operation literal, const Shape &shape, int64_t stride,
                             const std::vector<int> &picks);

private:
  std::string newResourceName();
  ir::Value constant(std::string_view name, ir::Type type, ir::Attribute value);

  Lookup &lookup;
  ir::InsertionPoint point;
  ir::Context context;
  ir::Location location;
  /// The constants at the head of the current block.
  std::unordered_map<int64_t, ir::Value> scalars;
  ir::Block integerBlock;
  std::unordered_map<std::string_view, ir::Type> namedTypes;
};

} // namespace torch_layout::torch
