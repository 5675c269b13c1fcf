#include "torch-layout/Legalize/Legalize.h"

#include "torch-layout/Layout/Census.h"
#include "torch-layout/MLIR/Pass.h"
#include "torch-layout/Torch/LoweredRank.h"

namespace torch_layout {

namespace {

void checkMaxRank(Workspace &work, int maxRank) {
  std::string limit = "max_rank is " + std::to_string(maxRank) + ", but ";
  std::string hasRank = " of @" + torch::nameOf(work.function) + " has rank ";
  std::vector<ir::Value> arguments =
      work.blocks.empty() ? std::vector<ir::Value>() : work.blocks[0].arguments();
  if (auto high =
          std::ranges::find_if(arguments, [&](ir::Value tensor) { return torch::rankOf(tensor) > maxRank; });
      high != arguments.end())
    throw std::invalid_argument(limit + "argument " + std::to_string(high - arguments.begin()) + hasRank +
                                std::to_string(torch::rankOf(*high)));
  ir::Operation op = torch::firstAboveRank(work.lookup, work.constants(), work.function);
  if (!op)
    return;
  std::string rank = std::to_string(torch::neededRank(work.lookup, op));
  if (torch::isReturn(op))
    throw std::invalid_argument(limit + "a result" + hasRank + rank);
  bool known = std::ranges::all_of(torch::tensorsOf(op), isStatic, torch::shapeOf);
  throw ir::Refusal(limit + std::string(torch::displayName(op)), op,
                    " needs rank " + rank + (known ? "" : ", since its sizes are dynamic"));
}

void checkTransposeDtypes(Workspace &work, const std::vector<std::string> &dtypes) {
  for (ir::Block block : work.blocks) {
    Report left;
    explainBlock(work, block, left);
    std::vector<Move> moves = activationMoves(work.lookup, work.constants(), block);
    for (size_t index = 0; index < moves.size(); ++index)
      if (const Report::Permute &permute = left.permutes[index];
          permute.bytes > 0 && std::ranges::count(dtypes, permute.dtype) == 0)
        throw ir::Refusal("the target cannot transpose " + permute.dtype +
                              ", but a permute has to stay between " + permute.before.op + " and " +
                              permute.after.op,
                          moves[index].op, "");
  }
}

} // namespace

void checkChipLimits(Workspace &work) {
  const Chip &chip = work.target.chip;
  if (chip.maxRank)
    checkMaxRank(work, *chip.maxRank);
  if (chip.transposeDtypes)
    checkTransposeDtypes(work, *chip.transposeDtypes);
}

} // namespace torch_layout
