// Rewrites a 3-D convolution as a sum of 2-D ones, one for each tap along its depth, with its planes as their
// batch. When: The chip has a `max_rank` below 5, and the sizes are static.
#include "torch-layout/Legalize/Legalize.h"
#include "torch-layout/Torch/Convolution.h"

namespace torch_layout {

namespace {

ir::Value byPlanes(torch::Lookup &lookup, torch::Builder &builder, ir::Operation op) {
  std::optional<torch::Convolution> whole = torch::Convolution::read(lookup, op);
  if (!whole || whole->spatialRank() != 3 || whole->transposed || lookup.tensorType(whole->input)->quantized)
    return {};
  Shape from = channelsLast(5).apply(torch::shapeOf(whole->input));
  Shape to = channelsLast(5).apply(whole->resultShape());
  Shape kernel = torch::shapeOf(whole->weight);
  ir::Value planes = builder.permute(whole->input, channelsLast(5));
  planes = builder.view(planes, {from[0], from[1], from[2] * from[3], from[4]});
  planes = builder.pad(planes, 1, whole->padding[0], whole->padding[0]);

  torch::Convolution part = *whole;
  for (Shape *window : {&part.stride, &part.padding, &part.dilation, &part.outputPadding})
    window->erase(window->begin());
  ir::Value sum;
  for (int64_t tap = 0; tap < kernel[2]; ++tap) {
    int64_t first = tap * whole->dilation[0];
    ir::Value batch =
        builder.slice(planes, 1, first, first + ((to[1] - 1) * whole->stride[0]) + 1, whole->stride[0]);
    batch = builder.view(batch, {to[0] * to[1], from[2], from[3], from[4]});
    part.input = builder.permute(batch, channelsLast(4).inverse());
    ir::Value filters = builder.view(whole->weight, {kernel[0], kernel[1], kernel[2], kernel[3] * kernel[4]});
    part.weight =
        builder.view(builder.slice(filters, 2, tap, tap + 1), {kernel[0], kernel[1], kernel[3], kernel[4]});
    part.bias = tap == 0 ? whole->bias : ir::Value{};
    ir::Value term = builder.permute(part.build(builder), channelsLast(4));
    sum = sum ? builder.add(sum, term) : term;
  }
  return builder.permute(builder.view(sum, to), channelsLast(5).inverse());
}

} // namespace

bool convolutionByPlanes(Workspace &work) {
  return !work.target.chip.takesVolumes() &&
         work.replaceEach(std::bind_front(byPlanes, std::ref(work.lookup)));
}

} // namespace torch_layout
