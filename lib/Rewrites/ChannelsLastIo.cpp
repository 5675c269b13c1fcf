// Makes the rank-4 arguments and results of a public function NHWC, once, if the user asks.
#include "torch-layout/Rewrites/Workspace.h"

namespace torch_layout {

namespace {

/// Marks a function whose signature has been changed, so that a second run leaves it.
constexpr std::string_view kMarker = "torch_layout.channels_last_io";

bool isImage(ir::Value value) {
  ir::Type type = value.type();
  std::optional<Shape> shape = type.tensorShape();
  return shape && shape->size() == 4 &&
         ir::Type::valueTensor(type.context(), *shape, type.tensorDtype()) == type;
}

bool shouldChange(ir::Operation function) {
  std::string_view visibility = function.attribute("sym_visibility").asString();
  return torch::isFunction(function) && (visibility.empty() || visibility == "public") &&
         !function.attribute(kMarker) && !function.blocks().empty();
}

std::vector<ir::Type> typesOf(const std::vector<ir::Value> &values) {
  std::vector<ir::Type> types;
  types.reserve(values.size());
  for (ir::Value value : values)
    types.push_back(value.type());
  return types;
}

} // namespace

void checkSignaturesMayChange(ir::Operation scope) {
  std::vector<ir::Operation> ops = scope.descendants();
  std::unordered_set<std::string_view> changing;
  for (ir::Operation op : ops)
    if (torch::isFunction(op) && shouldChange(op))
      changing.insert(op.attribute("sym_name").asString());
  for (ir::Operation op : ops) {
    std::string_view callee = torch::calleeOf(op);
    if (changing.contains(callee) &&
        (torch::takesAddress(op) || std::ranges::any_of(op.operands(), isImage) ||
         std::ranges::any_of(op.results(), isImage)))
      throw std::invalid_argument("channels_last_io would change the signature of @" + std::string(callee) +
                                  ", which is called at " + op.location().str() + "; make it private");
  }
}

bool makeSignatureChannelsLast(Workspace &work) {
  ir::Operation function = work.function;
  if (!work.lookup.options().channelsLastIo || !shouldChange(function))
    return false;
  const Order toLast = channelsLast(4);
  ir::Block body = function.blocks().front();
  torch::Builder builder(work.lookup, {body.front()});
  for (ir::Value argument : body.arguments()) {
    if (!isImage(argument))
      continue;
    std::vector<ir::Use> uses = argument.uses();
    argument.setType(builder.reshaped(argument, toLast.apply(torch::shapeOf(argument))));
    ir::Value original = uses.empty() ? argument : builder.permute(argument, toLast.inverse());
    for (ir::Use use : uses)
      use.set(original);
  }
  std::vector<ir::Value> results;
  for (ir::Block block : function.blocks()) {
    ir::Operation end = block.terminator();
    if (!torch::isReturn(end))
      continue;
    builder.moveBefore(end);
    for (int index = 0; index < end.operandCount(); ++index)
      if (isImage(end.operand(index)))
        end.setOperand(index, builder.permute(end.operand(index), toLast));
    results = end.operands();
  }
  ir::Type signature = ir::Type::function(function.context(), typesOf(body.arguments()), typesOf(results));
  function.setAttribute("function_type", ir::Attribute::type(signature));
  function.setAttribute(kMarker, ir::Attribute::unit(function.context()));
  return true;
}

} // namespace torch_layout
