// Turns a convolution into a cat of several with fewer groups. The planner lays out the parts together. When:
// On TOSA, it has 32 groups or more and is not depthwise, or has any and is transposed or 3-D.
#include "torch-layout/Legalize/Legalize.h"
#include "torch-layout/Torch/Convolution.h"

namespace torch_layout {

namespace {

/// Bounds the ops that one convolution can become.
constexpr int64_t kMaxParts = 4096;

int64_t groupsTaken(const Target &target, const torch::Convolution &convolution) {
  if (convolution.transposed || convolution.spatialRank() > 2)
    return target.lowering.groupsEveryConvolution ? target.lowering.maxGroups : 1;
  return convolution.inputsPerGroup() == 1 ? convolution.groups : target.lowering.maxGroups;
}

ir::Value split(torch::Lookup &lookup, torch::Builder &builder, ir::Operation op) {
  std::optional<torch::Convolution> whole = torch::Convolution::read(lookup, op);
  if (!whole)
    return {};
  int64_t count = 1 + ((whole->groups - 1) / groupsTaken(lookup.target(), *whole));
  if (count == 1 || count > kMaxParts)
    return {};
  std::vector<ir::Value> results;
  for (int64_t index = 0; index < count; ++index) {
    int64_t begin = whole->groups * index / count;
    int64_t end = whole->groups * (index + 1) / count;
    auto share = [&](ir::Value tensor, int dim) {
      int64_t perGroup = torch::shapeOf(tensor)[dim] / whole->groups;
      return builder.slice(tensor, dim, begin * perGroup, end * perGroup);
    };
    torch::Convolution part = *whole;
    part.groups = end - begin;
    part.input = share(whole->input, 1);
    part.weight = share(whole->weight, 0);
    if (whole->bias)
      part.bias = share(whole->bias, 0);
    results.push_back(part.build(builder));
  }
  return builder.cat(results, 1);
}

} // namespace

bool splitGroups(Workspace &work) {
  return (work.target.lowering.maxGroups < INT64_MAX || !work.target.lowering.groupsEveryConvolution) &&
         work.replaceEach(std::bind_front(split, std::ref(work.lookup)));
}

} // namespace torch_layout
