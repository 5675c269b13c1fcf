#include "torch-layout/Torch/Rebuild.h"

#include "torch-layout/Torch/Casts.h"

#include <limits>
#include <ranges>
#include <utility>

namespace torch_layout::torch {

namespace {

/// The new dimensions that the op's axes have become, in the order of the old axes.
std::vector<int64_t> newAxes(const Rebuild &request) {
  std::vector<int64_t> dims;
  for (int loop : request.reading.axes)
    for (int dim = 0; dim < std::ssize(request.form.loops); ++dim)
      if (request.form.loops[dim] == loop)
        dims.push_back(dim);
  // Some lowerings expect the axes of a reduction to ascend.
  if (request.reading.row->axis == Freedom::Free || request.reading.row->kind == Kind::Norm)
    std::ranges::sort(dims);
  return dims;
}

bool isAxis(const Rebuild &request, int loop) { return std::ranges::count(request.reading.axes, loop) > 0; }

ir::Value newPads(Builder &builder, const Rebuild &request, ir::Value oldList) {
  std::vector<ir::Value> old = oldList.definingOp().operands();
  const std::vector<int> &loops = request.form.loops;
  size_t oldRank = shapeOf(request.reading.results.front()).size();
  std::vector<ir::Value> pads;
  size_t needed = 0;
  for (int loop : std::views::reverse(loops)) {
    for (size_t side = 0; side < 2; ++side)
      pads.push_back(isAxis(request, loop) ? old[(2 * (oldRank - 1 - loop)) + side] : builder.integer(0));
    if (isAxis(request, loop) || needed == 0)
      needed = pads.size();
  }
  pads.resize(needed);
  return builder.intList(pads);
}

/// Dynamic sizes are either passed on as they were given, or kept from the operand with -1.
ir::Value newSizes(Builder &builder, const Rebuild &request, ir::Value oldList) {
  std::vector<ir::Value> sizes;
  for (size_t dim = 0; dim < request.form.loops.size(); ++dim) {
    int loop = request.form.loops[dim];
    bool given = request.reading.row->kind == Kind::Broadcast && isAxis(request, loop);
    sizes.push_back(given ? oldList.definingOp().operand(loop)
                          : builder.integer(request.resultShapes[0][dim]));
  }
  return builder.intList(sizes);
}

ir::Type resultType(Builder &builder, const Rebuild &request, size_t index = 0) {
  return builder.reshaped(request.reading.results[index], request.resultShapes[index]);
}

std::vector<ir::Value> rebuildFromRow(Builder &builder, const Rebuild &request) {
  ir::Operation copy = request.op.clone();
  setOperands(builder, copy, request.reading.slots, request.operands);
  const std::vector<Arg> &args = request.reading.row->operands;
  bool permutesDims = !request.form.loops.empty();
  for (int index = 0; permutesDims && index < std::ssize(args); ++index) {
    ir::Value old = copy.operand(index);
    Arg arg = args[index];
    if ((arg == Arg::Dim || arg == Arg::DimList) && !request.reading.axes.empty())
      copy.setOperand(index, constantInt(old) ? builder.integer(newAxes(request).front())
                                              : builder.intList(newAxes(request)));
    else if (arg == Arg::Pads)
      copy.setOperand(index, newPads(builder, request, old));
    else if (arg == Arg::Sizes)
      copy.setOperand(index, newSizes(builder, request, old));
  }
  builder.insert(copy);

  ir::Operation holder = copy;
  if (ir::Operation unpack = request.reading.results.front().definingOp(); unpack != request.op) {
    // The stock decomposition of a split reads the sizes from its list's type.
    Shape common = request.resultShapes.front();
    for (const Shape &shape : request.resultShapes)
      std::ranges::transform(common, shape, common.begin(),
                             [](int64_t a, int64_t b) { return a == b ? a : kDynamic; });
    std::string item = builder.reshaped(request.reading.results.front(), common).str();
    item.erase(0, std::string_view("!torch.").size());
    if (copy.result().type() != builder.tensorListType())
      copy.result().setType(ir::Type::parse(copy.context(), "!torch.list<" + item + ">"));
    holder = builder.insert(unpack.clone());
    holder.setOperand(0, copy.result());
  }
  for (int index = 0; index < holder.resultCount(); ++index)
    holder.result(index).setType(resultType(builder, request, index));
  return holder.results();
}

ir::Value rebuildBroadcast(Builder &builder, const Rebuild &request) {
  ir::Value operand = request.operands.front();
  if (isStatic(request.resultShapes[0]) && operand.type() == resultType(builder, request))
    return operand;
  return builder.op("aten.broadcast_to", {operand, newSizes(builder, request, request.op.operand(1))},
                    resultType(builder, request));
}

ir::Value rebuildMatmul(Builder &builder, const Rebuild &request) {
  ir::Value left = request.operands[request.form.swapped ? 1 : 0];
  ir::Value right = request.operands[request.form.swapped ? 0 : 1];
  ir::Value result = builder.matmul(left, right, resultType(builder, request));
  return request.operands.size() > 2 ? builder.add(result, request.operands[2]) : result;
}

/// A norm takes only trailing dimensions, so in another layout it is decomposed.
std::vector<ir::Value> rebuildNorm(Builder &builder, const Rebuild &request) {
  const Reading &reading = request.reading;
  bool centres = reading.row->has(Arg::Bias);
  ir::Type given = request.operands.front().type().tensorDtype();
  ir::Type dtype = given.bitWidth() < 32 ? builder.namedType("f32") : given;
  std::vector<int64_t> axes = newAxes(request);
  Shape shape = request.resultShapes.front();
  ir::Type full = builder.tensorType(shape, dtype);
  int64_t staticCount = 1;
  std::vector<ir::Value> dynamicSizes;
  for (int64_t axis : axes) {
    if (int64_t size = std::exchange(shape[axis], 1); size != kDynamic)
      staticCount *= size;
    else
      dynamicSizes.push_back(builder.size(request.operands.front(), static_cast<int>(axis)));
  }
  ir::Value count = builder.integer(staticCount);
  for (ir::Value size : dynamicSizes)
    count = builder.times(count, size);
  ir::Type reduced = builder.tensorType(shape, dtype);
  ir::Value one = builder.integer(1);
  auto meanOf = [&](ir::Value tensor) {
    ir::Value sum =
        builder.op("aten.sum.dim_IntList",
                   {tensor, builder.intList(axes), builder.boolean(true), builder.none()}, reduced);
    return builder.op("aten.div.Scalar", {sum, count}, reduced);
  };

  ir::Value result = castTo(builder, request.operands.front(), dtype);
  ir::Value mean = centres ? meanOf(result) : ir::Value{};
  if (centres)
    result = builder.op("aten.sub.Tensor", {result, mean, one}, full);
  ir::Value epsilon = request.op.operand(reading.row->indexOf(Arg::Epsilon));
  if (isNone(epsilon))
    epsilon = builder.real(dtype.bitWidth() == 64 ? std::numeric_limits<double>::epsilon()
                                                  : std::numeric_limits<float>::epsilon());
  ir::Value variance = meanOf(builder.op("aten.mul.Tensor", {result, result}, full));
  ir::Value scale =
      builder.op("aten.rsqrt", {builder.op("aten.add.Scalar", {variance, epsilon, one}, reduced)}, reduced);
  result = builder.op("aten.mul.Tensor", {result, scale}, full);
  for (size_t index = 1; index < request.operands.size(); ++index) {
    ir::Value operand = castTo(builder, request.operands[index], dtype);
    bool isWeight = reading.slots[index].operand == reading.row->indexOf(Arg::Weight);
    result = isWeight ? builder.op("aten.mul.Tensor", {result, operand}, full)
                      : builder.op("aten.add.Tensor", {result, operand, one}, full);
  }

  std::vector<ir::Value> results{result, mean, scale};
  results.resize(reading.results.size());
  for (size_t index = 0; index < results.size(); ++index)
    results[index] = castTo(builder, results[index], reading.results[index].type().tensorDtype());
  return results;
}

} // namespace

ir::Value decomposePrelu(Builder &builder, ir::Value input, ir::Value weight) {
  Shape shape = shapeOf(input);
  for (int dim = 1; dim < std::ssize(shape) - 1; ++dim)
    weight = builder.unsqueeze(weight, dim);
  ir::Type flags = builder.tensorType(shape, builder.namedType("i1"));
  ir::Value negative = builder.op("aten.lt.Scalar", {input, builder.integer(0)}, flags);
  ir::Value scaled = builder.op("aten.mul.Tensor", {input, weight}, input.type());
  return builder.op("aten.where.self", {negative, scaled, input}, input.type());
}

void setOperands(Builder &builder, ir::Operation op, const std::vector<Slot> &slots,
                 const std::vector<ir::Value> &values) {
  for (size_t begin = 0, end = 0; begin < slots.size(); begin = end) {
    int operand = slots[begin].operand;
    if (slots[begin].item < 0) {
      op.setOperand(operand, values[end++]);
      continue;
    }
    std::vector<ir::Value> old = op.operand(operand).definingOp().operands();
    std::vector<ir::Value> items = old;
    for (; end < slots.size() && slots[end].operand == operand; ++end)
      items[slots[end].item] = values[end];
    if (items != old)
      op.setOperand(operand, std::ranges::any_of(items, isNone)
                                 ? builder.op("prim.ListConstruct", items, op.operand(operand).type())
                                 : builder.tensorList(items));
  }
}

std::vector<ir::Value> rebuild(Builder &builder, const Rebuild &request) {
  if (request.reading.row->variant == Variant::Prelu && request.resultShapes[0].size() > 2 &&
      product(shapeOf(request.operands[1])) != 1)
    return {decomposePrelu(builder, request.operands[0], request.operands[1])};
  switch (request.reading.row->kind) {
  case Kind::Reshape:
    return request.operands;
  case Kind::Matmul:
    return {rebuildMatmul(builder, request)};
  case Kind::Attention:
    return {rebuildAttention(builder, request)};
  case Kind::Index:
    return {rebuildIndex(builder, request)};
  case Kind::Norm:
    return rebuildNorm(builder, request);
  case Kind::Broadcast:
  case Kind::Repeat:
    if (!request.operands.empty())
      return {rebuildBroadcast(builder, request)};
    [[fallthrough]];
  default:
    return rebuildFromRow(builder, request);
  }
}

} // namespace torch_layout::torch
