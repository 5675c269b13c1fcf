#include "torch-layout/MLIR/IR.h"

#include <algorithm>
#include <ranges>

namespace torch_layout::ir {

namespace {

std::string_view toView(MlirStringRef text) { return {text.data, text.length}; }

void appendTo(MlirStringRef chunk, void *text) noexcept {
  static_cast<std::string *>(text)->append(toView(chunk));
}

template <typename Wrapper> auto unwrap(const std::vector<Wrapper> &handles) {
  std::vector<decltype(Wrapper::raw)> raw;
  raw.reserve(handles.size());
  for (const Wrapper &handle : handles)
    raw.push_back(handle.raw);
  return raw;
}

template <typename Get> std::vector<Value> collectValues(intptr_t count, const Get &get) {
  std::vector<Value> values;
  values.reserve(count);
  for (int index = 0; index < count; ++index)
    values.push_back(get(index));
  return values;
}

} // namespace

std::string Location::str() const {
  std::string text;
  mlirLocationPrint(raw, appendTo, &text);
  return text;
}

Type Type::parse(Context context, std::string_view text) {
  // The lexer reads up to a terminator.
  std::string terminated(text);
  return {mlirTypeParseGet(context.raw, toRef(terminated))};
}

Type Type::function(Context context, const std::vector<Type> &inputs, const std::vector<Type> &results) {
  return {mlirFunctionTypeGet(context.raw, std::ssize(inputs), unwrap(inputs).data(), std::ssize(results),
                              unwrap(results).data())};
}

std::string Type::str() const {
  std::string text;
  mlirTypePrint(raw, appendTo, &text);
  return text;
}

int Type::bitWidth() const {
  bool isComplex = mlirTypeIsAComplex(raw);
  MlirType part = isComplex ? mlirComplexTypeGetElementType(raw) : raw;
  unsigned width = 0;
  if (mlirTypeIsAInteger(part))
    width = mlirIntegerTypeGetWidth(part);
  else if (mlirTypeIsAFloat(part))
    width = mlirFloatTypeGetWidth(part);
  return static_cast<int>(isComplex ? 2 * width : width);
}

Attribute Attribute::integer(Context context, int64_t value, unsigned width) {
  return {mlirIntegerAttrGet(mlirIntegerTypeGet(context.raw, width), value)};
}

Attribute Attribute::real(Context context, double value) {
  return {mlirFloatAttrDoubleGet(context.raw, mlirF64TypeGet(context.raw), value)};
}

Attribute Attribute::string(Context context, std::string_view value) {
  return {mlirStringAttrGet(context.raw, toRef(value))};
}

Attribute Attribute::array(Context context, const std::vector<Attribute> &items) {
  return {mlirArrayAttrGet(context.raw, std::ssize(items), unwrap(items).data())};
}

Attribute Attribute::dictionary(Context context,
                                const std::vector<std::pair<std::string_view, Attribute>> &fields) {
  std::vector<MlirNamedAttribute> named;
  named.reserve(fields.size());
  for (auto [name, value] : fields)
    named.push_back({mlirIdentifierGet(context.raw, toRef(name)), value.raw});
  return {mlirDictionaryAttrGet(context.raw, std::ssize(named), named.data())};
}

std::optional<int64_t> Attribute::asInteger() const {
  if (!*this || !mlirAttributeIsAInteger(raw))
    return std::nullopt;
  return mlirIntegerAttrGetValueInt(raw);
}

std::string_view Attribute::asString() const {
  if (*this && mlirAttributeIsAString(raw))
    return toView(mlirStringAttrGetValue(raw));
  if (*this && mlirAttributeIsAFlatSymbolRef(raw))
    return toView(mlirFlatSymbolRefAttrGetValue(raw));
  return {};
}

Attribute Attribute::withMapResults(const std::vector<int> &picked) const {
  MlirAffineMap map = mlirAffineMapAttrGetValue(raw);
  if (mlirAffineMapGetNumResults(map) != std::ssize(picked))
    return {};
  std::vector<MlirAffineExpr> results;
  results.reserve(picked.size());
  for (int index : picked)
    results.push_back(mlirAffineMapGetResult(map, index));
  return {mlirAffineMapAttrGet(mlirAffineMapGet(mlirAffineMapGetContext(map), mlirAffineMapGetNumDims(map),
                                                mlirAffineMapGetNumSymbols(map), std::ssize(results),
                                                results.data()))};
}

Operation Value::definingOp() const {
  return mlirValueIsAOpResult(raw) ? Operation{mlirOpResultGetOwner(raw)} : Operation{};
}

void Value::retype(Type type, const std::function<Value()> &restore) const {
  std::vector<Use> users = uses();
  setType(type);
  for (Value original = users.empty() ? *this : restore(); Use use : users)
    use.set(original);
}

Operation Value::onlyUser() const {
  MlirOpOperand use = mlirValueGetFirstUse(raw);
  if (use.ptr == nullptr || mlirOpOperandGetNextUse(use).ptr != nullptr)
    return {};
  return {mlirOpOperandGetOwner(use)};
}

std::vector<Use> Value::uses() const {
  std::vector<Use> result;
  for (MlirOpOperand use = mlirValueGetFirstUse(raw); use.ptr != nullptr; use = mlirOpOperandGetNextUse(use))
    result.push_back({{mlirOpOperandGetOwner(use)}, static_cast<int>(mlirOpOperandGetOperandNumber(use))});
  return result;
}

Operation Operation::create(std::string_view name, Location location, const std::vector<Value> &operands,
                            const std::vector<Type> &results, std::string_view attributeName,
                            Attribute attribute) {
  MlirOperationState state = mlirOperationStateGet(toRef(name), location.raw);
  if (!operands.empty())
    mlirOperationStateAddOperands(&state, std::ssize(operands), unwrap(operands).data());
  if (!results.empty())
    mlirOperationStateAddResults(&state, std::ssize(results), unwrap(results).data());
  Operation op{mlirOperationCreate(&state)};
  if (attribute)
    op.setAttribute(attributeName, attribute);
  return op;
}

std::string_view Operation::name() const { return toView(mlirIdentifierStr(mlirOperationGetName(raw))); }

Block Operation::block() const { return {mlirOperationGetBlock(raw)}; }

std::vector<Value> Operation::operands() const {
  return collectValues(operandCount(), [&](int index) { return operand(index); });
}

std::vector<Value> Operation::results() const {
  return collectValues(resultCount(), [&](int index) { return result(index); });
}

bool Operation::isUsed() const { return std::ranges::any_of(results(), &Value::isUsed); }

std::vector<Block> Operation::blocks(bool entryOnly) const {
  std::vector<Block> result;
  for (intptr_t index = 0; index < mlirOperationGetNumRegions(raw); ++index) {
    Block block{mlirRegionGetFirstBlock(mlirOperationGetRegion(raw, index))};
    for (; block; block = entryOnly ? Block{} : Block{mlirBlockGetNextInRegion(block.raw)})
      result.push_back(block);
  }
  return result;
}

std::vector<Operation> Operation::descendants() const {
  std::vector<Operation> result;
  std::vector<Operation> stack{*this};
  while (!stack.empty()) {
    Operation op = stack.back();
    stack.pop_back();
    result.push_back(op);
    if (op != *this && op.next())
      stack.push_back(op.next());
    if (!op.hasRegions())
      continue;
    std::vector<Block> inner = op.blocks();
    for (Block block : std::views::reverse(inner))
      if (block.front())
        stack.push_back(block.front());
  }
  return result;
}

std::vector<Value> Block::arguments() const {
  return collectValues(mlirBlockGetNumArguments(raw),
                       [&](int index) { return Value{mlirBlockGetArgument(raw, index)}; });
}

Operation InsertionPoint::insert(Operation op) const {
  if (rewriter.ptr == nullptr) {
    mlirBlockInsertOwnedOperationBefore(before.block().raw, before.raw, op.raw);
    return op;
  }
  mlirRewriterBaseSetInsertionPointBefore(rewriter, before.raw);
  return {mlirRewriterBaseInsert(rewriter, op.raw)};
}

} // namespace torch_layout::ir
