// Leaves no activation of a rank above the target's, in the IR or in what the lowering makes of it.
//
// It runs once the plan has settled, since permutes of a high rank often cancel. Arithmetic on constants is
// limited too where it can be, but may stay: a back end folds it.
#include "torch-layout/Layout/LowRank.h"
#include "torch-layout/Rewrites/Workspace.h"
#include "torch-layout/Torch/LoweredRank.h"
#include "torch-layout/Torch/Movement.h"

namespace torch_layout {

namespace {

int neededRank(torch::Lookup &lookup, ir::Operation op) {
  int rank = torch::loweredRank(lookup, op);
  // These are decomposed into views of a higher rank.
  if (std::optional<torch::Shuffle> shuffle = torch::readShuffle(lookup, op); shuffle && !lookup.isLegal(op))
    return std::max(rank, static_cast<int>(shuffle->split.size()));
  if (lookup.rowOf(op, torch::Kind::Repeat) != nullptr && !lookup.isLegal(op))
    return std::max(rank, static_cast<int>(torch::readOp(lookup, op).rule.loops.size()));
  return rank;
}

/// Reshapes, lists and queries are not judged: they go with the ops at their ends.
bool exceeds(Workspace &work, ir::Operation op, int maxRank) {
  torch::Lookup &lookup = work.lookup;
  if (neededRank(lookup, op) <= maxRank || torch::isListConstruct(op) || torch::readReshape(lookup, op) ||
      lookup.rowOf(op, torch::Kind::Query) != nullptr)
    return false;
  return torch::isReturn(op) || !std::ranges::all_of(torch::tensorsOf(op), [&](ir::Value tensor) {
           return work.constants().contains(tensor);
         });
}

/// A printed location quotes the name of a layer, if it has one, and then files, each with a line.
std::string placeOf(ir::Operation op) {
  std::string text = op.location().str();
  size_t open = text.find('"');
  size_t close = open == std::string::npos ? open : text.find('"', open + 1);
  if (close == std::string::npos)
    return "";
  std::string name = text.substr(open + 1, close - open - 1);
  if (text[close + 1] != ':')
    return " in layer " + name;
  return " at " + name + text.substr(close + 1, text.find_first_not_of("0123456789", close + 2) - close - 1);
}

/// What is the first to have too high a rank; or empty.
std::string findExcess(Workspace &work, int maxRank) {
  std::string function = "@" + std::string(work.function.attribute("sym_name").asString());
  for (ir::Block body : work.function.blocks(/*entryOnly=*/true)) {
    std::vector<ir::Value> arguments = body.arguments();
    for (size_t index = 0; index < arguments.size(); ++index)
      if (int64_t rank = std::ssize(torch::shapeOf(arguments[index])); rank > maxRank)
        return "argument " + std::to_string(index) + " of " + function + " has rank " + std::to_string(rank);
  }
  for (ir::Operation op : work.function.descendants()) {
    if (!exceeds(work, op, maxRank))
      continue;
    std::string rank = std::to_string(neededRank(work.lookup, op));
    if (torch::isReturn(op))
      return function.insert(0, "a result of ").append(" has rank ").append(rank);
    bool known = std::ranges::all_of(torch::tensorsOf(op), isStatic, torch::shapeOf);
    return std::string(torch::displayName(op)) + placeOf(op) + " needs rank " + rank +
           (known ? "" : ", since its sizes are dynamic");
  }
  return "";
}

bool sweep(Workspace &work, int maxRank) {
  torch::Lookup &lookup = work.lookup;
  std::vector<ir::Operation> retired;
  torch::Builder builder(lookup, {work.function});
  for (ir::Operation op : work.ops()) {
    if (neededRank(lookup, op) <= maxRank)
      continue;
    builder.moveBefore(op);
    for (auto [result, replacement] : rebuildInLowRank(lookup, builder, op, maxRank)) {
      result.replaceAllUsesWith(replacement);
      retired.push_back(result.definingOp());
      if (!replacement.isUsed() && replacement.definingOp())
        retired.push_back(replacement.definingOp());
      if (lookup.fused.contains(op.key()))
        keepIntegerKernel(lookup, builder, torch::producerBeforeReshapes(lookup, replacement), retired);
    }
  }
  lookup.eraseDead(retired);
  return !retired.empty();
}

} // namespace

bool exceedsMaxRank(Workspace &work) {
  return work.target.maxRank && !findExcess(work, *work.target.maxRank).empty();
}

void checkMaxRank(Workspace &work) {
  if (!work.target.maxRank)
    return;
  if (std::string excess = findExcess(work, *work.target.maxRank); !excess.empty())
    throw std::invalid_argument("max_rank is " + std::to_string(*work.target.maxRank) + ", but " + excess);
}

bool limitRank(Workspace &work) {
  if (!work.target.maxRank || !sweep(work, *work.target.maxRank))
    return false;
  // The views that an integer kernel has moved onto its integers.
  if (!work.lookup.fused.empty())
    sweep(work, *work.target.maxRank);
  return true;
}

} // namespace torch_layout
