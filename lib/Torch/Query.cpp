#include "torch-layout/Torch/Query.h"

namespace torch_layout::torch {

std::optional<Query> readQuery(Lookup &lookup, ir::Operation op) {
  if (const Row *row = lookup.rowOf(op, Kind::Pointwise))
    if (int model = row->indexOf(Arg::DtypeSource);
        model >= 0 && lookup.tensorType(op.operand(model)) != nullptr)
      return Query{Query::Asks::Dtype, {}, model};
  const Row *row = lookup.rowOf(op, Kind::Query);
  const TensorType *type = row != nullptr ? lookup.tensorType(op.operand(0)) : nullptr;
  if (type == nullptr)
    return std::nullopt;
  switch (row->variant) {
  case Variant::OneSize:
    if (std::optional<int> dim = axisOperand(op, 1, type->rank()))
      return Query{Query::Asks::Size, {*dim}};
    return std::nullopt;
  case Variant::ElementCount:
    return Query{Query::Asks::Size, range(0, type->rank())};
  case Variant::BindsSymbols:
    return Query{Query::Asks::Symbols, {}};
  case Variant::AssertsSizes:
    return isNone(op.operand(1)) && isNone(op.operand(2)) ? std::optional(Query{}) : std::nullopt;
  default:
    return Query{};
  }
}

bool isQuery(Lookup &lookup, ir::Use use) {
  std::optional<Query> query = readQuery(lookup, use.owner);
  return query && query->operand == use.operand;
}

} // namespace torch_layout::torch
