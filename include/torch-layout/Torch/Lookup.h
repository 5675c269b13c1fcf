// Looks up the rows, types, lists and weights of a function's ops, and remembers them.
#pragma once

#include "torch-layout/MLIR/Elements.h"
#include "torch-layout/Target/Target.h"
#include "torch-layout/Torch/OpTable.h"
#include "torch-layout/Torch/Ops.h"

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

using OpSet = std::unordered_set<const void *>;

/// Look-ups for one run of a pass on one function.
class Lookup {
public:
  explicit Lookup(Options options) : settings(std::move(options)) {}

  const Options &options() const { return settings; }
  const Target &target() const { return settings.target; }
  /// Null for an op without a row. The options, and where the op stands, may give it another than the
  /// table's.
  const Row *rowOf(ir::Operation op);
  const Row *rowOf(ir::Operation op, Kind kind) {
    return op && rowOf(op) != nullptr && rowOf(op)->kind == kind ? rowOf(op) : nullptr;
  }
  bool is(ir::Operation op, Kind kind) { return rowOf(op, kind) != nullptr; }
  bool is(ir::Operation op, Variant variant) {
    return op && rowOf(op) != nullptr && rowOf(op)->variant == variant;
  }
  /// Whether the back end takes `op` whole, so that nothing else may take its place.
  bool isLegal(ir::Operation op) const;
  void limitPlannedRank(int rank) {
    settings.target.chip.maxPlannedRank = std::min(target().chip.maxPlannedRank, rank);
  }
  void keepWeightsOnTheRight() { settings.target.profile.transposesWeightProducts = false; }
  /// Whether `op` is a convolution or a pool for which linalg has an op with channels last.
  bool isLayer(ir::Operation op);
  /// Whether the lowering may transpose some of the op's tensors.
  bool hasLoweredOrders(ir::Operation op);
  /// Null unless the target names the op.
  const OpOrders *ordersOf(ir::Operation op) const;
  bool mayPermute(const TensorType &type) const;
  /// Null for a value of any other type.
  const TensorType *tensorType(ir::Value value);
  bool isStaticTensor(ir::Value value) {
    return tensorType(value) != nullptr && isStatic(tensorType(value)->shape);
  }
  /// Null unless `op` is a literal whose data can be read.
  const ir::Elements *elementsOf(ir::Operation op);

  /// Nothing unless `list` is built in one piece and never changed.
  std::optional<std::vector<ir::Value>> listItems(ir::Value list);
  std::optional<std::vector<int64_t>> constantInts(ir::Value list);

  /// Whether `op` gives the same results on each run, and does nothing else.
  bool isPure(ir::Operation op);
  /// The ops that `eraseDead` would erase, users first.
  std::vector<ir::Operation> findDead(std::vector<ir::Operation> ops);
  /// Erases those of `ops` that are pure and unused, then what only they used.
  void eraseDead(std::vector<ir::Operation> ops);

  /// A name for a new weight blob that does not depend on the order in which threads run.
  std::string newResourceName(ir::Operation function);

  /// The ops that the stock lowering fuses into integer kernels, which therefore stay as they are. Each op
  /// before the matmul or convolution has the order in which the kernel will take its tensor.
  std::unordered_map<const void *, Order> fused;
  /// Whether this function may get a permute of integers on the target.
  bool movesIntegers = true;
  /// Whether `channels-last-layers` has fired, so that each op that `isLayer` is lowered between transposes.
  bool layersTakeChannelsLast = false;

private:
  const Row *rowAlongAxis(ir::Operation op);

  Options settings;
  /// By the position of the operand that gives the axis.
  std::map<int, Row> declaredRows;
  std::unordered_map<const void *, const Row *> rows;
  std::unordered_map<const void *, std::optional<TensorType>> types;
  std::unordered_map<const void *, std::optional<ir::Elements>> elements;
  std::unordered_map<const void *, bool> stableLists;
  int resourceCount = 0;
};

} // namespace torch_layout::torch
