// What this package lowers to linalg itself, right before the stock conversion does the rest.
#pragma once

#include "torch-layout/Core/Shape.h"
#include "torch-layout/MLIR/IR.h"

namespace torch_layout {

void lowerStaticSlices(ir::Operation function);
void lowerDirectOps(ir::Operation function);

std::string builtinTensor(const Shape &shape, const std::string &dtype = "f32");

/// What `textOf` gives for each of `items`, separated by commas.
template <typename Items, typename Function> std::string joined(const Items &items, const Function &textOf) {
  std::string text;
  for (const auto &item : items)
    text += (text.empty() ? "" : ", ") + std::string(std::invoke(textOf, item));
  return text;
}
inline std::string joined(const Shape &values) {
  return joined(values, [](int64_t value) { return std::to_string(value); });
}

/// Builtin IR that takes the place of one torch op, written as text. Its tensor operands are %arg0
/// and so on.
class Snippet {
public:
  struct Tensor {
    std::string name;
    Shape shape;
    std::string dtype = "f32";

    std::string type() const { return builtinTensor(shape, dtype); }
    std::string typed() const { return name + " : " + type(); }
  };

  explicit Snippet(ir::Operation op);

  const Tensor &argument(size_t index) const { return arguments.at(index); }
  /// Appends an op, and returns the name of its result.
  std::string add(const std::string &text);
  /// The name of an index, for a static size too.
  std::string size(const Tensor &tensor, size_t dim);
  /// `sizes` has a name for each dimension. Without `fill`, the elements are undefined.
  Tensor allocate(const Shape &shape, const std::vector<std::string> &sizes, const std::string &fill = "",
                  const std::string &dtype = "f32");
  /// Makes the last dimension two, or the last two one.
  Tensor splitLast(const Tensor &tensor, int64_t inner);
  Tensor mergeLast(const Tensor &tensor);
  /// Replaces and erases the op.
  void finish(const Tensor &result);

private:
  ir::Operation op;
  std::vector<ir::Value> operands;
  std::vector<Tensor> arguments;
  std::string body;
  int count = 0;
};

} // namespace torch_layout
