// What the files of the Python extension share.
#pragma once

#include "torch-layout/MLIR/IR.h"

#include <nanobind/nanobind.h>

namespace torch_layout {

/// The MLIR handle that a Python object of any host lends through its capsule. While this lives, calls go to
/// the object's host.
class Borrowed {
public:
  explicit Borrowed(nanobind::handle object);

  ir::Operation operation() const { return {{{pointerTo("ir.Operation")}}}; }
  MlirPassManager passManager() const { return {pointerTo("passmanager.PassManager")}; }

private:
  void *pointerTo(const std::string &type) const;

  nanobind::handle object;
  std::string package;
  ir::HostScope scope;
};

void defineHosts(nanobind::module_ &module);
/// The options of the passes, with the fields of their target, as one Python class.
void defineOptions(nanobind::module_ &module);

} // namespace torch_layout
