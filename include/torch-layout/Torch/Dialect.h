// Reads the torch dialect's types, constants and lists.
#pragma once

#include "torch-layout/MLIR/Elements.h"
#include "torch-layout/Torch/OpTable.h"
#include "torch-layout/Torch/Options.h"

#include <unordered_map>
#include <unordered_set>

namespace torch_layout::torch {

/// A dense value tensor of known rank and dtype, not empty, within the limits on rank and size.
struct TensorType {
  Shape shape;
  ir::Type dtype;
  int64_t elementBytes = 1;
  bool quantized = false;

  int rank() const { return static_cast<int>(shape.size()); }
};

bool isFunction(ir::Operation op);
bool isReturn(ir::Operation op);
bool isLiteral(ir::Operation op);
bool isListConstruct(ir::Operation op);
bool isNone(ir::Value value);
/// Whether `value` is the float constant 0.
bool isZero(ir::Value value);
/// Whether the linalg and TOSA pipelines would fuse the producer of `value` into an integer kernel.
bool isFusableDequantize(ir::Value value);
/// The op's name, or the name that a `torch.operator` carries.
std::string_view displayName(ir::Operation op);

/// The body of `function` and of each If and Loop in it, outermost first. Other blocks need not
/// define values before they use them.
std::vector<ir::Block> plannedBlocks(ir::Operation function);

/// Integers and booleans.
std::optional<int64_t> constantInt(ir::Value value);
std::string_view constantString(ir::Value value);
/// The op that unpacks the list that `op` returns, if nothing else uses that list.
ir::Operation onlyUnpack(ir::Operation op);

/// A product or an exact quotient of two `!torch.int` values.
struct IntArithmetic {
  ir::Value left, right;
  bool divides = false;
};
std::optional<IntArithmetic> readIntArithmetic(ir::Operation op);

/// Look-ups for one run of a pass on one function.
class Dialect {
public:
  explicit Dialect(Options options) : settings(std::move(options)) {}

  const Options &options() const { return settings; }
  /// Null for an op without a row. Ops that the user declared pointwise have one.
  const Row *rowOf(ir::Operation op);
  /// Null for any other type.
  const TensorType *tensorType(ir::Type type);
  const TensorType *tensorType(ir::Value value) { return tensorType(value.type()); }
  /// Null unless `op` is a literal whose data can be read.
  const ir::Elements *elementsOf(ir::Operation op);

  /// Nothing unless `list` is built in one piece and never changed.
  std::optional<std::vector<ir::Value>> listItems(ir::Value list);
  std::optional<std::vector<int64_t>> constantInts(ir::Value list);

  /// Whether `op` gives the same results on each run, and does nothing else.
  bool isPure(ir::Operation op);
  /// Erases those of `ops` that are pure and unused, then what only they used.
  void eraseDead(std::vector<ir::Operation> ops);

  /// A name for a new weight blob that does not depend on the order in which threads run.
  std::string newResourceName(ir::Operation function);

private:
  Options settings;
  std::unordered_map<const void *, const Row *> rows;
  std::unordered_map<const void *, std::optional<TensorType>> types;
  std::unordered_map<const void *, std::optional<ir::Elements>> elements;
  std::unordered_map<const void *, bool> stableLists;
  int resourceCount = 0;
};

/// The values of a function that are known at compile time.
class Constants {
public:
  Constants(Dialect &dialect, ir::Operation function);
  bool contains(ir::Value value) const { return values.contains(value.key()); }

private:
  std::unordered_set<const void *> values;
};

} // namespace torch_layout::torch
