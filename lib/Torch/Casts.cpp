#include "torch-layout/Torch/Casts.h"

namespace torch_layout::torch {

namespace {

/// 0 unless `value` is a tensor of floats.
int floatWidth(ir::Value value) {
  ir::Type dtype = value.type().tensorDtype();
  return dtype && dtype.isFloat() && value.type().tensorShape() ? dtype.bitWidth() : 0;
}

bool isNarrowFloat(ir::Value value) { return floatWidth(value) == 16 || floatWidth(value) == 32; }

bool isCast(ir::Operation op) {
  return op.name() == "torch.aten.to.dtype" && shapeOf(op.operand(0)) == shapeOf(op.result());
}

bool squaresDifference(ir::Operation op) {
  if (op.name() != "torch.aten.mul.Tensor" || op.operand(0) != op.operand(1))
    return false;
  ir::Operation difference = op.operand(0).definingOp();
  return difference && difference.name() == "torch.aten.sub.Tensor";
}

bool isStepOfVariance(ir::Operation op) {
  std::string_view name = op.name();
  return name == "torch.aten.div.Scalar" || name == "torch.aten.sub.Tensor" || squaresDifference(op) ||
         (name == "torch.aten.sum.dim_IntList" && isNone(op.operand(3)));
}

} // namespace

ir::Value castTo(Builder &builder, ir::Value tensor, ir::Type dtype) {
  if (tensor.type().tensorDtype() == dtype)
    return tensor;
  // c10::ScalarType
  static const std::unordered_map<std::string, int64_t> codes{{"si32", 3}, {"si64", 4}, {"f16", 5},
                                                              {"f32", 6},  {"f64", 7},  {"bf16", 15}};
  return builder.op("aten.to.dtype",
                    {tensor, builder.integer(codes.at(dtype.str())), builder.boolean(false),
                     builder.boolean(false), builder.none()},
                    builder.tensorType(shapeOf(tensor), dtype));
}

ir::Value compareInOwnDtype(Lookup &lookup, Builder &builder, ir::Operation op) {
  static const std::unordered_map<std::string_view, std::string_view> onTensors{
      {"torch.aten.eq.Scalar", "aten.eq.Tensor"}, {"torch.aten.ne.Scalar", "aten.ne.Tensor"},
      {"torch.aten.lt.Scalar", "aten.lt.Tensor"}, {"torch.aten.le.Scalar", "aten.le.Tensor"},
      {"torch.aten.gt.Scalar", "aten.gt.Tensor"}, {"torch.aten.ge.Scalar", "aten.ge.Tensor"}};
  auto found = onTensors.find(op.name());
  if (found == onTensors.end())
    return {};
  const TensorType *type = lookup.tensorType(op.operand(0));
  ir::Operation scalar = op.operand(1).definingOp();
  if (type == nullptr || !scalar || scalar.name() != "torch.constant.float")
    return {};
  std::string name = type->dtype.str();
  bool isIntegral = name.starts_with("si") || name == "i1";
  if (!isIntegral && !isNarrowFloat(op.operand(0)))
    return {};
  ir::Type dtype = isIntegral ? ir::Type::parse(op.context(), "f32") : type->dtype;
  ir::Value wide = builder.op("prim.NumToTensor.Scalar", {op.operand(1)},
                              builder.tensorType({}, ir::Type::parse(op.context(), "f64")));
  return builder.op(found->second, {castTo(builder, op.operand(0), dtype), castTo(builder, wide, dtype)},
                    op.result().type());
}

std::optional<WideVariance> readWideVariance(Lookup &lookup, ir::Operation op) {
  // One variance has seven. Several of one tensor may share its cast.
  constexpr size_t kMaxValues = 64;
  if (!isCast(op) || floatWidth(op.result()) != 64 || !isNarrowFloat(op.operand(0)))
    return std::nullopt;
  WideVariance variance{{op.result()}, {}};
  std::vector<ir::Value> &wide = variance.wideValues;
  auto isKnown = [&](ir::Value value) { return std::ranges::find(wide, value) != wide.end(); };
  for (size_t next = 0; next < wide.size(); ++next) {
    for (ir::Use use : wide[next].uses()) {
      ir::Operation user = use.owner;
      if (isCast(user) && isNarrowFloat(user.result()))
        variance.exits.push_back(user);
      else if (lookup.is(user, Variant::OneSize))
        continue;
      else if (!isStepOfVariance(user) || floatWidth(user.result()) != 64 || wide.size() > kMaxValues)
        return std::nullopt;
      else if (!isKnown(user.result()))
        wide.push_back(user.result());
    }
  }
  bool squares = false;
  for (size_t index = 1; index < wide.size(); ++index) {
    ir::Operation step = wide[index].definingOp();
    squares = squares || squaresDifference(step);
    for (ir::Value operand : step.operands())
      if (operand.type().isTensor() && !isKnown(operand))
        return std::nullopt;
  }
  return squares ? std::optional(variance) : std::nullopt;
}

} // namespace torch_layout::torch
