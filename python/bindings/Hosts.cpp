#include "Hosts.h"

#include "torch-layout/Torch/Signature.h"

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

nb::list opSignatures() {
  nb::list signatures;
  for (const torch::Row &row : torch::opTable())
    if (std::optional<torch::Signature> signature = torch::signatureOf(row))
      signatures.append(nb::make_tuple(row.name, signature->operands, signature->results));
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
