// Stores a packed weight in bfloat16 or float16 if that loses no bit, as for a model that was trained
// or published so. The matmul still computes in float32, and reads half the bytes. When: It has fewer rows
// than a tile, as in a step of a decoder, so that its time goes into reading its weight.
#include "torch-layout/Spellings/Spellings.h"
#include "torch-layout/Torch/DirectOps.h"
#include "torch-layout/Torch/Floats.h"

#include <bit>

namespace torch_layout {

namespace {

uint16_t toBrainFloat(float value) { return std::bit_cast<uint32_t>(value) >> 16U; }
float fromBrainFloat(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16U); }
uint16_t toHalf(float value) { return std::bit_cast<uint16_t>(static_cast<_Float16>(value)); }
float fromHalf(uint16_t bits) { return static_cast<float>(std::bit_cast<_Float16>(bits)); }

/// Null unless every value comes back with the same bits.
template <auto narrow, auto widen>
ir::Value narrowed(torch::Builder &builder, const Shape &shape, std::string_view dtype,
                   const std::vector<float> &values) {
  std::vector<uint16_t> halves;
  halves.reserve(values.size());
  for (float value : values)
    if (std::bit_cast<uint32_t>(widen(halves.emplace_back(narrow(value)))) != std::bit_cast<uint32_t>(value))
      return {};
  return builder.weight(shape, dtype, std::as_bytes(std::span(halves)));
}

} // namespace

bool narrowPackedWeights(Workspace &work) {
  using namespace torch;
  std::optional<MatmulTile> tile = work.target.profile.matmulTile;
  auto narrow = [&](Builder &builder, ir::Operation op) -> ir::Value {
    if (!isDirectOp(op) || displayName(op) != kPackedMatmul)
      return {};
    ir::Value packed = op.operand(1);
    Shape left = shapeOf(op.operand(0));
    if (rankOf(packed) != 3 || !isStatic(left) || product(left) >= tile->rows * left.back() ||
        isHalf(packed.type().tensorDtype()) || !isFloatLiteral(work.lookup, packed))
      return {};
    std::vector<float> values = readFloats(work.lookup, packed);
    ir::Value half = narrowed<toBrainFloat, fromBrainFloat>(builder, shapeOf(packed), "bf16", values);
    half = half ? half : narrowed<toHalf, fromHalf>(builder, shapeOf(packed), "f16", values);
    return half ? builder.again(op, {{1, half}}, op.result().type()) : half;
  };
  return tile && work.replaceEach(narrow);
}

} // namespace torch_layout
