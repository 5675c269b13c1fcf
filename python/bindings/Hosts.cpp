#include "Bindings.h"

#include "torch-layout/Torch/OpTable.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <map>

namespace nb = nanobind;

namespace torch_layout {

namespace {

/// The keys are Python packages. An entry is never changed or removed, since passes point to it.
std::map<std::string, ir::Host> &boundHosts() {
  static std::map<std::string, ir::Host> hosts;
  return hosts;
}

nb::object callHosts(const char *function, nb::handle argument) {
  return nb::module_::import_("torch_mlir_layout.hosts").attr(function)(argument);
}

const ir::Host &hostNamed(const std::string &package) {
  if (!boundHosts().contains(package))
    callHosts("bind", nb::cast(package));
  return boundHosts().at(package);
}

void bindHost(const std::string &package, const std::string &library, bool isTested,
              const std::vector<std::string> &changedOps) {
  ir::Host host = ir::Host::find(library);
  if (!host.missingFunctions().empty())
    throw nb::import_error((library + " lacks " + host.missingFunctions().front()).c_str());
  host.isTested = isTested;
  host.changedOps.insert(changedOps.begin(), changedOps.end());
  boundHosts().try_emplace(package, std::move(host));
}

/// The type of such an operand or result, as text. An empty one stands for any type.
std::string_view typeOf(torch::Arg arg) {
  using enum torch::Arg;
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

/// For each op whose row reads operands or results by their position: its name, the types of its leading
/// operands, and those of its results. A host that we have not tested is checked against them.
nb::list opSignatures() {
  using namespace torch;
  nb::list signatures;
  for (const Row &row : opTable()) {
    bool isLeftOut = row.kind >= Kind::Barrier && row.variant == Variant::Plain;
    // Its reader goes by an attribute, which it checks.
    if (isLeftOut || row.variant == Variant::BindsSymbols)
      continue;
    auto operands =
        row.operands.empty() && row.kind != Kind::Pointwise ? std::vector{Arg::Tensor} : row.operands;
    auto results = row.variant == Variant::AssertsSizes ? std::vector<Arg>() : row.results;
    auto resultType = [&](Arg arg) { return typeOf(row.kind == Kind::Query ? Arg::Other : arg); };
    signatures.append(nb::make_tuple(row.name, mapped(operands, typeOf), mapped(results, resultType)));
  }
  return signatures;
}

} // namespace

Borrowed::Borrowed(nb::handle object)
    : object(object), package(nb::cast<std::string>(callHosts("host_of", object).attr("package"))),
      scope(hostNamed(package)) {}

void *Borrowed::pointerTo(const std::string &type) const {
  nb::object capsule = nb::getattr(object, "_CAPIPtr", nb::none());
  std::string name = package + "." + type + "._CAPIPtr";
  if (PyCapsule_IsValid(capsule.ptr(), name.c_str()) == 0)
    throw nb::type_error(
        ("expected a " + package + "." + type + ", got " + nb::inst_name(object).c_str()).c_str());
  return PyCapsule_GetPointer(capsule.ptr(), name.c_str());
}

void defineHosts(nb::module_ &module) {
  module.def("missing_functions",
             [](const std::string &library) { return ir::Host::find(library).missingFunctions(); });
  module.def("bind_host", bindHost);
  module.def("op_signatures", opSignatures);
}

} // namespace torch_layout
