#include "torch-layout/Torch/Dialect.h"

#include <cctype>

namespace torch_layout::torch {

namespace {

constexpr Row kDeclaredPointwise{"", Kind::Pointwise, "", Freedom::Free, {}};

ir::Operation definedBy(ir::Value value, std::string_view name) {
  ir::Operation op = value.definingOp();
  return op && op.name() == name ? op : ir::Operation{};
}

bool isDeclared(const Options &options, std::string_view name) {
  return std::ranges::any_of(options.pointwiseOps, [&](const std::string &declared) {
    return name == declared || name == "torch." + declared;
  });
}

/// Whether an op of this name leaves the lists that it is given as they are.
bool onlyReadsLists(std::string_view name) {
  if (name == "torch.prim.ListUnpack" || name.starts_with("torch.prims."))
    return true;
  // The ops that change a list are overloads on `t[]`, or sort it.
  bool takesAnyList = name.ends_with(".t") && name != "torch.aten.t";
  bool reads = name == "torch.aten.__getitem__.t" || name == "torch.aten.len.t";
  return name.starts_with("torch.aten.") && (!takesAnyList || reads) && name != "torch.aten.sort.int";
}

std::optional<TensorType> readTensorType(ir::Type type) {
  std::optional<Shape> shape = type.tensorShape();
  ir::Type dtype = type.tensorDtype();
  // Building the type again tells whether it has a sparse encoding.
  if (!shape || !dtype || shape->size() > Order::kCapacity ||
      ir::Type::valueTensor(type.context(), *shape, dtype) != type)
    return std::nullopt;
  TensorType result{*shape, dtype, (dtype.bitWidth() + 7) / 8, dtype.bitWidth() == 0};
  if (result.quantized) {
    std::string name = dtype.str();
    result.elementBytes = name.ends_with("32") ? 4 : 1 + static_cast<int>(name.ends_with("16"));
  }
  int64_t staticBytes = result.elementBytes;
  for (int64_t size : *shape)
    staticBytes = size == kDynamic ? staticBytes : multiply(staticBytes, size);
  if (staticBytes <= 0 || staticBytes >= kMaxSize)
    return std::nullopt;
  return result;
}

} // namespace

bool isFunction(ir::Operation op) { return op.name() == "func.func"; }
bool isReturn(ir::Operation op) { return op.name() == "func.return"; }
bool isLiteral(ir::Operation op) { return op.name() == "torch.vtensor.literal"; }
bool isListConstruct(ir::Operation op) { return op.name() == "torch.prim.ListConstruct"; }
bool isNone(ir::Value value) { return static_cast<bool>(definedBy(value, "torch.constant.none")); }

bool isZero(ir::Value value) {
  ir::Operation op = definedBy(value, "torch.constant.float");
  return op && op.attribute("value") == ir::Attribute::real(op.context(), 0);
}

bool isFusableDequantize(ir::Value value) {
  // The stock fusion looks through a few ops of these kinds.
  constexpr int kFusionDepth = 5;
  for (int depth = 0; depth <= kFusionDepth; ++depth) {
    ir::Operation op = value.definingOp();
    const Row *row = op ? findRow(op.name()) : nullptr;
    if (row == nullptr)
      return false;
    if (op.name().starts_with("torch.aten.dequantize."))
      return true;
    if (!row->isMovement() && row->kind != Kind::Pad && op.name() != "torch.aten.slice.Tensor")
      return false;
    value = op.operand(0);
  }
  return false;
}

std::string_view displayName(ir::Operation op) {
  return op.name() == "torch.operator" ? op.attribute("name").asString() : op.name();
}

std::vector<ir::Block> plannedBlocks(ir::Operation function) {
  std::vector<ir::Block> blocks = function.blocks(/*entryOnly=*/true);
  for (size_t next = 0; next != blocks.size();) {
    for (ir::Operation op = blocks[next++].front(); op; op = op.next()) {
      if (!op.hasRegions() || (op.name() != "torch.prim.If" && op.name() != "torch.prim.Loop"))
        continue;
      std::vector<ir::Block> inner = op.blocks(/*entryOnly=*/true);
      blocks.insert(blocks.end(), inner.begin(), inner.end());
    }
  }
  return blocks;
}

std::optional<int64_t> constantInt(ir::Value value) {
  if (ir::Operation op = definedBy(value, "torch.constant.int"))
    return op.attribute("value").asInteger();
  if (ir::Operation op = definedBy(value, "torch.constant.bool"))
    return op.attribute("value").asInteger() != 0 ? 1 : 0;
  return std::nullopt;
}

std::string_view constantString(ir::Value value) {
  ir::Operation op = definedBy(value, "torch.constant.str");
  return op ? op.attribute("value").asString() : std::string_view();
}

ir::Operation onlyUnpack(ir::Operation op) {
  ir::Operation user = op.resultCount() == 1 ? op.result().onlyUser() : ir::Operation{};
  return user && user.name() == "torch.prim.ListUnpack" && user.block() == op.block() ? user
                                                                                      : ir::Operation{};
}

std::optional<IntArithmetic> readIntArithmetic(ir::Operation op) {
  bool divides = op.name() == "torch.aten.floordiv.int";
  if (!divides && op.name() != "torch.aten.mul.int")
    return std::nullopt;
  return IntArithmetic{op.operand(0), op.operand(1), divides};
}

const Row *Dialect::rowOf(ir::Operation op) {
  auto [entry, isNew] = rows.try_emplace(op.nameKey());
  if (isNew)
    entry->second = findRow(op.name());
  if (entry->second == nullptr && !settings.pointwiseOps.empty() && !op.hasRegions() &&
      isDeclared(settings, displayName(op)))
    return &kDeclaredPointwise;
  return entry->second;
}

const TensorType *Dialect::tensorType(ir::Type type) {
  auto [entry, isNew] = types.try_emplace(type.key());
  std::optional<TensorType> &known = entry->second;
  if (isNew)
    known = readTensorType(type);
  return known ? &*known : nullptr;
}

const ir::Elements *Dialect::elementsOf(ir::Operation op) {
  if (!op || !isLiteral(op) || tensorType(op.result()) == nullptr)
    return nullptr;
  ir::Attribute value = op.attribute("value");
  auto [entry, isNew] = elements.try_emplace(value.key());
  std::optional<ir::Elements> &known = entry->second;
  if (isNew)
    known = ir::Elements::read(value);
  return known ? &*known : nullptr;
}

std::optional<std::vector<ir::Value>> Dialect::listItems(ir::Value list) {
  ir::Operation op = list.definingOp();
  if (!op || !isListConstruct(op))
    return std::nullopt;
  auto [entry, isNew] = stableLists.try_emplace(list.key());
  if (isNew)
    entry->second =
        std::ranges::all_of(list.uses(), [](ir::Use use) { return onlyReadsLists(use.owner.name()); });
  return entry->second ? std::optional(op.operands()) : std::nullopt;
}

std::optional<std::vector<int64_t>> Dialect::constantInts(ir::Value list) {
  std::optional<std::vector<ir::Value>> items = listItems(list);
  if (!items)
    return std::nullopt;
  std::vector<int64_t> values;
  values.reserve(items->size());
  for (ir::Value item : *items) {
    std::optional<int64_t> value = constantInt(item);
    if (!value)
      return std::nullopt;
    values.push_back(*value);
  }
  return values;
}

bool Dialect::isPure(ir::Operation op) {
  if (const Row *row = rowOf(op)) {
    int training = row->operandWith('F');
    return row->kind != Kind::Random && op.resultCount() > 0 &&
           (training < 0 || constantInt(op.operand(training)) == 0);
  }
  std::string_view name = op.name();
  return name.starts_with("torch.constant.") || isLiteral(op) || isListConstruct(op) ||
         name == "torch.prim.ListUnpack" || readIntArithmetic(op).has_value();
}

void Dialect::eraseDead(std::vector<ir::Operation> ops) {
  std::unordered_set<const void *> erased;
  while (!ops.empty()) {
    ir::Operation op = ops.back();
    ops.pop_back();
    if (erased.contains(op.key()) || op.isUsed() || !isPure(op))
      continue;
    for (int index = 0; index < op.operandCount(); ++index)
      if (ir::Operation producer = op.operand(index).definingOp())
        ops.push_back(producer);
    erased.insert(op.key());
    op.erase();
  }
  // A new list may get the address of an erased one.
  stableLists.clear();
}

std::string Dialect::newResourceName(ir::Operation function) {
  std::string name = "layout_";
  // Other characters are spelled by their code, so that two functions never share a name.
  for (char letter : function.attribute("sym_name").asString()) {
    auto code = static_cast<unsigned char>(letter);
    name += std::isalnum(code) != 0 && code < 128 ? std::string(1, letter) : "_" + std::to_string(code) + "_";
  }
  return name + "_" + std::to_string(resourceCount++);
}

Constants::Constants(Dialect &dialect, ir::Operation function) {
  for (ir::Operation op : function.descendants()) {
    if (op.resultCount() == 0)
      continue;
    // An aten op without a row is still a function of its operands, unless it works in place.
    bool computes =
        dialect.isPure(op) ||
        (dialect.rowOf(op) == nullptr && op.result().type().isValueTensor() &&
         (op.name().starts_with("torch.aten.") || op.name().starts_with("torch.prim")) && !op.hasRegions());
    for (int index = 0; computes && index < op.operandCount(); ++index)
      computes = contains(op.operand(index));
    for (int index = 0; computes && index < op.resultCount(); ++index)
      values.insert(op.result(index).key());
  }
}

} // namespace torch_layout::torch
