// The stock lowering makes an integer kernel only if it finds a dequantize close before each operand. So each
// kernel gets dequantizes of its own, which stay, and its permutes and views go onto the integers. When: On
// linalg and TOSA, both operands of a matmul or convolution are dequantized with one scale each.
#include "torch-layout/Legalize/Legalize.h"
#include "torch-layout/Torch/Quantized.h"

namespace torch_layout {

bool keepIntegerKernels(Workspace &work) {
  torch::Lookup &lookup = work.lookup;
  torch::Builder builder(lookup, {work.function});
  std::vector<ir::Operation> retired;
  for (ir::Operation op : work.target.lowering.fusesQuantizedOps ? work.ops() : std::vector<ir::Operation>())
    torch::keepIntegerKernel(lookup, builder, op, retired);
  lookup.eraseDead(retired);
  return !retired.empty();
}

} // namespace torch_layout
