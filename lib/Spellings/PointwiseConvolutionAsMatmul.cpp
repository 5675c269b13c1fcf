// Rewrites a 1×1 convolution that keeps its channels first as its weight times its image. When: The profile
// rewrites layers, and the convolution is of float32, has no groups and has a million multiplications.
#include "torch-layout/Spellings/Site.h"
#include "torch-layout/Spellings/Spellings.h"

namespace torch_layout {

bool pointwiseConvolutionAsMatmul(Workspace &work) {
  using namespace torch;
  const Profile &profile = work.target.profile;
  auto asMatmul = [&](Builder &builder, ir::Operation op) -> ir::Value {
    std::optional<Site> site = Site::read(work, op);
    if (!site || !site->layer.isPointwise() || site->layer.isDequantized ||
        !isPlainF32(work.lookup, op.result()) ||
        !profile.isLargeLayer(multiply(product(shapeOf(op.result())), site->layer.inputs())))
      return {};
    int64_t outputs = site->layer.outputs;
    Shape shape = shapeOf(op.result());
    ir::Value image = builder.merge(op.operand(0), 2, rankOf(op.result()) - 1);
    ir::Value left = builder.view(site->weight, {outputs, site->layer.inputs()});
    ir::Value result =
        builder.matmul(left, image, builder.reshaped(image, {shape.front(), outputs, shapeOf(image).back()}));
    return builder.view(site->bias ? builder.add(result, builder.view(site->bias, {outputs, 1})) : result,
                        shape);
  };
  return profile.rewritesLayers() && !profile.matmulGain && work.replaceEach(asMatmul);
}

} // namespace torch_layout
