// Readers for matmuls, convolutions and pools.
#include "torch-layout/Torch/Readers.h"

namespace torch_layout::torch {

namespace {

bool lowersChannelsLast(const Subject &subject) {
  return subject.lookup.target().lowering.takesImagesChannelsLast && subject.row.imageKernel;
}

void limitAbsorption(const Subject &subject) {
  if (!subject.lookup.target().profile.absorbs || subject.lookup.fused.contains(subject.op.key()))
    subject.reading.rule.freeze();
}

bool isChannelsLastLayer(const Subject &subject) {
  return subject.lookup.layersTakeChannelsLast && subject.lookup.isLayer(subject.op);
}

/// How linalg's convolutions with channels last hold a weight. That of a transposed one is gathered anyway.
Order filterOrder(const Shape &weight, int64_t groups) {
  int rank = static_cast<int>(weight.size());
  bool isDepthwise = groups > 1 && weight[0] == groups && weight[1] == 1;
  if (groups > 1 && !isDepthwise)
    return channelsLast(rank);
  Order order;
  for (int dim = 2; dim < rank; ++dim)
    order.push_back(dim);
  order.append(isDepthwise ? Order{0, 1} : Order{1, 0});
  return order;
}

/// Puts the left operand's port first and the bias last, as the planner expects.
void sortMatmulPorts(const Subject &subject) {
  Reading &reading = subject.reading;
  if (subject.argOf(0) == Arg::Bias) {
    std::ranges::rotate(reading.slots, reading.slots.begin() + 1);
    std::ranges::rotate(reading.operands, reading.operands.begin() + 1);
  }
}

} // namespace

bool readMatmul(const Subject &subject) {
  sortMatmulPorts(subject);
  Reading &reading = subject.reading;
  Rule &rule = reading.rule;
  const TensorType &result = subject.resultType();
  int batchRank = result.rank() - 2;
  if (subject.operandType(0).rank() < 2 || subject.operandType(1).rank() < 2 || batchRank < 0)
    return false;

  int row = batchRank;
  int contracted = batchRank + 1;
  int column = batchRank + 2;
  rule.arrangement = Arrangement::Matmul;
  rule.loops.resize(batchRank, {.size = 1});
  rule.loops.insert(rule.loops.end(),
                    {{.role = Role::Row}, {.role = Role::Contracted}, {.role = Role::Column}});
  Shape batch(result.shape.begin(), result.shape.end() - 2);
  for (size_t side = 0; side < 2; ++side) {
    const Shape &shape = subject.operandType(side).shape;
    std::optional<PortRule> port = broadcastPort({shape.begin(), shape.end() - 2}, batch);
    if (!port || subject.operandType(side).quantized)
      return false;
    port->missing = Missing::Unit;
    int last = subject.operandType(side).rank() - 1;
    bool transposed = subject.argOf(side) == Arg::RightTransposed;
    int outer = transposed ? column : contracted;
    port->axes.push_back({last - 1, side == 0 ? row : outer});
    port->axes.push_back({last, side == 0 || transposed ? contracted : column});
    rule.operands.push_back(std::move(*port));
  }
  // A batch dimension that only one operand has is more rows, or more columns.
  for (int loop = 0; loop < batchRank; ++loop)
    if (rule.operands[0].runsOver(loop) != rule.operands[1].runsOver(loop))
      rule.loops[loop].role = rule.operands[0].runsOver(loop) ? Role::Row : Role::Column;
  // A matmul that broadcasts some of several batch dimensions may go on doing so, in any order.
  bool hasSeveral = std::ranges::count_if(batch, [](int64_t size) { return size != 1; }) > 1 &&
                    subject.operandType(0).rank() > 2 && subject.operandType(1).rank() > 2;
  for (int loop = 0; loop < batchRank; ++loop)
    rule.loops[loop].mayBroadcast = hasSeveral && subject.lookup.target().lowering.broadcastsMatmulOperands;
  rule.results = {fullPort(result.rank())};
  rule.results.front().axes.back().loop = column;
  if (reading.operands.size() > 2) {
    // Batch dimensions may merge with the rows, so with any of them an addend must have no rows.
    const Shape &shape = subject.operandType(2).shape;
    std::optional<PortRule> addend = broadcastPort(shape, result.shape);
    if (!addend || (batchRank > 0 && shape.size() > 1))
      return false;
    addend->missing = Missing::Unit;
    for (Axis &axis : addend->axes)
      axis.loop = axis.loop == row ? row : column;
    rule.operands.push_back(std::move(*addend));
  }

  rule.maySwapConstant = subject.lookup.target().profile.transposesWeightProducts;
  rule.mayRepeatConstant = subject.lookup.target().lowering.broadcastsMatmulOperands;
  limitAbsorption(subject);
  return true;
}

std::optional<bool> isTransposedConvolution(ir::Operation op, const Row &row) {
  int flag = row.indexOf(Arg::Transposed);
  if (flag < 0)
    return row.has(Arg::OutputPadding);
  std::optional<int64_t> value = constantInt(op.operand(flag));
  return value ? std::optional(*value != 0) : std::nullopt;
}

bool readConvolution(const Subject &subject) {
  const TensorType &input = subject.operandType(0);
  const Shape &weight = subject.operandType(1).shape;
  std::optional<bool> transposed = isTransposedConvolution(subject.op, subject.row);
  int64_t groups = constantInt(subject.operand(Arg::Groups)).value_or(0);
  int rank = input.rank();
  if (!transposed || groups < 1 || rank < 3 || std::ssize(weight) != rank ||
      subject.resultType().rank() != rank || !isStatic(weight) || weight[0] % groups != 0)
    return false;

  constexpr int kBatch = 0;
  constexpr int kGroup = 1;
  constexpr int kIn = 2;
  constexpr int kOut = 3;
  int first = *transposed ? kIn : kOut;
  int second = *transposed ? kOut : kIn;
  Rule &rule = subject.reading.rule;
  rule.arrangement = Arrangement::InPlace;
  rule.loops = {{.freedom = Freedom::Whole}, {.size = groups}, {}, {}};
  rule.loops[first].size = weight[0] / groups;
  rule.loops[second].size = weight[1];
  rule.operands = {{{{0, kBatch}, {1, kGroup}, {1, kIn}}, Missing::Unit, {}},
                   {{{0, kGroup}, {0, first}, {1, second}}, Missing::Unit, {}}};
  rule.results = {{{{0, kBatch}, {1, kGroup}, {1, kOut}}, Missing::Unit, {}}};
  if (subject.reading.operands.size() > 2) {
    if (subject.operandType(2).rank() != 1)
      return false;
    rule.operands.push_back({{{0, kGroup}, {0, kOut}}, Missing::Unit, {}});
  }

  if (lowersChannelsLast(subject) && rank > 3) {
    rule.operands[0].lowered = rule.results[0].lowered = channelsLast(rank);
    bool depthwise = !*transposed && groups > 1 && weight[1] == 1 && rank == 4;
    rule.operands[1].lowered = depthwise ? Order{2, 3, 0, 1} : channelsLast(rank, *transposed ? 0 : 1);
  } else if (isChannelsLastLayer(subject)) {
    rule.operands[0].lowered = rule.results[0].lowered = channelsLast(rank);
    rule.operands[1].lowered = *transposed ? Order() : filterOrder(weight, groups);
  }
  limitAbsorption(subject);
  return true;
}

bool readWindow(const Subject &subject) {
  Reading &reading = subject.reading;
  int rank = subject.operandType(0).rank();
  int spatialRank = subject.row.spatialRank;
  int leading = rank - spatialRank;
  if (leading < 1 || leading > 2 || std::ranges::any_of(reading.results, [&](ir::Value result) {
        return subject.lookup.tensorType(result)->rank() != rank;
      }))
    return false;
  PortRule port = fullPort(leading);
  if ((lowersChannelsLast(subject) && spatialRank == 2) || isChannelsLastLayer(subject))
    port.lowered = channelsLast(rank, leading - 1);
  reading.rule.arrangement = Arrangement::InPlace;
  reading.rule.loops.resize(leading);
  reading.rule.operands = {port};
  // A grid of points has the batch too, in its own order.
  if (reading.operands.size() > 1) {
    reading.rule.loops.front().freedom = Freedom::Whole;
    reading.rule.operands.emplace_back();
  }
  reading.rule.results.resize(reading.results.size(), port);
  return true;
}

} // namespace torch_layout::torch
