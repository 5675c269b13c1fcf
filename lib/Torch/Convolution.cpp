#include "torch-layout/Torch/Convolution.h"

#include "torch-layout/Torch/Reading.h"

namespace torch_layout::torch {

namespace {

/// Its product with the size of any tensor that can be planned fits in 64 bits.
constexpr int64_t kMaxWindow = int64_t{1} << 20;

/// Empty unless the list is constant, with no entry below `least`, which is also the default.
Shape readWindow(Lookup &lookup, ir::Operation op, int operand, size_t rank, int64_t least) {
  std::optional<Shape> values = operand < 0 ? Shape() : lookup.constantInts(op.operand(operand));
  if (!values)
    return {};
  if (values->size() <= 1)
    values = Shape(rank, values->empty() ? least : values->front());
  auto isValid = [&](int64_t value) { return value >= least && value < kMaxWindow; };
  return values->size() == rank && std::ranges::all_of(*values, isValid) ? *values : Shape();
}

} // namespace

std::optional<Convolution> Convolution::read(Lookup &lookup, ir::Operation op) {
  std::optional<Convolution> found = readAnySize(lookup, op);
  return found && isStatic(shapeOf(found->input)) ? found : std::nullopt;
}

std::optional<Convolution> Convolution::readAnySize(Lookup &lookup, ir::Operation op) {
  const Row *row = lookup.rowOf(op, Kind::Convolution);
  if (row == nullptr || !row->has(Arg::Padding))
    return std::nullopt;
  Reading reading = readOp(lookup, op);
  if (!reading.understood)
    return std::nullopt;
  size_t rank = shapeOf(op.operand(0)).size() - 2;
  auto window = [&](Arg arg, int64_t least) {
    return readWindow(lookup, op, row->indexOf(arg), rank, least);
  };
  bool transposed = isTransposedConvolution(op, *row).value_or(false);
  Convolution result{.input = reading.operands[0],
                     .weight = reading.operands[1],
                     .bias = reading.operands.size() > 2 ? reading.operands[2] : ir::Value{},
                     .stride = window(Arg::Stride, 1),
                     .padding = window(Arg::Padding, 0),
                     .dilation = window(Arg::Dilation, 1),
                     .outputPadding = transposed ? window(Arg::OutputPadding, 0) : Shape(rank, 0),
                     .groups = constantInt(op.operand(row->indexOf(Arg::Groups))).value_or(1),
                     .transposed = transposed,
                     .dtype = op.result().type().tensorDtype()};
  Shape weight = shapeOf(result.weight);
  if (result.stride.empty() || result.padding.empty() || result.dilation.empty() ||
      result.outputPadding.empty() ||
      shapeOf(result.input)[1] != (transposed ? weight[0] : weight[1] * result.groups))
    return std::nullopt;
  Shape shape = shapeOf(op.result());
  if (shape != result.resultShape() || (result.bias && shapeOf(result.bias) != Shape{shape[1]}))
    return std::nullopt;
  return result;
}

Shape Convolution::resultShape() const {
  Shape shape = shapeOf(input);
  shape[1] = outputsPerGroup() * groups;
  for (int dim = 0; dim < spatialRank(); ++dim) {
    int64_t &size = shape[2 + dim];
    if (size == kDynamic)
      continue;
    if (transposed)
      size = ((size - 1) * stride[dim]) + 1 + reach(dim) + outputPadding[dim] - (2 * padding[dim]);
    else
      size = (size + (2 * padding[dim]) - reach(dim) - 1 + stride[dim]) / stride[dim];
  }
  return shape;
}

ir::Value Convolution::build(Builder &builder) const {
  return builder.op("aten.convolution",
                    {input, weight, bias ? bias : builder.none(), builder.intList(stride),
                     builder.intList(padding), builder.intList(dilation), builder.boolean(transposed),
                     builder.intList(outputPadding), builder.integer(groups)},
                    builder.tensorType(resultShape(), dtype));
}

SlidingWindows Convolution::windows() const {
  Shape result = resultShape();
  return {spatialSizes(weight), stride, padding, dilation, {result.begin() + 2, result.end()}};
}

std::optional<SlidingWindows> readPool(Lookup &lookup, ir::Operation op) {
  bool isMax = lookup.is(op, Variant::MaxPool);
  bool isAverage = op.name() == "torch.aten.avg_pool1d" || op.name() == "torch.aten.avg_pool2d";
  if (!(isMax || isAverage) || !readOp(lookup, op).understood)
    return std::nullopt;
  const Row &row = *lookup.rowOf(op);
  // After the tensor come the kernel, the stride, the padding, a max pool's dilation, and `ceil_mode`.
  auto window = [&](int operand, int64_t least) {
    return readWindow(lookup, op, operand, row.spatialRank, least);
  };
  SlidingWindows pool{window(1, 1), window(2, 1), window(3, 0), window(isMax ? 4 : -1, 1)};
  if (lookup.constantInts(op.operand(2)) == Shape())
    pool.stride = pool.kernel;
  Shape input = shapeOf(op.operand(0));
  Shape result = shapeOf(op.result());
  if (pool.kernel.empty() || pool.stride.empty() || pool.padding.empty() || pool.dilation.empty() ||
      std::ssize(input) != row.spatialRank + 2 || input[0] != result[0] || input[1] != result[1] ||
      input[1] == kDynamic)
    return std::nullopt;
  pool.counts = spatialSizes(op.result());
  for (int dim = 0; dim < pool.rank(); ++dim)
    if ((input[2 + dim] == kDynamic) != (pool.counts[dim] == kDynamic))
      return std::nullopt;
  bool roundsDown = constantInt(op.operand(isMax ? 5 : 4)) == 0;
  if (isMax)
    return roundsDown || isStatic(pool.counts) ? std::optional(pool) : std::nullopt;
  bool countsPadding = constantInt(op.operand(5)) == 1 || std::ranges::max(pool.padding) == 0;
  bool dividesByCount = op.operandCount() == 6 || isNone(op.operand(6));
  return roundsDown && countsPadding && dividesByCount ? std::optional(pool) : std::nullopt;
}

} // namespace torch_layout::torch
