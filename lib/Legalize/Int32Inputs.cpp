// Makes the int64 arguments of a public function, such as token ids, int32, and casts each back inside. When:
// The user asks for `int32_inputs`. A lowering that indexes in 32 bits then needs neither cast.
#include "torch-layout/Legalize/Legalize.h"
#include "torch-layout/Torch/Casts.h"
#include "torch-layout/Torch/State.h"

namespace torch_layout {

namespace {

bool isInt64(ir::Value value) {
  return value.type().isDense() &&
         value.type().tensorDtype() == ir::Type::parse(value.type().context(), "si64");
}

bool narrows(ir::Operation function) {
  return torch::isPublic(function) && !torch::returnsOf(function).empty() &&
         std::ranges::any_of(torch::withoutState(function, function.blocks().front().arguments()), isInt64);
}

} // namespace

void checkInputsMayNarrow(ir::Operation scope) {
  std::unordered_set<std::string_view> changing;
  for (ir::Operation function : torch::functionsIn(scope))
    if (narrows(function))
      changing.insert(function.attribute("sym_name").asString());
  for (ir::Operation op : scope.descendants())
    if (std::string_view callee = torch::calleeOf(op); changing.contains(callee))
      throw std::invalid_argument("int32_inputs would change the signature of @" + std::string(callee) +
                                  ", which is called at " + op.location().str() + "; make it private");
}

bool makeInputsInt32(Workspace &work) {
  if (!work.lookup.options().int32Inputs || !narrows(work.function))
    return false;
  torch::Builder builder(work.lookup, {work.blocks[0].front()});
  for (ir::Value argument : torch::withoutState(work.function, work.blocks[0].arguments())) {
    if (!isInt64(argument))
      continue;
    ir::Type wide = argument.type().tensorDtype();
    ir::Type narrow = builder.tensorType(torch::shapeOf(argument), builder.namedType("si32"));
    argument.retype(narrow, [&] { return torch::castTo(builder, argument, wide); });
  }
  torch::updateType(work.function);
  return true;
}

} // namespace torch_layout
