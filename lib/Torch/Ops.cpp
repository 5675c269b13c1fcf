#include "torch-layout/Torch/Ops.h"

namespace torch_layout::torch {

std::vector<ir::Operation> opsIn(const std::vector<ir::Block> &blocks) {
  std::vector<ir::Operation> ops;
  for (ir::Block block : blocks)
    for (ir::Operation op = block.front(); op; op = op.next())
      ops.push_back(op);
  return ops;
}

bool isFunction(ir::Operation op) { return op.name() == "func.func"; }
bool isReturn(ir::Operation op) { return op.name() == "func.return"; }
bool isLiteral(ir::Operation op) { return op.name() == "torch.vtensor.literal"; }
bool isListConstruct(ir::Operation op) { return op.name() == "torch.prim.ListConstruct"; }
bool isIntProduct(ir::Operation op) { return op.name() == "torch.aten.mul.int"; }
bool isIntQuotient(ir::Operation op) { return op.name() == "torch.aten.floordiv.int"; }
bool isNone(ir::Value value) { return static_cast<bool>(definedBy(value, "torch.constant.none")); }

bool isZero(ir::Value value) {
  ir::Operation op = definedBy(value, "torch.constant.float");
  return op && op.attribute("value") == ir::Attribute::real(op.context(), 0);
}

bool fillsWithZeros(ir::Operation pad) {
  ir::Value fill = pad.operand(pad.operandCount() - 1);
  return isNone(fill) || isZero(fill) || constantInt(fill) == 0;
}

std::string_view displayName(ir::Operation op) {
  return op.name() == "torch.operator" ? op.attribute("name").asString() : op.name();
}

std::vector<ir::Block> plannedBlocks(ir::Operation scope) {
  std::vector<ir::Block> blocks;
  for (ir::Operation function : functionsIn(scope))
    std::ranges::copy(function.blocks(/*entryOnly=*/true), std::back_inserter(blocks));
  for (size_t next = 0; next != blocks.size();)
    for (ir::Operation op = blocks[next++].front(); op; op = op.next())
      if (op.hasRegions() && isOneOf(op, {"torch.prim.If", "torch.prim.Loop"}))
        std::ranges::copy(op.blocks(/*entryOnly=*/true), std::back_inserter(blocks));
  return blocks;
}

std::optional<int64_t> constantInt(ir::Value value) {
  if (ir::Operation op = definedBy(value, "torch.constant.int"))
    return op.attribute("value").asInteger();
  if (ir::Operation op = definedBy(value, "torch.constant.bool"))
    return op.attribute("value").asInteger() != 0 ? 1 : 0;
  return std::nullopt;
}

std::optional<int> axisOperand(ir::Operation op, int operand, int rank) {
  std::optional<int64_t> axis = constantInt(op.operand(operand));
  return axis ? wrapAxis(*axis, rank) : std::nullopt;
}

std::optional<double> constantNumber(ir::Value value) {
  if (ir::Operation op = definedBy(value, "torch.constant.float"))
    return op.attribute("value").asReal();
  std::optional<int64_t> integer = constantInt(value);
  return integer ? std::optional(static_cast<double>(*integer)) : std::nullopt;
}

std::string_view constantString(ir::Value value) {
  ir::Operation op = definedBy(value, "torch.constant.str");
  return op ? op.attribute("value").asString() : std::string_view();
}

ir::Operation onlyUnpack(ir::Operation op) {
  ir::Operation user = op.resultCount() == 1 ? op.result().onlyUser() : ir::Operation{};
  return isOneOf(user, {"torch.prim.ListUnpack"}) && user.block() == op.block() ? user : ir::Operation{};
}

std::vector<ir::Operation> functionsIn(ir::Operation scope) {
  std::vector<ir::Operation> functions;
  std::vector<ir::Operation> holders{scope};
  for (size_t next = 0; next != holders.size();) {
    ir::Operation holder = holders[next++];
    if (isFunction(holder))
      functions.push_back(holder);
    else
      std::ranges::copy(opsIn(holder.blocks()), std::back_inserter(holders));
  }
  return functions;
}

bool isPublic(ir::Operation function) {
  std::string_view visibility = function.attribute("sym_visibility").asString();
  return (visibility.empty() || visibility == "public") && !function.blocks().empty();
}

std::vector<ir::Operation> returnsOf(ir::Operation function) {
  std::vector<ir::Operation> ends = mapped(function.blocks(), &ir::Block::terminator);
  std::erase_if(ends, std::not_fn(isReturn));
  return ends;
}

std::vector<ir::Value> resultsOf(ir::Operation function) {
  std::vector<ir::Operation> returns = returnsOf(function);
  return returns.empty() ? std::vector<ir::Value>() : returns.front().operands();
}

void updateType(ir::Operation function) {
  auto inputs = mapped(function.blocks().front().arguments(), &ir::Value::type);
  ir::Type type =
      ir::Type::function(function.context(), inputs, mapped(resultsOf(function), &ir::Value::type));
  function.setAttribute("function_type", ir::Attribute::type(type));
}

bool takesAddress(ir::Operation op) { return op.name() == "func.constant"; }
std::string_view calleeOf(ir::Operation op) {
  return op.attribute(takesAddress(op) ? "value" : "callee").asString();
}

} // namespace torch_layout::torch
