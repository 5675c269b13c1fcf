// Multiplies bytes, less their zero points, as int16, where the stock conversion of ONNX's `MatMulInteger`
// takes int32 and adds in int64. IREE can then use the processor's integer instructions, which takes data
// tiling. When: This package lowers to linalg, the profile rewrites layers, and the right operand is a static
// matrix.
#include "torch-layout/Spellings/Spellings.h"
#include "torch-layout/Torch/Casts.h"
#include "torch-layout/Torch/DirectOps.h"
#include "torch-layout/Torch/Evaluate.h"
#include "torch-layout/Torch/Movement.h"

namespace torch_layout {

namespace {

using namespace torch;

ir::Operation producerBeforeMoves(Lookup &lookup, ir::Value tensor) {
  ir::Operation op = producerBeforeReshapes(lookup, tensor);
  return readPermutation(lookup, op) ? producerBeforeMoves(lookup, op.operand(0)) : op;
}

bool holdsBytes(Lookup &lookup, ir::Value tensor) {
  ir::Operation op = producerBeforeMoves(lookup, tensor);
  return op && op.name() == "torch.aten.to.dtype" && lookup.tensorType(op.operand(0)) != nullptr &&
         op.operand(0).type().tensorDtype().str().ends_with("i8");
}

bool isInt32(Lookup &lookup, ir::Value tensor) {
  return lookup.tensorType(tensor) != nullptr && tensor.type().tensorDtype().str() == "si32";
}

/// The entries of a constant, if all fit.
std::optional<std::vector<int16_t>> shortsOf(Lookup &lookup, ir::Value tensor) {
  std::optional<Numbers> numbers = evaluate(lookup, tensor);
  if (!numbers ||
      !std::ranges::all_of(numbers->values, [](double number) { return std::abs(number) <= INT16_MAX; }))
    return std::nullopt;
  return mapped(numbers->values, [](double number) { return static_cast<int16_t>(number); });
}

bool holdsCentredBytes(Lookup &lookup, ir::Value tensor) {
  ir::Operation op = producerBeforeMoves(lookup, tensor);
  if (!op || op.name() != "torch.aten.sub.Tensor" || constantNumber(op.operand(2)) != 1)
    return holdsBytes(lookup, tensor);
  auto isByte = [](double number) { return std::abs(number) <= UINT8_MAX; };
  std::optional<Numbers> zero = evaluate(lookup, op.operand(1));
  return holdsBytes(lookup, op.operand(0)) &&
         (zero ? std::ranges::all_of(zero->values, isByte) : holdsBytes(lookup, op.operand(1)));
}

ir::Value narrowed(Lookup &lookup, Builder &builder, ir::Operation op) {
  const Row *row = lookup.rowOf(op, Kind::Matmul);
  if (row == nullptr || row->operands != std::vector{Arg::Left, Arg::Right})
    return {};
  ir::Value left = op.operand(0);
  ir::Value right = op.operand(1);
  if (!isInt32(lookup, left) || !isInt32(lookup, right) || !isInt32(lookup, op.result()) ||
      rankOf(left) < 2 || rankOf(right) != 2 || !lookup.isStaticTensor(right) ||
      shapeOf(left).back() != shapeOf(right).front() || !holdsCentredBytes(lookup, left))
    return {};
  // IREE would widen a large weight in every run.
  std::optional<std::vector<int16_t>> weights = shortsOf(lookup, right);
  if (!weights && !holdsCentredBytes(lookup, right))
    return {};
  ir::Type int16 = builder.namedType("si16");
  int rows = rankOf(left) - 1;
  ir::Value matrix = builder.merge(castTo(builder, left, int16), 0, rows - 1);
  right = weights ? builder.weight(shapeOf(right), "si16", std::as_bytes(std::span(*weights)))
                  : castTo(builder, right, int16);
  ir::Value sums = buildDirectOp(builder, kIntegerMatmul, {matrix, right},
                                 {shapeOf(matrix)[0], shapeOf(right)[1]}, "si32");
  sums = builder.split(sums, 0, mapped(range(0, rows), [&](int dim) { return builder.size(left, dim); }));
  return builder.refine(sums, op.result().type());
}

} // namespace

bool narrowIntegerMatmuls(Workspace &work) {
  return work.target.lowering.takesDirectOps && work.target.profile.rewritesLayers() &&
         work.replaceEach(std::bind_front(narrowed, std::ref(work.lookup)));
}

} // namespace torch_layout
