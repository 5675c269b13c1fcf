// Computes a matmul of float16 or bfloat16 in float32, and rounds its result as before. When: The profile
// rewrites layers, the matmul has a million multiplications, and the prices say that they take longer in half
// precision than the wider operands take to read; or it has 65,536 weights, and this package lowers to
// linalg.
#include "torch-layout/Spellings/LayerCost.h"
#include "torch-layout/Spellings/Spellings.h"
#include "torch-layout/Torch/Casts.h"
#include "torch-layout/Torch/Floats.h"
#include "torch-layout/Torch/Quantized.h"
#include "torch-layout/Torch/Reading.h"

namespace torch_layout {

bool widenHalfMatmuls(Workspace &work) {
  using namespace torch;
  const Profile &profile = work.target.profile;
  auto inFloat32 = [&](Builder &builder, ir::Operation op) -> ir::Value {
    Reading reading = work.lookup.is(op, Kind::Matmul) ? readOp(work.lookup, op) : Reading();
    auto isPlainHalf = [](ir::Value tensor) {
      return isHalf(tensor.type().tensorDtype()) && !isDequantized(tensor);
    };
    if (!reading.understood || !isPlainHalf(op.result()) ||
        !std::ranges::all_of(reading.operands, isPlainHalf) || work.constants().contains(op.result()))
      return {};
    auto count = [](ir::Value tensor) { return static_cast<double>(assumedBytes(shapeOf(tensor), 1)); };
    double multiplications =
        count(op.result()) * static_cast<double>(assumedBytes({shapeOf(reading.operands[0]).back()}, 1));
    LayerCost wider =
        LayerCost().copy(profile, Copy::Cat, count(reading.operands[0]) + count(reading.operands[1]), 2);
    // A weight is widened once, and `narrow-panels` takes that back where it would cost time.
    bool streamsWeight = work.target.lowering.takesDirectOps &&
                         work.constants().contains(reading.operands[1]) &&
                         count(reading.operands[1]) >= static_cast<double>(profile.minStreamedWeights);
    if (!streamsWeight && (multiplications < static_cast<double>(profile.minLayerMultiplications) ||
                           multiplications * profile.prices[Work::HalfPrecision] <= wider.price(profile)))
      return {};
    std::vector<std::pair<int, ir::Value>> operands;
    operands.reserve(reading.operands.size());
    for (size_t port = 0; port < reading.operands.size(); ++port)
      operands.emplace_back(reading.slots[port].operand, widen(builder, reading.operands[port]));
    ir::Value wide =
        builder.again(op, operands, builder.tensorType(shapeOf(op.result()), builder.namedType("f32")));
    return castTo(builder, wide, op.result().type().tensorDtype());
  };
  return profile.rewritesLayers() && work.replaceEach(inFloat32);
}

} // namespace torch_layout
