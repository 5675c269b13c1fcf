#include "torch-layout/Torch/Quantized.h"
#include "torch-layout/Torch/Readers.h"
#include "torch-layout/Torch/Routing.h"

namespace torch_layout::torch {

namespace {

/// Returns false if some operand is not what its row says, or cannot be planned.
bool collectOperands(Lookup &lookup, ir::Operation op, const Row *row, Reading &reading) {
  bool complete = true;
  auto add = [&](ir::Value value, Slot slot) {
    if (lookup.tensorType(value) == nullptr)
      return false;
    reading.slots.push_back(slot);
    reading.operands.push_back(value);
    return true;
  };

  for (int index = 0; index < op.operandCount(); ++index) {
    ir::Value operand = op.operand(index);
    Arg arg = row != nullptr ? row->operand(index) : Arg::Other;
    if (arg == Arg::DtypeSource)
      continue;
    if (isTensorList(arg)) {
      bool open = isOperandList(lookup, operand);
      std::vector<ir::Value> items = open ? operand.definingOp().operands() : std::vector<ir::Value>();
      complete = complete && !items.empty();
      for (int item = 0; item < std::ssize(items); ++item)
        complete =
            ((arg == Arg::Indices && isNone(items[item])) || add(items[item], {index, item})) && complete;
    } else if (add(operand, {index, -1})) {
      complete = complete && (row == nullptr || row->operands.empty() || isTensor(arg));
    } else {
      complete = complete &&
                 (isOptionalTensor(arg) ? isNone(operand) : !isTensor(arg) && !operand.type().isTensor());
    }
  }

  return complete;
}

/// Lists every tensor of the op. Returns false if some of them cannot be planned.
bool collectTensors(Lookup &lookup, ir::Operation op, Reading &reading) {
  const Row *row = reading.row != nullptr && reading.row->hasRule() ? reading.row : nullptr;
  bool complete = collectOperands(lookup, op, row, reading) && row != nullptr && op.resultCount() > 0;
  ir::Operation holder = op;
  if (complete && isTensorList(row->results.front())) {
    holder = onlyUnpack(op) ? onlyUnpack(op) : op;
    complete = holder != op && holder.resultCount() > 0;
  }
  for (ir::Value result : holder.results()) {
    if (lookup.tensorType(result) != nullptr)
      reading.results.push_back(result);
    else
      complete = false;
  }
  if (!complete && holder != op)
    reading.results.clear();
  return complete;
}

bool flagsHold(const Subject &subject) {
  for (int index = 0; index < std::ssize(subject.row.operands); ++index) {
    ir::Value operand = subject.op.operand(index);
    Arg arg = subject.row.operand(index);
    if ((arg == Arg::Training && constantInt(operand) != 0) ||
        (arg == Arg::One && constantInt(operand) != 1) ||
        (arg == Arg::ConstantMode && constantString(operand) != "constant") ||
        (arg == Arg::DropoutRate && !isZero(operand)))
      return false;
  }
  return true;
}

bool readKind(const Subject &subject) {
  switch (subject.row.kind) {
  case Kind::Pointwise:
    return readPointwise(subject);
  case Kind::Index:
    return readIndex(subject);
  case Kind::Pad:
    return readPad(subject);
  case Kind::Broadcast:
    return readBroadcast(subject);
  case Kind::Repeat:
    return readRepeat(subject);
  case Kind::Norm:
    return readNorm(subject);
  case Kind::Matmul:
    return readMatmul(subject);
  case Kind::Convolution:
    return readConvolution(subject);
  case Kind::Window:
    return readWindow(subject);
  case Kind::Attention:
    return readAttention(subject);
  default:
    return subject.row.variant == Variant::Embedding ? readEmbedding(subject) : readAxisOp(subject);
  }
}

/// Keeps a target that cannot reshape dynamic sizes from needing to.
void forbidSplits(const Subject &subject) {
  auto isDynamic = [&](ir::Value value) { return !isStatic(subject.lookup.tensorType(value)->shape); };
  Reading &reading = subject.reading;
  if (std::ranges::none_of(reading.operands, isDynamic) && std::ranges::none_of(reading.results, isDynamic))
    return;
  Rule &rule = reading.rule;
  if (rule.arrangement != Arrangement::Any || rule.secondLoop >= 0 || subject.row.kind == Kind::Repeat ||
      subject.row.kind == Kind::Norm)
    rule.freeze();
  for (Loop &loop : rule.loops)
    loop.freedom = Freedom::Whole;
}

/// Whether another layout could need a view of its last result, which the lowering would not take.
bool takesNoView(Lookup &lookup, ir::Operation op, const Reading &reading) {
  const TensorType &result = *lookup.tensorType(reading.results.back());
  // It finds a kernel's zero point, and any quantized type that it keeps, only if no view lies between.
  auto isKernel = [&](ir::Use use) { return lookup.is(use.owner, Kind::Convolution); };
  if ((result.quantized && std::ranges::any_of(reading.results.back().uses(), isKernel)) ||
      (lookup.target().lowering.integersStayQuantized && isQuantizing(op)))
    return true;
  // Moving a dimension of size 1 among indices takes the same profile as a permute of them.
  return lookup.target().lowering.hasIntegerProfile && !lookup.movesIntegers &&
         reading.row->kind == Kind::Reduce && isInteger(result.dtype) &&
         result.shape.size() < shapeOf(op.operand(0)).size() &&
         !std::ranges::is_partitioned(result.shape, [](int64_t size) { return size == 1; });
}

std::vector<int> axisDimsOf(const Target &target, const Row &row) {
  if (row.kind == Kind::Reduce || (row.kind == Kind::Along && row.axis == Freedom::Together))
    return target.chip.reduceDims;
  if (row.kind != Kind::Along || !row.has(Arg::Dim))
    return {};
  if (row.variant == Variant::Sort)
    return target.lowering.sortDims;
  if (row.copy == Copy::Cat)
    return target.chip.catDims;
  return row.variant == Variant::Range || row.results.front() != Arg::Tensor ? target.chip.sliceDims
                                                                             : std::vector<int>();
}

void markAxes(const Subject &subject) {
  Rule &rule = subject.reading.rule;
  const Target &target = subject.lookup.target();
  if (rule.axisDims.empty())
    rule.axisDims = axisDimsOf(target, subject.row);
  std::optional<Copy> copy =
      target.profile.costs.innermost == 1 ? std::nullopt : copyOf(subject.lookup, subject.op);
  if (copy == Copy::Cat || copy == Copy::Pad || copy == Copy::StridedSlice)
    rule.copy = copy;
  for (int axis : rule.copy || !rule.axisDims.empty() ? subject.reading.axes : std::vector<int>())
    rule.loops[axis].isAxis = true;
}

/// An order applies to tensors of its rank. With any, the op's dimensions stay in place.
void takeOrders(Lookup &lookup, const OpOrders &orders, Reading &reading) {
  auto take = [&](PortRule &port, ir::Value tensor, const std::vector<Order> &given, size_t position) {
    if (position >= given.size() || given[position].size() != lookup.tensorType(tensor)->rank())
      return;
    port.lowered = given[position];
    port.missing = Missing::Unit;
    if (reading.rule.arrangement != Arrangement::InPlace)
      reading.rule.freeze();
  };
  for (size_t port = 0; port < reading.operands.size(); ++port) {
    size_t earlier =
        std::ranges::count_if(reading.slots, [&](Slot slot) { return slot < reading.slots[port]; });
    take(reading.rule.operands[port], reading.operands[port], orders.operands, earlier);
  }
  for (size_t port = 0; port < reading.results.size(); ++port)
    take(reading.rule.results[port], reading.results[port], orders.results, port);
}

} // namespace

std::optional<Copy> copyOf(Lookup &lookup, ir::Operation op) {
  const Row *row = lookup.rowOf(op);
  if (row == nullptr || op.resultCount() != 1 || lookup.tensorType(op.result()) == nullptr)
    return std::nullopt;
  if (row->variant == Variant::Range && stepOf(op) > 1)
    return Copy::StridedSlice;
  bool isKernel = row->imageKernel && lookup.target().lowering.takesImagesChannelsLast;
  bool isItself = row->copy == Copy::Broadcast && lookup.tensorType(op.operand(0)) != nullptr &&
                  assumedBytes(shapeOf(op.operand(0)), 1) == assumedBytes(shapeOf(op.result()), 1);
  return isKernel || isItself ? std::nullopt : row->copy;
}

bool isOperandList(Lookup &lookup, ir::Value list) {
  ir::Operation op = list.definingOp();
  return op && isListConstruct(op) && std::ranges::all_of(list.uses(), [&](ir::Use use) {
           const Row *row = lookup.rowOf(use.owner);
           return row != nullptr && row->hasRule() && use.owner.block() == op.block() &&
                  isTensorList(row->operand(use.operand));
         });
}

Reading readOp(Lookup &lookup, ir::Operation op) {
  Reading reading;
  reading.row = lookup.rowOf(op);
  if (collectTensors(lookup, op, reading)) {
    Subject subject{lookup, op, *reading.row, reading};
    reading.rule.arrangement = Arrangement::Any;
    reading.rule.maxRank = lookup.target().chip.maxPlannedRank;
    reading.understood =
        flagsHold(subject) && readKind(subject) && reading.rule.loops.size() <= Order::kCapacity;
    if (reading.understood && !lookup.target().lowering.reshapesDynamicSizes)
      forbidSplits(subject);
    if (reading.understood)
      markAxes(subject);
    if (takesNoView(lookup, op, reading))
      reading.rule.freeze();
  }
  if (!reading.understood)
    reading.rule = Rule::barrier(reading.operands.size(), reading.results.size());
  auto fused = lookup.fused.find(op.key());
  bool feedsKernel = fused != lookup.fused.end() && !reading.row->hasRule();
  if (feedsKernel && !reading.operands.empty() && !reading.results.empty())
    reading.rule.operands.front().lowered = reading.rule.results.front().lowered = fused->second;
  if (const OpOrders *orders = lookup.ordersOf(op))
    takeOrders(lookup, *orders, reading);
  reading.rule.keepsConstantPermutes =
      (feedsKernel || lookup.is(op, Kind::Matmul)) && lookup.target().profile.fusesWeightTransposes;
  return reading;
}

} // namespace torch_layout::torch
