#include "torch-layout/Torch/Floats.h"

#include "torch-layout/Torch/Casts.h"
#include "torch-layout/Torch/Movement.h"

#include <bit>
#include <cstring>

namespace torch_layout::torch {

bool isFloatLiteral(Lookup &lookup, ir::Value tensor) {
  ir::Type dtype = tensor.type().tensorDtype();
  return lookup.isStaticTensor(tensor) && (isHalf(dtype) || dtype.str() == "f32") &&
         literalBehind(lookup, tensor) != nullptr;
}

std::vector<float> readFloats(Lookup &lookup, ir::Value tensor) {
  std::vector<char> bytes = literalBehind(lookup, tensor)->bytes();
  std::string dtype = tensor.type().tensorDtype().str();
  std::vector<float> values(product(shapeOf(tensor)));
  if (dtype == "f32") {
    std::memcpy(values.data(), bytes.data(), bytes.size());
    return values;
  }
  bool isBrainFloat = dtype == "bf16";
  for (size_t at = 0; at < values.size(); ++at) {
    uint16_t bits = 0;
    std::memcpy(&bits, &bytes[2 * at], sizeof bits);
    values[at] = isBrainFloat ? std::bit_cast<float>(uint32_t{bits} << 16U)
                              : static_cast<float>(std::bit_cast<_Float16>(bits));
  }
  return values;
}

ir::Value widen(Builder &builder, ir::Value tensor) {
  Lookup &lookup = builder.lookups();
  if (!isHalf(tensor.type().tensorDtype()))
    return tensor;
  if (isFloatLiteral(lookup, tensor))
    return builder.floats(shapeOf(tensor), readFloats(lookup, tensor));
  ir::Operation op = tensor.definingOp();
  std::optional<Order> permutation = readPermutation(lookup, op);
  if (permutation && isFloatLiteral(lookup, op.operand(0)))
    return builder.permute(widen(builder, op.operand(0)), *permutation);
  return castTo(builder, tensor, builder.namedType("f32"));
}

namespace {

/// Nothing unless `tensor` is made of a literal by reshapes and permutes.
std::optional<std::vector<float>> readRearranged(Lookup &lookup, ir::Value tensor) {
  if (isFloatLiteral(lookup, tensor))
    return readFloats(lookup, tensor);
  ir::Operation op = producerBeforeReshapes(lookup, tensor);
  std::optional<Order> permutation = readPermutation(lookup, op);
  std::optional<std::vector<float>> source =
      permutation ? readRearranged(lookup, op.operand(0)) : std::nullopt;
  if (!source)
    return std::nullopt;
  std::vector<float> values(source->size());
  permuteElements(reinterpret_cast<const char *>(source->data()), reinterpret_cast<char *>(values.data()),
                  shapeOf(op.operand(0)), *permutation, sizeof(float));
  return values;
}

} // namespace

ir::Value padWeight(Builder &builder, ir::Value tensor, int dim, int64_t count) {
  bool isPadded = count > 0 && tensor.type().tensorDtype().str() == "f32";
  std::optional<std::vector<float>> values =
      isPadded ? readRearranged(builder.lookups(), tensor) : std::nullopt;
  if (!values)
    return builder.pad(tensor, dim, 0, count);
  Shape shape = shapeOf(tensor);
  int64_t kept = product({shape.begin() + dim, shape.end()});
  shape[dim] += count;
  int64_t whole = product({shape.begin() + dim, shape.end()});
  std::vector<float> padded(product(shape));
  for (int64_t run = 0; run * whole < std::ssize(padded); ++run)
    std::copy_n(values->begin() + (run * kept), kept, padded.begin() + (run * whole));
  return builder.floats(shape, padded);
}

} // namespace torch_layout::torch
