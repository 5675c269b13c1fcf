// Lets a pass that fails half-way, as when memory runs out, leave the IR as it found it.
#pragma once

#include "torch-layout/MLIR/IR.h"

#include <exception>

namespace torch_layout::ir {

/// Keeps a copy of ops that use no value from outside themselves. Weights are shared, not copied.
/// If an exception destroys the checkpoint, they get their regions and attributes back.
class Checkpoint {
public:
  explicit Checkpoint(const std::vector<Operation> &ops);
  ~Checkpoint();
  Checkpoint(const Checkpoint &) = delete;
  Checkpoint(Checkpoint &&) = delete;
  Checkpoint &operator=(const Checkpoint &) = delete;
  Checkpoint &operator=(Checkpoint &&) = delete;

private:
  std::vector<std::pair<Operation, Operation>> copies;
  int exceptions = std::uncaught_exceptions();
};

} // namespace torch_layout::ir
