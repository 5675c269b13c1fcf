// Makes the int64 arguments of a public function, such as token ids, int32, and casts each back inside. When:
// The user asks for `int32_inputs`. A lowering that indexes in 32 bits then needs neither cast.
#include "torch-layout/Legalize/Legalize.h"
#include "torch-layout/Torch/Casts.h"

namespace torch_layout {

namespace {

bool isInt64(ir::Value value) {
  ir::Type type = value.type();
  std::optional<Shape> shape = type.tensorShape();
  return shape &&
         ir::Type::valueTensor(type.context(), *shape, ir::Type::parse(type.context(), "si64")) == type;
}

/// A return of `function`, which gives the types of its results; null if the function is not to change.
ir::Operation returnIfChanging(ir::Operation function) {
  std::string_view visibility = function.attribute("sym_visibility").asString();
  std::vector<ir::Block> blocks = function.blocks();
  if (!torch::isFunction(function) || (!visibility.empty() && visibility != "public") || blocks.empty() ||
      std::ranges::none_of(blocks.front().arguments(), isInt64))
    return {};
  auto last = std::ranges::find_if(blocks, torch::isReturn, &ir::Block::terminator);
  return last == blocks.end() ? ir::Operation{} : last->terminator();
}

} // namespace

void checkInputsMayNarrow(ir::Operation scope) {
  std::unordered_set<std::string_view> changing;
  for (ir::Operation function : torch::functionsIn(scope))
    if (returnIfChanging(function))
      changing.insert(function.attribute("sym_name").asString());
  for (ir::Operation op : scope.descendants())
    if (std::string_view callee = torch::calleeOf(op); changing.contains(callee))
      throw std::invalid_argument("int32_inputs would change the signature of @" + std::string(callee) +
                                  ", which is called at " + op.location().str() + "; make it private");
}

bool makeInputsInt32(Workspace &work) {
  ir::Operation end = work.lookup.options().int32Inputs ? returnIfChanging(work.function) : ir::Operation{};
  if (!end)
    return false;
  ir::Context context = work.function.context();
  ir::Block body = work.function.blocks().front();
  torch::Builder builder(work.lookup, {body.front()});
  std::vector<ir::Type> inputs;
  for (ir::Value argument : body.arguments()) {
    if (isInt64(argument)) {
      std::vector<ir::Use> uses = argument.uses();
      ir::Type wide = argument.type().tensorDtype();
      argument.setType(builder.tensorType(torch::shapeOf(argument), ir::Type::parse(context, "si32")));
      ir::Value original = uses.empty() ? argument : torch::castTo(builder, argument, wide);
      for (ir::Use use : uses)
        use.set(original);
    }
    inputs.push_back(argument.type());
  }
  std::vector<ir::Type> results;
  for (ir::Value result : end.operands())
    results.push_back(result.type());
  work.function.setAttribute("function_type",
                             ir::Attribute::type(ir::Type::function(context, inputs, results)));
  return true;
}

} // namespace torch_layout
