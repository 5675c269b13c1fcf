// Rounds a float scalar to the dtype of the tensor that it is compared with, as PyTorch does. When: The
// target is TOSA, whose lowering would compare in float64. Every fused attention has such a case.
#include "torch-layout/Legalize/Legalize.h"
#include "torch-layout/Torch/Casts.h"

namespace torch_layout {

bool narrowComparisons(Workspace &work) {
  static const std::unordered_map<std::string_view, std::string_view> onTensors{
      {"torch.aten.eq.Scalar", "aten.eq.Tensor"}, {"torch.aten.ne.Scalar", "aten.ne.Tensor"},
      {"torch.aten.lt.Scalar", "aten.lt.Tensor"}, {"torch.aten.le.Scalar", "aten.le.Tensor"},
      {"torch.aten.gt.Scalar", "aten.gt.Tensor"}, {"torch.aten.ge.Scalar", "aten.ge.Tensor"}};
  auto inOwnDtype = [&](torch::Builder &builder, ir::Operation op) -> ir::Value {
    auto found = onTensors.find(op.name());
    if (found == onTensors.end())
      return {};
    const torch::TensorType *type = work.lookup.tensorType(op.operand(0));
    if (type == nullptr || !torch::definedBy(op.operand(1), "torch.constant.float"))
      return {};
    std::string name = type->dtype.str();
    bool isIntegral = name.starts_with("si") || name == "i1";
    if (!isIntegral && !torch::isHalf(type->dtype) && name != "f32")
      return {};
    ir::Type dtype = isIntegral ? builder.namedType("f32") : type->dtype;
    ir::Value wide = builder.op("prim.NumToTensor.Scalar", {op.operand(1)},
                                builder.tensorType({}, builder.namedType("f64")));
    return builder.op(found->second,
                      {torch::castTo(builder, op.operand(0), dtype), torch::castTo(builder, wide, dtype)},
                      op.result().type());
  };
  return !work.target.lowering.hasFloat64 && work.replaceEach(inOwnDtype);
}

} // namespace torch_layout
