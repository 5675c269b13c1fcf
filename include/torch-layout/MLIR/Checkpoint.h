// Lets a pass that fails half-way, as when memory runs out, leave the IR as it found it.
#pragma once

#include "torch-layout/MLIR/IR.h"

namespace torch_layout::ir {

/// Keeps a copy of an op that uses no value from outside itself. Weights are shared, not copied.
/// If an exception destroys the checkpoint, the op gets its regions and attributes back.
class Checkpoint {
public:
  explicit Checkpoint(Operation op);
  ~Checkpoint();
  Checkpoint(const Checkpoint &) = delete;
  Checkpoint(Checkpoint &&) = delete;
  Checkpoint &operator=(const Checkpoint &) = delete;
  Checkpoint &operator=(Checkpoint &&) = delete;

private:
  Operation op;
  Operation copy;
  int exceptions;
};

} // namespace torch_layout::ir
