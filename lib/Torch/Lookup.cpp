#include "torch-layout/Torch/Lookup.h"

#include <cctype>

namespace torch_layout::torch {

namespace {

bool isNamedIn(const std::vector<std::string> &names, ir::Operation op) {
  return std::ranges::any_of(names, [&](const std::string &name) {
    return displayName(op) == name || displayName(op) == "torch." + name;
  });
}

/// Whether other ops stand for this one in another layout.
bool mayBeReplaced(const Row &row) {
  return row.kind == Kind::Shuffle || row.kind == Kind::Norm || row.kind == Kind::Repeat ||
         row.kind == Kind::Matmul || row.variant == Variant::Prelu;
}

bool isFromOnnx(ir::Operation op) {
  while (op && !op.attribute("torch.onnx_meta.opset_version"))
    op = op.parent();
  return static_cast<bool>(op);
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
  if (!shape || !dtype || shape->size() > Order::kCapacity || !type.isDense())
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

const Row *Lookup::rowOf(ir::Operation op) {
  auto [entry, isNew] = rows.try_emplace(op.nameKey());
  // Nothing is assumed of such an op, not even that it is pure.
  static const Row changed{.kind = Kind::Random, .reason = "this host defines it with other operands"};
  if (isNew)
    entry->second = ir::HostScope::host().changedOps.contains(op.name()) ? &changed : findRow(op.name());
  static const Row pointwise{Kind::Pointwise};
  static const Row legal{.reason = "the back end takes it whole, as a legal op"};
  static const Row inKernel{.reason = "it is part of an integer kernel"};
  const Row *row = entry->second;
  // The dialect has no op for some that the importer writes, such as as_strided.
  if (const Row *named = op.name() == "torch.operator" ? findRow(displayName(op)) : nullptr;
      named != nullptr && named->variant == Variant::AsStrided &&
      op.operandCount() == std::ssize(named->operands) && op.resultCount() == 1 && !op.hasRegions())
    return named;
  if (row == nullptr && !op.hasRegions())
    return isNamedIn(settings.pointwiseOps, op) ? &pointwise : rowAlongAxis(op);
  if (row == nullptr)
    return nullptr;
  if (!fused.empty() && fused.contains(op.key()) && row->kind != Kind::Convolution &&
      row->kind != Kind::Matmul)
    return &inKernel;
  // ONNX's slope broadcasts as any operand does, and the stock conversion hands it on as it is.
  if (row->variant == Variant::Prelu && isFromOnnx(op))
    return &pointwise;
  return mayBeReplaced(*row) && isNamedIn(settings.legalOps, op) ? &legal : row;
}

const Row *Lookup::rowAlongAxis(ir::Operation op) {
  auto found = target().chip.axisOperands.find(displayName(op));
  if (found == target().chip.axisOperands.end() || found->second >= op.operandCount() ||
      op.resultCount() != 1)
    return nullptr;
  auto [entry, isNew] = declaredRows.try_emplace(found->second);
  if (isNew) {
    entry->second = {Kind::Along, std::vector(found->second + 1, Arg::Other)};
    entry->second.operands.front() = Arg::Tensor;
    entry->second.operands.back() = Arg::Dim;
  }
  return &entry->second;
}

bool Lookup::isLegal(ir::Operation op) const {
  const Row *row = isNamedIn(settings.legalOps, op) ? findRow(op.name()) : nullptr;
  return row != nullptr && row->kind != Kind::Permute && row->kind != Kind::Reshape;
}

bool Lookup::isLayer(ir::Operation op) {
  const Row *row = rowOf(op);
  if (row == nullptr || (row->kind != Kind::Convolution && row->kind != Kind::Window) ||
      tensorType(op.operand(0)) == nullptr)
    return false;
  Shape image = shapeOf(op.operand(0));
  if (row->kind == Kind::Convolution)
    return image.size() < 5 || (image.size() == 5 && constantInt(op.operand(row->indexOf(Arg::Groups))) == 1);
  Shape result = shapeOf(op.result());
  if (std::ssize(image) != row->spatialRank + 2 || result.size() != image.size())
    return false;
  // An adaptive pool is decomposed into a plain one if its windows are all alike.
  auto divides = [&](int dim) {
    return result[dim] == 1 || (result[dim] > 0 && image[dim] > 0 && image[dim] % result[dim] == 0);
  };
  bool hasUnusedIndices = op.resultCount() == 2 && !op.result(1).isUsed();
  return hasUnusedIndices || row->variant == Variant::MaxPool || row->variant == Variant::AveragePool ||
         (row->variant == Variant::AdaptiveAveragePool &&
          std::ranges::all_of(range(2, rankOf(op.result())), divides));
}

bool Lookup::hasLoweredOrders(ir::Operation op) {
  const Row *row = rowOf(op);
  if (row == nullptr || ordersOf(op) != nullptr)
    return ordersOf(op) != nullptr;
  if (layersTakeChannelsLast)
    return isLayer(op) || fused.contains(op.key());
  return target().lowering.takesImagesChannelsLast && (row->imageKernel || fused.contains(op.key()));
}

const OpOrders *Lookup::ordersOf(ir::Operation op) const {
  // An op with this attribute has been given its orders.
  if (target().chip.opOrders.empty() || op.attribute("torch_layout.ordered"))
    return nullptr;
  auto found = target().chip.opOrders.find(displayName(op));
  return found == target().chip.opOrders.end() ? nullptr : &found->second;
}

bool Lookup::mayPermute(const TensorType &type) const {
  const std::optional<std::vector<std::string>> &dtypes = target().chip.transposeDtypes;
  return !type.quantized && (!isInteger(type.dtype) || movesIntegers) &&
         (!dtypes || std::ranges::count(*dtypes, type.dtype.str()) > 0);
}

const TensorType *Lookup::tensorType(ir::Value value) {
  auto [entry, isNew] = types.try_emplace(value.type().key());
  std::optional<TensorType> &known = entry->second;
  if (isNew)
    known = readTensorType(value.type());
  return known ? &*known : nullptr;
}

const ir::Elements *Lookup::elementsOf(ir::Operation op) {
  if (!op || !isLiteral(op) || tensorType(op.result()) == nullptr)
    return nullptr;
  ir::Attribute value = op.attribute("value");
  auto [entry, isNew] = elements.try_emplace(value.key());
  std::optional<ir::Elements> &known = entry->second;
  if (isNew)
    known = ir::Elements::read(value);
  return known ? &*known : nullptr;
}

std::optional<std::vector<ir::Value>> Lookup::listItems(ir::Value list) {
  ir::Operation op = list.definingOp();
  if (!op || !isListConstruct(op))
    return std::nullopt;
  auto [entry, isNew] = stableLists.try_emplace(list.key());
  if (isNew)
    entry->second =
        std::ranges::all_of(list.uses(), [](ir::Use use) { return onlyReadsLists(use.owner.name()); });
  return entry->second ? std::optional(op.operands()) : std::nullopt;
}

std::optional<std::vector<int64_t>> Lookup::constantInts(ir::Value list) {
  std::optional<std::vector<ir::Value>> items = listItems(list);
  if (!items || !std::ranges::all_of(*items, [](ir::Value item) { return constantInt(item).has_value(); }))
    return std::nullopt;
  return mapped(*items, [](ir::Value item) { return constantInt(item).value_or(0); });
}

bool Lookup::isPure(ir::Operation op) {
  if (const Row *row = rowOf(op)) {
    int training = row->indexOf(Arg::Training);
    return row->kind != Kind::Random && op.resultCount() > 0 &&
           (training < 0 || constantInt(op.operand(training)) == 0);
  }
  std::string_view name = op.name();
  return name.starts_with("torch.constant.") || isLiteral(op) || isListConstruct(op) ||
         name == "torch.prim.ListUnpack" || name == "torch.aten.mul.float" ||
         (name.starts_with("torch.aten.arange") && !name.ends_with("_out")) || isIntProduct(op) ||
         isIntQuotient(op);
}

std::vector<ir::Operation> Lookup::findDead(std::vector<ir::Operation> ops) {
  std::vector<ir::Operation> dead;
  OpSet seen;
  std::unordered_map<const void *, size_t> usesLeft;
  std::erase_if(ops, [](ir::Operation op) { return op.isUsed(); });
  while (!ops.empty()) {
    ir::Operation op = ops.back();
    ops.pop_back();
    if (!isPure(op) || !seen.insert(op.key()).second)
      continue;
    dead.push_back(op);
    for (ir::Value operand : op.operands()) {
      ir::Operation producer = operand.definingOp();
      if (!producer)
        continue;
      auto [left, isNew] = usesLeft.try_emplace(producer.key());
      for (int index = 0; isNew && index < producer.resultCount(); ++index)
        left->second += producer.result(index).uses().size();
      if (--left->second == 0)
        ops.push_back(producer);
    }
  }
  return dead;
}

void Lookup::eraseDead(std::vector<ir::Operation> ops) {
  for (ir::Operation op : findDead(std::move(ops))) {
    fused.erase(op.key());
    op.erase();
  }
  // A new list may get the address of an erased one.
  stableLists.clear();
}

std::string Lookup::newResourceName(ir::Operation function) {
  std::string name = "layout_";
  // Other characters are written as their code, so that two functions never share a name.
  for (char letter : function.attribute("sym_name").asString()) {
    auto code = static_cast<unsigned char>(letter);
    name += std::isalnum(code) != 0 && code < 128 ? std::string(1, letter) : "_" + std::to_string(code) + "_";
  }
  return name + "_" + std::to_string(resourceCount++);
}

} // namespace torch_layout::torch
