// Rewrites 1-D convolutions, and 1-D, 3-D and unbatched pools, as batches of 2-D ones. The lowering would
// hide their transposes behind reshapes, where none can cancel. A pool or resize that changes nothing goes.
// When: The target is TOSA.
#include "torch-layout/Legalize/Legalize.h"
#include "torch-layout/Torch/Convolution.h"

namespace torch_layout {

namespace {

using torch::Arg;

/// The lowering finds a quantized operand's zero point only if no view lies between.
bool takesViews(torch::Lookup &lookup, const torch::Reading &reading) {
  return reading.understood && std::ranges::none_of(reading.operands, [&](ir::Value operand) {
           return lookup.tensorType(operand)->quantized;
         });
}

ir::Value lifted(torch::Lookup &lookup, torch::Builder &builder, ir::Operation op) {
  const torch::Row *row = lookup.rowOf(op);
  if (row == nullptr || row->in2d.empty())
    return {};
  torch::Reading reading = torch::readOp(lookup, op);
  Shape shape = torch::shapeOf(op.result());
  if (!takesViews(lookup, reading) || shape.size() != 3 || !isStatic(shape) ||
      !isStatic(torch::shapeOf(op.operand(0))))
    return {};

  std::vector<Shape> windows(row->operands.size());
  for (int index = 0; index < std::ssize(windows); ++index) {
    Arg arg = row->operand(index);
    bool pads = arg == Arg::Padding || arg == Arg::OutputPadding;
    if (!pads && arg != Arg::Kernel && arg != Arg::Stride && arg != Arg::Dilation)
      continue;
    std::optional<Shape> window = lookup.constantInts(op.operand(index));
    // ONNX's conversion gives two zeros for the output padding of any convolution.
    if (!window || (window->size() > 1 && *window != Shape{0, 0}))
      return {};
    // An empty list asks for the default, in any rank.
    if (!window->empty())
      windows[index] = {pads ? 0 : 1, window->front()};
  }

  std::vector<ir::Value> operands = op.operands();
  for (int index = 0; index < std::ssize(windows); ++index) {
    if (row->operand(index) == Arg::Tensor)
      operands[index] = builder.unsqueeze(operands[index], 2);
    else if (!windows[index].empty())
      operands[index] = builder.intList(windows[index]);
  }
  // Only the 2-D average pool takes a divisor.
  if (row->variant == torch::Variant::AveragePool)
    operands.push_back(builder.none());
  return builder.view(
      builder.op(row->in2d, operands, builder.reshaped(op.result(), {shape[0], shape[1], 1, shape[2]})),
      shape);
}

/// A pool of single pixels, or a resize to the same size, with no scale or divisor.
ir::Value unchanged(torch::Lookup &lookup, torch::Builder & /*builder*/, ir::Operation op) {
  const torch::Row *row = lookup.rowOf(op, torch::Kind::Window);
  if (row == nullptr || !row->imageKernel || !torch::readOp(lookup, op).understood ||
      op.operand(0).type() != op.result().type())
    return {};
  auto isAll = [&](int operand, int64_t entry) {
    std::optional<Shape> list = lookup.constantInts(op.operand(operand));
    return list && std::ranges::count(*list, entry) == std::ssize(*list);
  };
  // Equal dynamic sizes prove nothing, so there the stride and the padding must.
  int kernel = row->indexOf(Arg::Kernel);
  bool keepsSize =
      isStatic(torch::shapeOf(op.result())) || (kernel >= 0 && isAll(kernel + 1, 1) && isAll(kernel + 2, 0));
  bool scales = std::ranges::any_of(op.operands(), [](ir::Value operand) {
    std::string type = operand.type().str();
    return type == "!torch.int" || type.find("float") != std::string::npos;
  });
  return keepsSize && (kernel < 0 || isAll(kernel, 1)) && !scales ? op.operand(0) : ir::Value{};
}

ir::Value batched(torch::Lookup &lookup, torch::Builder &builder, ir::Operation op) {
  const torch::Row *row = lookup.rowOf(op, torch::Kind::Window);
  // An `interpolate` always has a batch, so one of rank 3 is 1-D.
  if (row == nullptr || (!row->imageKernel && row->variant != torch::Variant::MaxPool) ||
      row->variant == torch::Variant::NearestResize || !takesViews(lookup, torch::readOp(lookup, op)) ||
      std::ssize(torch::shapeOf(op.result())) != row->spatialRank + 1)
    return {};
  Shape shape = withLeadingOnes(torch::shapeOf(op.result()), row->spatialRank + 2);
  ir::Value batch = builder.unsqueeze(op.operand(0), 0);
  return builder.squeeze(builder.again(op, {{0, batch}}, builder.reshaped(op.result(), shape)), 0);
}

/// Each plane is pooled, and then the planes, with channels last throughout.
ir::Value poolByPlanes(torch::Lookup &lookup, torch::Builder &builder, ir::Operation op) {
  std::optional<torch::SlidingWindows> pool = torch::readPool(lookup, op);
  if (!pool || pool->rank() != 3 || !lookup.isStaticTensor(op.operand(0)))
    return {};
  Shape from = torch::shapeOf(op.operand(0));
  Shape to = torch::shapeOf(op.result());
  auto pooled = [&](ir::Value tensor, const Shape &image, const Shape &result, bool planes) {
    std::vector<ir::Value> operands = op.operands();
    operands[0] = builder.permute(builder.view(tensor, image), channelsLast(4).inverse());
    int index = 1;
    for (const Shape *window : {&pool->kernel, &pool->stride, &pool->padding, &pool->dilation})
      operands[index++] = builder.intList(planes ? Shape{(*window)[1], (*window)[2]}
                                                 : Shape{(*window)[0], window == &pool->padding ? 0 : 1});
    return builder.permute(builder.op("aten.max_pool2d", operands, builder.reshaped(tensor, result)),
                           channelsLast(4));
  };
  int64_t planes = from[0] * from[2];
  int64_t area = to[3] * to[4];
  ir::Value tensor = builder.permute(op.operand(0), channelsLast(5));
  tensor = pooled(tensor, {planes, from[3], from[4], from[1]}, {planes, from[1], to[3], to[4]}, true);
  tensor = pooled(tensor, {from[0], from[2], area, from[1]}, {to[0], to[1], to[2], area}, false);
  return builder.permute(builder.view(tensor, channelsLast(5).apply(to)), channelsLast(5).inverse());
}

} // namespace

bool liftTo2d(Workspace &work) {
  bool changed = false;
  for (auto *step : {unchanged, batched, lifted, poolByPlanes, unchanged})
    if (work.target.lowering.takesImagesChannelsLast &&
        work.replaceEach(std::bind_front(step, std::ref(work.lookup))))
      changed = true;
  return changed;
}

} // namespace torch_layout
