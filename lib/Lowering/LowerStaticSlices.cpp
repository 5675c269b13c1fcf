// The stock conversion to linalg spends some ninety ops on the bounds of each slice, and then folds them all
// away. With a slice for each tap of each layer that is most of a compilation, so this builds the result.
#include "torch-layout/Lowering/Lowering.h"
#include "torch-layout/Torch/Quantized.h"
#include "torch-layout/Torch/Routing.h"

namespace torch_layout {

void lowerStaticSlices(ir::Operation function) {
  torch::Lookup lookup({});
  ir::Context context = function.context();
  auto builtin = [&](ir::Value tensor) {
    return ir::Type::parse(context, builtinTensor(torch::shapeOf(tensor)));
  };
  for (ir::Operation op : function.descendants()) {
    std::optional<torch::SliceBounds> bounds = torch::readStaticSlice(lookup, op);
    if (!bounds || !bounds->end || !torch::isPlainF32(lookup, op.result()))
      continue;
    Shape sizes = torch::shapeOf(op.result());
    Shape offsets(sizes.size(), 0);
    Shape strides(sizes.size(), 1);
    offsets[bounds->dim] = bounds->first;
    strides[bounds->dim] = bounds->step;
    auto build = [&](std::string_view name, ir::Value operand, ir::Type result) {
      return ir::InsertionPoint{op}.insert(ir::Operation::create(name, op.location(), {operand}, {result}));
    };
    ir::Value source = build("torch_c.to_builtin_tensor", op.operand(0), builtin(op.operand(0))).result();
    ir::Operation slice = build("tensor.extract_slice", source, builtin(op.result()));
    slice.setAttribute("operandSegmentSizes", ir::Attribute::parse(context, "array<i32: 1, 0, 0, 0>"));
    for (auto [name, values] :
         {std::pair("static_offsets", &offsets), {"static_sizes", &sizes}, {"static_strides", &strides}})
      slice.setAttribute(name, ir::Attribute::parse(context, "array<i64: " + joined(*values) + ">"));
    op.result().replaceAllUsesWith(
        build("torch_c.from_builtin_tensor", slice.result(), op.result().type()).result());
    op.erase();
  }
}

} // namespace torch_layout
