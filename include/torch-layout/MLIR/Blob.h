// Reads the blob of a `dense_resource` attribute where it lies.
#pragma once

#include "torch-layout/MLIR/IR.h"

namespace torch_layout::ir {

using BlobReader = std::function<void(const char *)>;

/// Calls `read` with the blob, unless it is missing or has another size. Returns whether it did.
bool readBlob(Attribute resource, size_t size, const BlobReader &read);

} // namespace torch_layout::ir
