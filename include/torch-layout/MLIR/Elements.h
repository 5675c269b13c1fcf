// The bytes of constant tensors, held as `dense` or as `dense_resource`.
#pragma once

#include "torch-layout/MLIR/IR.h"

#include <span>

namespace torch_layout::ir {

using BlobReader = std::function<void(const char *)>;

/// Calls `read` with the blob of a `dense_resource` attribute where it lies, unless it is missing or has
/// another size. Returns whether it did.
bool readBlob(Attribute resource, size_t size, const BlobReader &read);

class Elements {
public:
  /// Nothing for a sparse attribute, a dtype of part of a byte, or a blob that is missing or short.
  static std::optional<Elements> read(Attribute attribute);

  bool isSplat() const;
  int64_t elementBytes() const { return bytesPerElement; }

  /// All of them, with a splat expanded and a byte for each boolean.
  std::vector<char> bytes() const;
  /// A `dense` attribute, of any dtype but booleans.
  static Attribute dense(const std::vector<int64_t> &shape, Type dtype, std::span<const std::byte> bytes);

  /// A `dense_resource` attribute, whose bytes `fill` writes.
  static Attribute resource(const std::vector<int64_t> &shape, Type dtype, const std::string &name,
                            const std::function<void(char *)> &fill);

  /// Fills the second buffer from the first. Both have the size of the whole tensor.
  using Rearrange = std::function<void(const char *, char *)>;
  /// An attribute of the same kind and size. A new resource is called `name`.
  Attribute rearranged(const std::vector<int64_t> &shape, const Rearrange &rearrange,
                       const std::string &name) const;

private:
  Elements(Attribute attribute, int64_t bytesPerElement)
      : attribute(attribute), bytesPerElement(bytesPerElement) {}

  Attribute attribute;
  int64_t bytesPerElement;
};

} // namespace torch_layout::ir
