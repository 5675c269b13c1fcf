#include "torch-layout/Torch/Contraction.h"

#include "torch-layout/Torch/Movement.h"
#include "torch-layout/Torch/Quantized.h"
#include "torch-layout/Torch/Reading.h"

#include <utility>

namespace torch_layout::torch {

namespace {

Shape lastTwo(const Shape &shape) { return shape.size() < 2 ? Shape() : Shape(shape.end() - 2, shape.end()); }

/// The one matrix that `weight` repeats over its batch; null if it holds several.
ir::Value sharedMatrix(Lookup &lookup, ir::Value weight) {
  Shape matrix = lastTwo(shapeOf(weight));
  while (product(shapeOf(weight)) != product(matrix)) {
    ir::Operation op = weight.definingOp();
    if ((!readReshape(lookup, op) && !lookup.is(op, Kind::Broadcast)) ||
        lastTwo(shapeOf(op.operand(0))) != matrix)
      return {};
    weight = op.operand(0);
  }
  return weight;
}

std::optional<Contraction> readProduct(Lookup &lookup, const Constants &constants, ir::Operation op,
                                       const Row &row) {
  Reading reading = readOp(lookup, op);
  if (!reading.understood ||
      constants.contains(reading.operands[0]) == constants.contains(reading.operands[1]))
    return std::nullopt;
  bool weightFirst = constants.contains(reading.operands[0]);
  bool transposed = row.has(Arg::RightTransposed);
  Contraction contraction{.input = reading.operands[weightFirst ? 1 : 0],
                          .weight = sharedMatrix(lookup, reading.operands[weightFirst ? 0 : 1]),
                          .byColumns = !weightFirst && !transposed,
                          .bias = reading.operands.size() > 2 ? reading.operands[2] : ir::Value{}};
  if (!contraction.weight || (weightFirst && (transposed || contraction.bias)))
    return std::nullopt;
  Shape shape = shapeOf(contraction.input);
  Shape matrix = lastTwo(shapeOf(contraction.weight));
  contraction.summedDim = static_cast<int>(shape.size()) - (weightFirst ? 2 : 1);
  contraction.outputs = matrix[contraction.byColumns ? 1 : 0];
  int64_t depth = std::exchange(shape[contraction.summedDim], contraction.outputs);
  if (depth != matrix[contraction.byColumns ? 0 : 1] || shape != shapeOf(op.result()) ||
      (contraction.bias && shapeOf(contraction.bias) != Shape{contraction.outputs}))
    return std::nullopt;
  return contraction;
}

} // namespace

std::optional<Contraction> Contraction::read(Lookup &lookup, const Constants &constants, ir::Operation op) {
  std::optional<Contraction> result;
  if (const Row *row = lookup.rowOf(op, Kind::Matmul))
    result = readProduct(lookup, constants, op, *row);
  else if (std::optional<Convolution> direct = Convolution::read(lookup, op); direct && !direct->transposed)
    result = {.input = direct->input,
              .weight = direct->weight,
              .outputs = shapeOf(direct->weight)[0],
              .bias = direct->bias,
              .convolution = direct};
  if (!result)
    return std::nullopt;
  for (ir::Value tensor : {result->input, result->weight, result->bias, op.result()})
    if (tensor &&
        (!isPlainFloat(lookup, tensor) || tensor.type().tensorDtype() != op.result().type().tensorDtype()))
      return std::nullopt;
  return result;
}

ir::Value Contraction::filters(Builder &builder) const {
  return byColumns ? builder.permute(builder.view(weight, lastTwo(shapeOf(weight))), {1, 0}) : weight;
}

} // namespace torch_layout::torch
