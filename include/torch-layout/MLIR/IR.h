// Value-type wrappers over MLIR's C API. They own nothing.
#pragma once

#include "torch-layout/MLIR/CApi.h"

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace torch_layout::ir {

template <typename Raw> struct Handle {
  Raw raw{};

  explicit operator bool() const { return raw.ptr != nullptr; }
  bool operator==(const Handle &other) const { return raw.ptr == other.raw.ptr; }
  /// A key for hash maps. Nothing may be ordered by it, or output would differ between runs.
  const void *key() const { return raw.ptr; }
};

inline MlirStringRef toRef(std::string_view text) { return {text.data(), text.size()}; }

struct Context : Handle<MlirContext> {};

struct Location : Handle<MlirLocation> {
  std::string str() const;
  void emitError(const std::string &message) const { mlirEmitError(raw, message.c_str()); }
};

struct Type : Handle<MlirType> {
  static Type parse(Context context, std::string_view text);
  static Type valueTensor(Context context, const std::vector<int64_t> &shape, Type dtype);
  static Type builtinTensor(const std::vector<int64_t> &shape, Type dtype) {
    return {mlirRankedTensorTypeGet(std::ssize(shape), shape.data(), dtype.raw, {})};
  }
  static Type function(Context context, const std::vector<Type> &inputs, const std::vector<Type> &results);

  Context context() const { return {mlirTypeGetContext(raw)}; }
  std::string str() const;
  bool isFloat() const { return mlirTypeIsAFloat(raw); }
  bool isValueTensor() const;
  /// A value tensor, a mutable one, or an optional that may hold either.
  bool isTensor() const;
  /// It is 0 for all but integers, floats and complex numbers.
  int bitWidth() const;
  /// Nothing unless this is a value tensor of known rank.
  std::optional<std::vector<int64_t>> tensorShape() const;
  /// Whether it is a value tensor of known rank, with no sparse encoding.
  bool isDense() const {
    return tensorShape() &&
           valueTensor(context(), tensorShape().value_or(std::vector<int64_t>()), tensorDtype()) == *this;
  }
  /// Null unless this is a value tensor of known dtype.
  Type tensorDtype() const;
};

struct Attribute : Handle<MlirAttribute> {
  static Attribute integer(Context context, int64_t value, unsigned width = 64);
  static Attribute real(Context context, double value);
  static Attribute string(Context context, std::string_view value);
  static Attribute array(Context context, const std::vector<Attribute> &items);
  static Attribute dictionary(Context context,
                              const std::vector<std::pair<std::string_view, Attribute>> &fields);
  static Attribute type(Type value) { return {mlirTypeAttrGet(value.raw)}; }
  static Attribute unit(Context context) { return {mlirUnitAttrGet(context.raw)}; }

  std::optional<int64_t> asInteger() const;
  /// It must be a float.
  double asReal() const { return mlirFloatAttrGetValueDouble(raw); }
  /// A string or a symbol's name; empty for all else.
  std::string_view asString() const;
  /// 0 for anything but an array.
  size_t arraySize() const {
    return *this && mlirAttributeIsAArray(raw) ? mlirArrayAttrGetNumElements(raw) : 0;
  }
  /// It must be an array that long.
  Attribute item(size_t index) const { return {mlirArrayAttrGetElement(raw, static_cast<intptr_t>(index))}; }
  /// Null unless it is a dictionary that has it.
  Attribute field(std::string_view name) const {
    return mlirAttributeIsADictionary(raw) ? Attribute{mlirDictionaryAttrGetElementByName(raw, toRef(name))}
                                           : Attribute{};
  }
  /// It must hold elements.
  Type elementsType() const { return {mlirAttributeGetType(raw)}; }
  /// An affine map with its results in the order `picked`; null if their numbers differ.
  Attribute withMapResults(const std::vector<int> &picked) const;
};

struct Operation;
struct Use;

struct Value : Handle<MlirValue> {
  Type type() const { return {mlirValueGetType(raw)}; }
  void setType(Type type) const { mlirValueSetType(raw, type.raw); }
  /// Changes the type. If it has users, they get what `restore` builds from it instead.
  void retype(Type type, const std::function<Value()> &restore) const;
  /// Null for a block argument.
  Operation definingOp() const;
  bool isUsed() const { return mlirValueGetFirstUse(raw).ptr != nullptr; }
  /// Null unless there is exactly one use.
  Operation onlyUser() const;
  std::vector<Use> uses() const;
  void replaceAllUsesWith(Value other) const { mlirValueReplaceAllUsesOfWith(raw, other.raw); }
};

struct Block;

struct Operation : Handle<MlirOperation> {
  /// The new op is in no block.
  static Operation create(std::string_view name, Location location, const std::vector<Value> &operands,
                          const std::vector<Type> &results, std::string_view attributeName = {},
                          Attribute attribute = {});
  Operation clone() const { return {mlirOperationClone(raw)}; }
  void erase() const { mlirOperationDestroy(raw); }
  /// Emits an error if it fails.
  bool verify() const { return mlirOperationVerify(raw); }

  Context context() const { return {mlirOperationGetContext(raw)}; }
  Location location() const { return {mlirOperationGetLocation(raw)}; }
  std::string_view name() const;
  const void *nameKey() const { return mlirOperationGetName(raw).ptr; }
  Block block() const;
  Operation parent() const { return {mlirOperationGetParentOperation(raw)}; }
  Operation next() const { return {mlirOperationGetNextInBlock(raw)}; }

  int operandCount() const { return static_cast<int>(mlirOperationGetNumOperands(raw)); }
  Value operand(int index) const { return {mlirOperationGetOperand(raw, index)}; }
  std::vector<Value> operands() const;
  void setOperand(int index, Value value) const { mlirOperationSetOperand(raw, index, value.raw); }
  int resultCount() const { return static_cast<int>(mlirOperationGetNumResults(raw)); }
  Value result(int index = 0) const { return {mlirOperationGetResult(raw, index)}; }
  std::vector<Value> results() const;
  bool isUsed() const;

  Attribute attribute(std::string_view name) const {
    return {mlirOperationGetAttributeByName(raw, toRef(name))};
  }
  void setAttribute(std::string_view name, Attribute value) const {
    mlirOperationSetAttributeByName(raw, toRef(name), value.raw);
  }

  bool hasRegions() const { return mlirOperationGetNumRegions(raw) > 0; }
  /// The blocks of its own regions.
  std::vector<Block> blocks(bool entryOnly = false) const;
  /// This op and all within it; an op comes before those that it holds.
  std::vector<Operation> descendants() const;
};

struct Use {
  Operation owner;
  int operand = 0;

  Value get() const { return owner.operand(operand); }
  void set(Value value) const { owner.setOperand(operand, value); }
};

struct Block : Handle<MlirBlock> {
  Operation front() const { return {mlirBlockGetFirstOperation(raw)}; }
  Operation terminator() const { return {mlirBlockGetTerminator(raw)}; }
  Operation parent() const { return {mlirBlockGetParentOperation(raw)}; }
  std::vector<Value> arguments() const;
};

/// Puts new ops before `before`, through a pattern's rewriter if there is one.
struct InsertionPoint {
  Operation before;
  MlirRewriterBase rewriter{};

  Operation insert(Operation op) const;
};

} // namespace torch_layout::ir
