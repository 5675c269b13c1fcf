#include "torch-layout/Torch/LoweredRank.h"

#include "torch-layout/Torch/Movement.h"
#include "torch-layout/Torch/Reading.h"

#include <climits>

namespace torch_layout::torch {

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

bool masksMatrices(ir::Operation op) { return isOneOf(op, {"torch.aten.tril", "torch.aten.triu"}); }

int wholeTrailingDims(const Indexing &indexing) {
  int count = 0;
  for (ir::Value index : indexing.indices)
    count = index ? 0 : count + 1;
  return count;
}

int addedRank(Lookup &lookup, ir::Operation op) {
  return static_cast<int>(
      lookup.target().lowering.gathersByCoordinates &&
      isOneOf(op, {"torch.aten.gather", "torch.aten.index_select", "torch.aten.scatter.src",
                   "torch.aten.slice_scatter", "torch.aten.select_scatter"}));
}

int leastLoweredRank(Lookup &lookup, ir::Operation op) {
  const Row *row = lookup.rowOf(op);
  if (row == nullptr)
    return 0;
  if (row->imageKernel && lookup.target().lowering.takesImagesChannelsLast)
    return 4;
  bool gathers = addedRank(lookup, op) > 0 || row->variant == Variant::Embedding || row->kind == Kind::Index;
  bool batches = row->kind == Kind::Matmul && !lookup.target().lowering.broadcastsMatmulOperands;
  return batches || (gathers && lookup.target().lowering.gathersByCoordinates) ? 3 : 0;
}

int neededRank(Lookup &lookup, ir::Operation op) {
  int rank = 0;
  for (ir::Value tensor : tensorsOf(op))
    rank = std::max(rank, rankOf(tensor));
  rank += addedRank(lookup, op);
  bool indexes = lookup.target().lowering.gathersByCoordinates && lookup.is(op, Kind::Index);
  if (std::optional<Indexing> indexing = indexes ? readIndexing(lookup, op) : std::nullopt)
    rank = std::max(rank, static_cast<int>(indexing->picked.size()) - wholeTrailingDims(*indexing) + 1);
  // These are decomposed into views of a higher rank.
  if (std::optional<Shuffle> shuffle = readShuffle(lookup, op); shuffle && !lookup.isLegal(op))
    rank = std::max(rank, static_cast<int>(shuffle->split.size()));
  if (lookup.is(op, Kind::Repeat) && !lookup.isLegal(op))
    rank = std::max(rank, static_cast<int>(readOp(lookup, op).rule.loops.size()));
  return std::max(rank, leastLoweredRank(lookup, op));
}

ir::Operation firstAboveRank(Lookup &lookup, const Constants &constants, ir::Operation function) {
  auto isConstant = [&](ir::Value tensor) { return constants.contains(tensor); };
  for (ir::Operation op : function.descendants())
    // Reshapes, lists and queries are not judged: they go with the ops at their ends.
    if (neededRank(lookup, op) > lookup.target().chip.maxRank.value_or(INT_MAX) && !isListConstruct(op) &&
        !readReshape(lookup, op) && !lookup.is(op, Kind::Query) &&
        (isReturn(op) || !std::ranges::all_of(tensorsOf(op), isConstant)))
      return op;
  return {};
}

} // namespace torch_layout::torch
