#include "torch-layout/Torch/Signature.h"

namespace torch_layout::torch {

namespace {

using enum Arg;

std::string_view typeOf(Arg arg) {
  if (isTensor(arg) || arg == DtypeSource)
    return "!torch.vtensor";
  if (isTensorList(arg) && arg != Indices)
    return "!torch.list<vtensor>";
  switch (arg) {
  case Dim:
  case Count:
  case Groups:
  case One:
    return "!torch.int";
  case DimList:
  case Sizes:
  case Pads:
  case Kernel:
  case Stride:
  case Padding:
  case Dilation:
  case OutputPadding:
    return "!torch.list<int>";
  case KeepDim:
  case Transposed:
  case Training:
  case Causal:
  case SharesHeads:
    return "!torch.bool";
  case DropoutRate:
  case Epsilon:
    return "!torch.float";
  case ConstantMode:
    return "!torch.str";
  default:
    return {};
  }
}

/// The readers of some variants know operands that the row does not name.
std::vector<Arg> operandsOf(const Row &row) {
  switch (row.variant) {
  case Variant::ByDims:
  case Variant::ToSizes:
    return {Tensor, Sizes};
  case Variant::SwapsTwo:
  case Variant::MovesOne:
  case Variant::JoinsDims:
    return {Tensor, Dim, Dim};
  case Variant::SplitsDim:
    return {Tensor, Dim, Other};
  case Variant::Range:
    return {Tensor, Dim, Count, Count};
  case Variant::OneSize:
    return {Tensor, Dim};
  case Variant::AssertsSizes:
    return {Tensor, Sizes, Sizes};
  default:
    if (row.kind == Kind::Shuffle)
      return {Tensor, Count};
    return row.operands.empty() && row.kind != Kind::Pointwise ? std::vector{Tensor} : row.operands;
  }
}

} // namespace

std::optional<Signature> signatureOf(const Row &row) {
  bool isLeftOut = row.kind >= Kind::Barrier && row.variant == Variant::Plain;
  // Its reader goes by an attribute, which it checks.
  if (isLeftOut || row.variant == Variant::BindsSymbols)
    return std::nullopt;
  Signature signature;
  for (Arg arg : operandsOf(row))
    signature.operands.push_back(typeOf(arg));
  for (Arg arg : row.variant == Variant::AssertsSizes ? std::vector<Arg>() : row.results)
    signature.results.push_back(typeOf(row.kind == Kind::Query ? Other : arg));
  return signature;
}

} // namespace torch_layout::torch
