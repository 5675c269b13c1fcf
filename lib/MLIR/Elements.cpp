#include "torch-layout/MLIR/Elements.h"

#include <algorithm>
#include <bit>
#include <memory>
#include <new>
#include <numeric>
#include <stdexcept>

namespace torch_layout::ir {

namespace {

constexpr std::align_val_t kBlobAlignment{64};

Type elementTypeOf(Attribute attribute) {
  return {mlirShapedTypeGetElementType(mlirAttributeGetType(attribute.raw))};
}

struct FreeBlob {
  void operator()(void *blob) const { operator delete(blob, kBlobAlignment); }
};

void freeBlob(void *blob, const void * /*data*/, size_t /*size*/, size_t /*alignment*/) noexcept {
  FreeBlob()(blob);
}

} // namespace

std::optional<Elements> Elements::read(Attribute attribute) {
  bool isResource = attribute && mlirAttributeIsADenseResourceElements(attribute.raw);
  if (!isResource && !(attribute && mlirAttributeIsADenseElements(attribute.raw)))
    return std::nullopt;
  MlirType type = mlirAttributeGetType(attribute.raw);
  if (!mlirTypeIsARankedTensor(type) || mlirRankedTensorTypeGetEncoding(type).ptr != nullptr)
    return std::nullopt;
  auto bits = static_cast<unsigned>(elementTypeOf(attribute).bitWidth());
  if (bits != 1 && (bits < 8 || !std::has_single_bit(bits)))
    return std::nullopt;
  int64_t width = (bits + 7) / 8;
  if (isResource &&
      !readBlob(attribute, mlirElementsAttrGetNumElements(attribute.raw) * width, [](const char *) {}))
    return std::nullopt;
  return Elements(attribute, width);
}

bool Elements::isSplat() const {
  return mlirAttributeIsADenseElements(attribute.raw) && mlirDenseElementsAttrIsSplat(attribute.raw);
}

std::vector<char> Elements::bytes() const {
  std::vector<char> result(mlirElementsAttrGetNumElements(attribute.raw) * bytesPerElement);
  if (!mlirAttributeIsADenseElements(attribute.raw)) {
    readBlob(attribute, result.size(),
             [&](const char *source) { std::copy_n(source, result.size(), result.begin()); });
    return result;
  }
  bool isBoolean = elementTypeOf(attribute).bitWidth() == 1;
  const auto *raw = static_cast<const char *>(mlirDenseElementsAttrGetRawData(attribute.raw));
  int64_t stored = isSplat() ? bytesPerElement : std::ssize(result);
  for (int64_t index = 0; index < std::ssize(result); ++index)
    result[index] = isBoolean ? static_cast<char>(mlirDenseElementsAttrGetBoolValue(attribute.raw, index))
                              : raw[index % stored];
  return result;
}

Attribute Elements::dense(const std::vector<int64_t> &shape, Type dtype, std::span<const std::byte> bytes) {
  MlirType type = Type::builtinTensor(shape, dtype).raw;
  return {mlirDenseElementsAttrRawBufferGet(type, bytes.size(), bytes.data())};
}

Attribute Elements::resource(const std::vector<int64_t> &shape, Type dtype, const std::string &name,
                             const std::function<void(char *)> &fill) {
  MlirType type = Type::builtinTensor(shape, dtype).raw;
  size_t width = (dtype.bitWidth() + 7) / 8;
  size_t size = width * std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
  std::unique_ptr<void, FreeBlob> blob(operator new(size, kBlobAlignment));
  fill(static_cast<char *>(blob.get()));
  void *data = blob.release();
  // Declare only the element's own alignment, as the importer does.
  return {mlirUnmanagedDenseResourceElementsAttrGet(type, toRef(name), data, size, width,
                                                    /*dataIsMutable=*/false, freeBlob, data)};
}

Attribute Elements::rearranged(const std::vector<int64_t> &shape, const Rearrange &rearrange,
                               const std::string &name) const {
  Type elementType = elementTypeOf(attribute);
  MlirType type = Type::builtinTensor(shape, elementType).raw;
  if (isSplat())
    return {mlirDenseElementsAttrReshapeGet(attribute.raw, type)};

  size_t size = mlirElementsAttrGetNumElements(attribute.raw) * bytesPerElement;
  if (!mlirAttributeIsADenseElements(attribute.raw))
    return resource(shape, elementType, name, [&](char *target) {
      if (!readBlob(attribute, size, [&](const char *source) { rearrange(source, target); }))
        throw std::logic_error("a weight can no longer be read");
    });
  std::vector<char> target(size);
  if (elementType.bitWidth() != 1) {
    rearrange(static_cast<const char *>(mlirDenseElementsAttrGetRawData(attribute.raw)), target.data());
    return dense(shape, elementType, std::as_bytes(std::span(target)));
  }
  rearrange(bytes().data(), target.data());
  std::vector<int> flags(target.begin(), target.end());
  return {mlirDenseElementsAttrBoolGet(type, std::ssize(flags), flags.data())};
}

} // namespace torch_layout::ir
