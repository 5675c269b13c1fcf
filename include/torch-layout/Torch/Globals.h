// IREE keeps weights outside the functions, in `util.global`s that hold a value or name a parameter.
#pragma once

#include "torch-layout/MLIR/IR.h"

#include <unordered_map>

namespace torch_layout::torch {

/// The globals that a function can read.
class Globals {
public:
  explicit Globals(ir::Operation function) : module(function.parent()) {}

  /// Whether `op` gives, as a torch tensor, a weight that never changes.
  bool isWeight(ir::Operation op);
  /// Its elements, if a literal may hold them in its place; or null.
  ir::Attribute literalFor(ir::Operation op);

private:
  ir::Operation immutableGlobalReadBy(ir::Operation op);

  /// Null once its globals have been listed.
  ir::Operation module;
  std::unordered_map<std::string_view, ir::Operation> immutable;
  bool hasInitializer = false;
};

/// Erases the private globals of `scope` that hold a weight and that nothing names.
void eraseUnusedGlobals(ir::Operation scope);

} // namespace torch_layout::torch
