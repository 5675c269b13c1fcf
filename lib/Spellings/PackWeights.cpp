// Packs the weight of a matmul as blocks of columns, each one vector wide, so that the back end reads it in
// order. Rows and columns are padded to whole tiles where that pays. When: This package lowers to linalg, the
// matmul is of float32 and has a million multiplications or 65,536 weights, and the prices say that it gains.
#include "torch-layout/Spellings/Spellings.h"
#include "torch-layout/Spellings/WeightProduct.h"
#include "torch-layout/Torch/Reading.h"

namespace torch_layout {

bool packWeights(Workspace &work) {
  using namespace torch;
  const Profile &profile = work.target.profile;
  Setting setting{work.lookup.options(), kInfinity};
  auto isFloat32 = [](ir::Value tensor) { return tensor.type().tensorDtype().str() == "f32"; };
  auto withPackedWeight = [&](Builder &builder, ir::Operation op) -> ir::Value {
    Reading reading = work.lookup.is(op, Kind::Matmul) ? readOp(work.lookup, op) : Reading();
    const std::vector<ir::Value> &operands = reading.operands;
    if (!reading.understood || work.lookup.fused.contains(op.key()) ||
        work.constants().contains(op.result()) ||
        !std::ranges::all_of(std::array{operands[0], operands[1], op.result()}, isFloat32) ||
        !isStatic(shapeOf(operands[1])) || shapeOf(operands[0]).back() == kDynamic)
      return {};
    Shape shape = shapeOf(op.result());
    bool isLarge = profile.isLargeLayer(assumedBytes(shape, shapeOf(operands[0]).back())) ||
                   product(shapeOf(operands[1])) >= profile.minStreamedWeights;
    if (shape.back() == kDynamic || !isLarge)
      return {};
    ir::Value filters = operands[1];
    int rank = rankOf(filters);
    bool isBatched =
        rank == 3 && rankOf(operands[0]) == 3 && shapeOf(operands[0]).front() == shapeOf(filters).front();
    if ((rank > 2 && !isBatched) || !work.constants().contains(filters))
      return {};
    WeightProduct product(setting, shapeOf(operands[0]), shape.back(), Layer::Constant, isBatched);
    if (product.packedWidth == 0)
      return {};
    if (!reading.row->has(Arg::RightTransposed))
      filters = builder.permute(filters, swapWithNext(rank, rank - 2));
    ir::Value result = product.build(builder, operands[0], filters);
    result = builder.refine(result, op.result().type());
    return operands.size() > 2 ? builder.add(result, operands[2]) : result;
  };
  return work.target.lowering.takesDirectOps && profile.rewritesLayers() &&
         work.replaceEach(withPackedWeight);
}

} // namespace torch_layout
