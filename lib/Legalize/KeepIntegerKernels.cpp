// The stock lowering makes an integer kernel only if it finds a dequantize close before each operand. So each
// kernel gets dequantizes of its own, which stay, and its permutes and views go onto the integers. When: On
// linalg and TOSA, both operands of a matmul or convolution are dequantized with one scale each.
#include "torch-layout/Legalize/Legalize.h"
#include "torch-layout/Torch/Quantized.h"

namespace torch_layout {

namespace {

/// A plan may read a dynamic size off any tensor, which does not make that one shared.
bool isOwn(torch::Lookup &lookup, const torch::QuantizedChain &chain) {
  auto reads = [&](ir::Use use) { return !torch::isQuery(lookup, use); };
  auto hasOneReader = [&](ir::Operation op) { return std::ranges::count_if(op.result().uses(), reads) == 1; };
  return chain.isDirect() && std::ranges::all_of(chain.dequantizing, hasOneReader);
}

/// Returns the kernel, which may be a new op.
ir::Operation isolate(torch::Lookup &lookup, torch::Builder &builder, ir::Operation op,
                      std::vector<ir::Operation> &retired) {
  builder.moveBefore(op);
  for (const torch::QuantizedChain &chain : torch::readFusion(lookup, op).chains) {
    if (ir::Value own = isOwn(lookup, chain) ? ir::Value{} : torch::dequantizeLast(builder, chain)) {
      retired.push_back(op.operand(chain.operand).definingOp());
      op.setOperand(chain.operand, own);
    }
  }
  // The stock fusion would put a dequantize between the lowering's transpose and the permute that undoes it.
  std::vector<torch::QuantizedChain> chains = torch::readFusion(lookup, op).chains;
  if (!lookup.is(op, torch::Kind::Convolution) || !lookup.hasLoweredOrders(op) ||
      !std::ranges::all_of(chains, &torch::QuantizedChain::isDirect) ||
      !torch::readOp(lookup, op).understood || !op.result().type().tensorDtype().isFloat())
    return op;
  retired.push_back(op);
  return torch::fuseConvolution(builder, op, chains);
}

} // namespace

void keepIntegerKernel(torch::Lookup &lookup, torch::Builder &builder, ir::Operation op,
                       std::vector<ir::Operation> &retired) {
  if (torch::readFusion(lookup, op).chains.size() < 2)
    return;
  torch::markIntegerKernel(lookup, isolate(lookup, builder, op, retired));
}

bool keepIntegerKernels(Workspace &work) {
  torch::Lookup &lookup = work.lookup;
  torch::Builder builder(lookup, {work.function});
  std::vector<ir::Operation> retired;
  for (ir::Operation op : work.target.lowering.fusesQuantizedOps ? work.ops() : std::vector<ir::Operation>())
    keepIntegerKernel(lookup, builder, op, retired);
  lookup.eraseDead(retired);
  return !retired.empty();
}

} // namespace torch_layout
