// Makes a nearest resize of a `repeat_interleave` that stretches the image or the signal of a convolution, as
// a vocoder's upsampler does. When: The sizes are static, and the count is within the chip's `max_resize`.
#include "torch-layout/Spellings/Spellings.h"

namespace torch_layout {

namespace {

using namespace torch;

bool leadsToConvolution(Lookup &lookup, ir::Value tensor) {
  ir::Operation user = tensor.onlyUser();
  while (lookup.is(user, Kind::Pointwise) && user.resultCount() == 1 &&
         shapeOf(user.result()) == shapeOf(tensor)) {
    tensor = user.result();
    user = tensor.onlyUser();
  }
  return lookup.is(user, Kind::Convolution) && user.operand(0) == tensor;
}

/// PyTorch finds the source of each entry in float32, which for some counts falls just short of it.
bool resizesExactly(int64_t length, int64_t count) {
  float scale = static_cast<float>(length) / static_cast<float>(length * count);
  auto source = [&](int64_t entry) { return static_cast<int64_t>(static_cast<float>(entry) * scale); };
  for (int64_t entry = 0; entry < length; ++entry)
    if (source(entry * count) != entry || source((entry * count) + count - 1) != entry)
      return false;
  return true;
}

ir::Value asResize(Workspace &work, Builder &builder, ir::Operation op) {
  Lookup &lookup = work.lookup;
  if (op.name() != "torch.aten.repeat_interleave.self_int" || !lookup.isStaticTensor(op.operand(0)) ||
      !lookup.isStaticTensor(op.result()) || !op.result().type().tensorDtype().isFloat())
    return {};
  Shape from = shapeOf(op.operand(0));
  Shape to = shapeOf(op.result());
  std::optional<int> dim = axisOperand(op, 2, static_cast<int>(from.size()));
  if (!dim || *dim < 2 || from.size() > 4 || !leadsToConvolution(lookup, op.result()))
    return {};
  int64_t count = to[*dim] / from[*dim];
  if (count < 2 || count > work.target.chip.maxResize || !resizesExactly(from[*dim], count))
    return {};
  if (from.size() == 3) {
    from.insert(from.begin() + 2, 1);
    to.insert(to.begin() + 2, 1);
  }
  ir::Value image = builder.view(op.operand(0), from);
  ir::Value resized =
      builder.op("aten.upsample_nearest2d.vec", {image, builder.intList(Shape{to[2], to[3]}), builder.none()},
                 builder.reshaped(image, to));
  return builder.view(resized, shapeOf(op.result()));
}

} // namespace

bool interleaveAsResize(Workspace &work) {
  return work.target.chip.maxResize > 1 && work.replaceEach(std::bind_front(asResize, std::ref(work)));
}

} // namespace torch_layout
