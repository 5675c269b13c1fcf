#include "torch-layout/Torch/Quantized.h"

#include "torch-layout/Torch/Query.h"
#include "torch-layout/Torch/Reading.h"

#include <ranges>

namespace torch_layout::torch {

namespace {

constexpr std::string_view kScaled = "torch.aten._make_per_tensor_quantized_tensor";

/// How many commuting ops the pass looks through, for the op that `op` is once decomposed; or -1.
int depthFor(ir::Operation op, const Row &row) {
  std::string_view name = op.name();
  if (row.kind == Kind::Convolution)
    return shapeOf(op.operand(0)).size() < 4 ? -1 : 5;
  if (row.kind != Kind::Matmul)
    return name == "torch.aten.relu" ? 0 : -1;
  size_t rank = std::max(shapeOf(op.operand(0)).size(), shapeOf(op.operand(1)).size());
  if (name == "torch.aten.bmm")
    return -1;
  return rank == 2 ? 4 : 2;
}

/// The stock fusion looks through the ops that it names, and those that the stock decompositions turn into
/// them.
bool commutes(ir::Operation op) {
  return isOneOf(op,
                 {"torch.aten.transpose.int", "torch.aten.reshape", "torch.aten.slice.Tensor",
                  "torch.prims.collapse", "torch.aten.view", "torch.aten.pad", "torch.aten.constant_pad_nd",
                  "torch.aten.t", "torch.aten._unsafe_view", "torch.aten.narrow"});
}

bool isNamed(ir::Operation op, std::string_view prefix) { return op && op.name().starts_with(prefix); }

} // namespace

Fusion readFusion(Lookup &lookup, ir::Operation op) {
  const Row *row = findRow(op.name());
  int depth = row != nullptr ? depthFor(op, *row) : -1;
  Fusion fusion;
  // An attention is yet to be decomposed into matmuls.
  for (int operand = 0; row != nullptr && row->kind == Kind::Attention && operand < 3; ++operand) {
    ir::Operation source = op.operand(operand).definingOp();
    while (commutes(source))
      source = source.operand(0).definingOp();
    if (isNamed(source, "torch.aten.dequantize."))
      fusion.crashes.push_back(operand);
  }
  if (depth < 0)
    return fusion;
  int first = std::max(row->indexOf(Arg::Left), 0);
  int count = depth == 0 ? 1 : 2;
  for (int operand = first; operand < first + count; ++operand) {
    QuantizedChain chain{operand};
    ir::Operation source = op.operand(operand).definingOp();
    if (isNamed(source, kScaled) && depth > 0) {
      fusion.chains.push_back({operand, {}, {source}});
      continue;
    }
    for (; commutes(source) && std::ssize(chain.commuting) < depth; source = source.operand(0).definingOp())
      chain.commuting.push_back(source);
    // A relu that is fused ends in a dequantize of its own. No model has many in a row.
    for (; isOneOf(source, {"torch.aten.relu"}) && chain.dequantizing.size() < 8;
         source = source.operand(0).definingOp())
      chain.dequantizing.push_back(source);
    chain.followsKernel = source && lookup.fused.contains(source.key()) && lookup.rowOf(source)->hasRule();
    if (isNamed(source, "torch.aten.dequantize.")) {
      ir::Operation scaled = source.operand(0).definingOp();
      if (!isNamed(scaled, "torch.aten._make_per_") && chain.dequantizing.empty())
        fusion.crashes.push_back(operand);
      chain.dequantizing.insert(chain.dequantizing.end(), {source, scaled});
      if (!isNamed(scaled, kScaled))
        continue;
    } else if (!chain.followsKernel) {
      continue;
    }
    fusion.chains.push_back(std::move(chain));
  }
  if (std::ssize(fusion.chains) != count)
    fusion.chains.clear();
  return fusion;
}

ir::Value dequantizeLast(Builder &builder, const QuantizedChain &chain) {
  auto isPad = [](ir::Operation op) { return findRow(op.name())->kind == Kind::Pad; };
  auto isKnown = [](ir::Operation op) {
    return op.result().type().tensorShape() && op.result().type().tensorDtype();
  };
  if (chain.followsKernel || !std::ranges::all_of(chain.commuting, isKnown) ||
      !std::ranges::all_of(chain.dequantizing, isKnown) ||
      std::ranges::any_of(chain.commuting,
                          [&](ir::Operation op) { return isPad(op) && !fillsWithZeros(op); }))
    return {};
  ir::Operation scaled = chain.dequantizing.back();
  ir::Value value = scaled.operand(0);
  Shape shape = shapeOf(chain.dequantizing.front().result());
  auto repeat = [&](ir::Operation op, ir::Value likeDtype) {
    return value = builder.again(op, {{0, value}}, builder.reshaped(likeDtype, shape));
  };
  for (ir::Operation op : std::views::reverse(chain.commuting)) {
    shape = shapeOf(op.result());
    // A dequantized zero is the zero point.
    value = isPad(op) && (op.operandCount() == 3 || constantString(op.operand(2)) == "constant")
                ? builder.op("aten.constant_pad_nd", {value, op.operand(1), scaled.operand(2)},
                             builder.reshaped(value, shape))
                : repeat(op, value);
  }
  for (size_t relu = 2; relu < chain.dequantizing.size(); ++relu) {
    ir::Type integers = value.type();
    repeat(scaled, scaled.result());
    value = builder.op("aten.int_repr", {builder.op("aten.relu", {value}, value.type())}, integers);
  }
  repeat(scaled, scaled.result());
  if (chain.dequantizing.size() > 1) {
    ir::Operation dequantize = chain.dequantizing[chain.dequantizing.size() - 2];
    repeat(dequantize, dequantize.result());
  }
  return value;
}

ir::Value dequantizeAs(Builder &builder, const QuantizedChain &chain, ir::Value integers) {
  for (ir::Operation op : std::views::reverse(chain.dequantizing))
    integers = builder.again(op, {{0, integers}}, builder.reshaped(op.result(), shapeOf(integers)));
  return integers;
}

void markIntegerKernel(Lookup &lookup, ir::Operation kernel) {
  lookup.fused[kernel.key()] = {};
  lookup.movesIntegers = true;
  Reading reading = readOp(lookup, kernel);
  for (const QuantizedChain &chain : readFusion(lookup, kernel).chains) {
    bool isLowered = chain.isDirect() && reading.understood && reading.row->imageKernel;
    for (const std::vector<ir::Operation> &ops : {chain.commuting, chain.dequantizing})
      for (ir::Operation part : ops)
        lookup.fused[part.key()] = isLowered ? reading.rule.operands[chain.operand].lowered : Order();
  }
}

ir::Operation fuseConvolution(Builder &builder, ir::Operation op, const std::vector<QuantizedChain> &chains) {
  ir::Type integer = builder.namedType("si32");
  ir::Type quantized = builder.namedType("!torch.qint32");
  ir::Operation input = chains[0].dequantizing.back();
  ir::Operation weight = chains[1].dequantizing.back();
  ir::Value scale =
      builder.op("aten.mul.float", {input.operand(1), weight.operand(1)}, input.operand(1).type());
  ir::Operation fused = op.clone();
  fused.setOperand(0, input.result());
  fused.setOperand(1, weight.result());
  if (ir::Value bias = op.operand(2); !isNone(bias)) {
    constexpr int64_t kQInt32 = 14; // c10::ScalarType
    bias = builder.op("aten.quantize_per_tensor", {bias, scale, builder.integer(0), builder.integer(kQInt32)},
                      builder.tensorType(shapeOf(bias), quantized));
    fused.setOperand(2, builder.op("aten.int_repr", {bias}, builder.tensorType(shapeOf(bias), integer)));
  }
  Shape shape = shapeOf(op.result());
  builder.insert(fused).result().setType(builder.tensorType(shape, integer));
  ir::Value sums =
      builder.op("aten._make_per_tensor_quantized_tensor", {fused.result(), scale, builder.integer(0)},
                 builder.tensorType(shape, quantized));
  op.result().replaceAllUsesWith(builder.op("aten.dequantize.tensor", {sums}, op.result().type()));
  return fused;
}

namespace {

/// A plan may read a dynamic size off any tensor, which does not make that one shared.
bool isOwn(Lookup &lookup, const QuantizedChain &chain) {
  auto reads = [&](ir::Use use) { return !isQuery(lookup, use); };
  auto hasOneReader = [&](ir::Operation op) { return std::ranges::count_if(op.result().uses(), reads) == 1; };
  return chain.isDirect() && std::ranges::all_of(chain.dequantizing, hasOneReader);
}

/// Returns the kernel, which may be a new op.
ir::Operation isolate(Lookup &lookup, Builder &builder, ir::Operation op,
                      std::vector<ir::Operation> &retired) {
  builder.moveBefore(op);
  for (const QuantizedChain &chain : readFusion(lookup, op).chains) {
    if (ir::Value own = isOwn(lookup, chain) ? ir::Value{} : dequantizeLast(builder, chain)) {
      retired.push_back(op.operand(chain.operand).definingOp());
      op.setOperand(chain.operand, own);
    }
  }
  // The stock fusion would put a dequantize between the lowering's transpose and the permute that undoes it.
  std::vector<QuantizedChain> chains = readFusion(lookup, op).chains;
  if (!lookup.is(op, Kind::Convolution) || !lookup.hasLoweredOrders(op) ||
      !std::ranges::all_of(chains, &QuantizedChain::isDirect) || !readOp(lookup, op).understood ||
      !op.result().type().tensorDtype().isFloat())
    return op;
  retired.push_back(op);
  return fuseConvolution(builder, op, chains);
}

} // namespace

void keepIntegerKernel(Lookup &lookup, Builder &builder, ir::Operation op,
                       std::vector<ir::Operation> &retired) {
  if (readFusion(lookup, op).chains.size() < 2)
    return;
  markIntegerKernel(lookup, isolate(lookup, builder, op, retired));
}

bool isQuantizing(ir::Operation op) { return displayName(op).find("quantize") != std::string_view::npos; }

bool isDequantized(ir::Value tensor) {
  ir::Operation op = tensor.definingOp();
  for (int depth = 0; op && depth < 8; ++depth, op = op.operand(0).definingOp()) {
    const Row *row = findRow(op.name());
    if (row == nullptr || (!row->isMovement() && !commutes(op)))
      return isNamed(op, kScaled) ||
             (op.resultCount() == 1 && displayName(op).find(".dequantize") != std::string_view::npos);
  }
  return false;
}

bool isPlainFloat(Lookup &lookup, ir::Value tensor) {
  return lookup.isStaticTensor(tensor) && tensor.type().tensorDtype().isFloat() && !isDequantized(tensor);
}

} // namespace torch_layout::torch
