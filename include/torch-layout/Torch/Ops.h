// Recognises the torch dialect's structure: functions, blocks, constants and lists.
#pragma once

#include "torch-layout/Core/Shape.h"
#include "torch-layout/MLIR/IR.h"

namespace torch_layout::torch {

/// The shape of a value tensor of known rank.
inline Shape shapeOf(ir::Value tensor) { return tensor.type().tensorShape().value_or(Shape()); }

inline int rankOf(ir::Value tensor) { return static_cast<int>(shapeOf(tensor).size()); }

/// A boolean does not count as an integer.
inline bool isInteger(ir::Type dtype) { return !dtype.isFloat() && dtype.bitWidth() > 1; }

/// Whether it is float16 or bfloat16.
inline bool isHalf(ir::Type dtype) { return dtype.isFloat() && dtype.bitWidth() == 16; }

/// False for a null op.
inline bool isOneOf(ir::Operation op, std::initializer_list<std::string_view> names) {
  return op && std::ranges::count(names, op.name()) > 0;
}
/// Null unless an op of that name defines `value`.
inline ir::Operation definedBy(ir::Value value, std::string_view name) {
  return isOneOf(value.definingOp(), {name}) ? value.definingOp() : ir::Operation{};
}
std::vector<ir::Operation> opsIn(const std::vector<ir::Block> &blocks);

bool isFunction(ir::Operation op);
inline std::string nameOf(ir::Operation function) {
  return std::string(function.attribute("sym_name").asString());
}
/// The functions in `scope`, which may be one itself.
std::vector<ir::Operation> functionsIn(ir::Operation scope);
/// The name of the function that `op` calls or takes the address of; or empty.
std::string_view calleeOf(ir::Operation op);
/// Whether `function` has a body, and callers outside the module.
bool isPublic(ir::Operation function);
std::vector<ir::Operation> returnsOf(ir::Operation function);
/// The operands of its first return.
std::vector<ir::Value> resultsOf(ir::Operation function);
/// Makes its type that of its arguments and results.
void updateType(ir::Operation function);
bool takesAddress(ir::Operation op);
bool isReturn(ir::Operation op);
bool isLiteral(ir::Operation op);
bool isListConstruct(ir::Operation op);
bool isIntProduct(ir::Operation op);
bool isIntQuotient(ir::Operation op);
bool isNone(ir::Value value);
/// Whether `value` is the float constant 0.
bool isZero(ir::Value value);
bool fillsWithZeros(ir::Operation pad);
/// The op's name, or the name that a `torch.operator` carries.
std::string_view displayName(ir::Operation op);

/// The body of each function in `scope` and of each If and Loop in it, outermost first. Other blocks need not
/// define values before they use them.
std::vector<ir::Block> plannedBlocks(ir::Operation scope);

/// Reads a constant integer or boolean.
std::optional<int64_t> constantInt(ir::Value value);
/// Nothing unless the operand is a constant in [-rank, rank).
std::optional<int> axisOperand(ir::Operation op, int operand, int rank);
/// Reads a constant integer, boolean or float.
std::optional<double> constantNumber(ir::Value value);
std::string_view constantString(ir::Value value);
/// The op that unpacks the list that `op` returns, if nothing else uses that list.
ir::Operation onlyUnpack(ir::Operation op);

} // namespace torch_layout::torch
