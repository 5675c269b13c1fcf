#include "torch-layout/Torch/LoweredRank.h"

namespace torch_layout::torch {

namespace {

int rankOf(ir::Value value) { return static_cast<int>(shapeOf(value).size()); }

bool isNamed(ir::Operation op, std::initializer_list<std::string_view> names) {
  constexpr std::string_view kPrefix = "torch.aten.";
  return op.name().starts_with(kPrefix) && std::ranges::count(names, op.name().substr(kPrefix.size())) > 0;
}

} // namespace

std::vector<ir::Value> tensorsOf(ir::Operation op) {
  std::vector<ir::Value> values;
  for (ir::Value operand : op.operands()) {
    ir::Operation list = operand.definingOp();
    std::ranges::copy(list && isListConstruct(list) ? list.operands() : std::vector{operand},
                      std::back_inserter(values));
  }
  std::ranges::copy((onlyUnpack(op) ? onlyUnpack(op) : op).results(), std::back_inserter(values));
  std::erase_if(values, [](ir::Value value) { return !value.type().isValueTensor(); });
  return values;
}

bool masksMatrices(ir::Operation op) { return isNamed(op, {"tril", "triu"}); }

std::vector<ir::Value> leadingIndices(Lookup &lookup, ir::Operation op) {
  if (!isNamed(op, {"index.Tensor", "index.Tensor_hacked_twin"}))
    return {};
  std::vector<ir::Value> indices = lookup.listItems(op.operand(1)).value_or(std::vector<ir::Value>());
  // An index of bytes or booleans is a mask.
  auto holdsPositions = [&](ir::Value index) {
    return lookup.tensorType(index) != nullptr && lookup.tensorType(index)->elementBytes > 1;
  };
  return std::ranges::all_of(indices, holdsPositions) ? indices : std::vector<ir::Value>();
}

int addedRank(Lookup &lookup, ir::Operation op) {
  return static_cast<int>(
      lookup.target().gathersByCoordinates &&
      isNamed(op, {"gather", "index_select", "scatter.src", "slice_scatter", "select_scatter"}));
}

int leastLoweredRank(Lookup &lookup, ir::Operation op) {
  const Row *row = lookup.rowOf(op);
  if (row == nullptr)
    return 0;
  if (row->imageKernel && lookup.target().takesImagesChannelsLast)
    return 4;
  bool gathers =
      addedRank(lookup, op) > 0 || row->variant == Variant::Embedding || !leadingIndices(lookup, op).empty();
  bool batches = row->kind == Kind::Matmul && !lookup.target().broadcastsMatmulOperands;
  return batches || (gathers && lookup.target().gathersByCoordinates) ? 3 : 0;
}

int loweredRank(Lookup &lookup, ir::Operation op) {
  int rank = 0;
  for (ir::Value tensor : tensorsOf(op))
    rank = std::max(rank, rankOf(tensor));
  rank += addedRank(lookup, op);
  if (lookup.target().gathersByCoordinates)
    for (ir::Value index : leadingIndices(lookup, op))
      rank = std::max(rank, rankOf(index) + 1);
  return std::max(rank, leastLoweredRank(lookup, op));
}

} // namespace torch_layout::torch
