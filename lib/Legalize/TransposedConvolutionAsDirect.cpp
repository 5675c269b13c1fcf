// Turns a transposed convolution into a direct one, with the kernel reversed, on an input that has zeros
// between its pixels. It multiplies those zeros too, so other grouped ones are left to `split-groups`. When:
// A transposed convolution of one or two dims is depthwise, on linalg and TOSA, or dilated, on TOSA; or one
// of three dims is beyond `max_rank`.
#include "torch-layout/Legalize/Legalize.h"
#include "torch-layout/Torch/Convolution.h"
#include "torch-layout/Torch/Movement.h"

namespace torch_layout {

namespace {

bool isLacking(const Target &target, const torch::Convolution &convolution) {
  bool depthwise = convolution.groups > 1 && convolution.inputsPerGroup() == 1;
  bool dilated = product(convolution.dilation) > 1;
  // In 3-D the direct one would have to be split as well, and the lowerings dilate.
  if (convolution.spatialRank() > 2)
    return convolution.transposed && !target.chip.takesVolumes();
  return convolution.transposed && ((depthwise && !target.lowering.groupsEveryConvolution) ||
                                    (depthwise && convolution.outputsPerGroup() == 1 &&
                                     !target.lowering.transposesDepthwiseConvolutions) ||
                                    (dilated && !target.lowering.dilatesTransposedConvolutions));
}

/// Puts `stride` - 1 zeros after each entry of `dim`.
ir::Value spread(torch::Builder &builder, ir::Value tensor, int dim, int64_t stride) {
  if (stride == 1)
    return tensor;
  Shape shape = torch::shapeOf(tensor);
  shape[dim] *= stride;
  return builder.view(builder.pad(builder.unsqueeze(tensor, dim + 1), dim + 1, 0, stride - 1), shape);
}

/// Within each group, inputs and outputs trade places.
ir::Value directWeight(torch::Builder &builder, const torch::Convolution &transposed) {
  Shape shape = torch::shapeOf(transposed.weight);
  int64_t inputs = transposed.inputsPerGroup();
  int64_t outputs = transposed.outputsPerGroup();
  ir::Value weight = transposed.weight;
  if (inputs > 1 && outputs > 1) {
    int64_t taps = product({shape.begin() + 2, shape.end()});
    weight = builder.permute(builder.view(weight, {transposed.groups, inputs, outputs, taps}), {0, 2, 1, 3});
  }
  shape[0] = transposed.groups * outputs;
  shape[1] = inputs;
  return builder.flip(builder.view(weight, shape), range(2, static_cast<int>(shape.size())));
}

ir::Value asDirect(torch::Lookup &lookup, torch::Builder &builder, ir::Operation op) {
  std::optional<torch::Convolution> transposed = torch::Convolution::read(lookup, op);
  if (!transposed || !isLacking(lookup.target(), *transposed) ||
      lookup.tensorType(transposed->input)->quantized ||
      torch::isNonFiniteLiteral(lookup, transposed->weight))
    return {};
  Shape input = torch::shapeOf(transposed->input);
  int rank = transposed->spatialRank();
  Shape before(rank);
  Shape after(rank);
  for (int dim = 0; dim < rank; ++dim) {
    before[dim] = transposed->reach(dim) - transposed->padding[dim];
    after[dim] = before[dim] + transposed->outputPadding[dim] - (transposed->stride[dim] - 1);
    // Padding may crop, but must leave something to slice.
    if (std::min<int64_t>(before[dim], 0) + std::min<int64_t>(after[dim], 0) +
            (input[2 + dim] * transposed->stride[dim]) <=
        0)
      return {};
  }

  torch::Convolution direct = *transposed;
  direct.transposed = false;
  direct.weight = directWeight(builder, *transposed);
  for (int dim = 0; dim < rank; ++dim) {
    int64_t size = input[2 + dim] * transposed->stride[dim];
    ir::Value image = spread(builder, direct.input, 2 + dim, transposed->stride[dim]);
    int64_t shared = std::max<int64_t>(std::min(before[dim], after[dim]), 0);
    image = builder.slice(image, 2 + dim, std::max<int64_t>(-before[dim], 0),
                          size + std::min<int64_t>(after[dim], 0));
    direct.input = builder.pad(image, 2 + dim, std::max<int64_t>(before[dim] - shared, 0),
                               std::max<int64_t>(after[dim] - shared, 0));
    direct.stride[dim] = 1;
    direct.padding[dim] = shared;
    direct.outputPadding[dim] = 0;
  }
  return direct.build(builder);
}

} // namespace

bool transposedConvolutionAsDirect(Workspace &work) {
  return work.replaceEach(std::bind_front(asDirect, std::ref(work.lookup)));
}

} // namespace torch_layout
