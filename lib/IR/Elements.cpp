#include "torch-layout/IR/Elements.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <new>

namespace torch_layout::ir {

namespace {

constexpr std::align_val_t kBlobAlignment{64};

/// The start of an op's bytecode: enough to reach the header of its one resource.
class BytecodeHead {
public:
  explicit BytecodeHead(Operation op) {
    // A copy in no block has no enclosing module, and no location to write out.
    Operation copy = op.clone();
    mlirOperationSetLocation(copy.raw, mlirLocationUnknownGet(op.context().raw));
    mlirOperationWriteBytecode(copy.raw, append, this);
    copy.erase();
  }

  /// The C API's getters do not check that a blob exists, and this is the one place that shows it.
  uint64_t blobSize() {
    constexpr unsigned kResourceSection = 5;
    constexpr unsigned kAlignedFlag = 0x80;
    position = 4; // the magic number
    varint();     // the version
    position = std::string_view(head.data(), size).find('\0', position) + 1;
    while (position > 0 && position < size) {
      unsigned section = byte();
      uint64_t length = varint();
      if ((section & kAlignedFlag) != 0) {
        uint64_t alignment = std::max<uint64_t>(varint(), 1);
        position = (position + alignment - 1) / alignment * alignment;
      }
      if ((section & ~kAlignedFlag) == kResourceSection && length > 0) {
        varint(); // the blob's alignment
        return varint();
      }
      position += length;
    }
    return 0;
  }

private:
  static void append(MlirStringRef chunk, void *self) noexcept {
    auto &reader = *static_cast<BytecodeHead *>(self);
    size_t count = std::min(chunk.length, reader.head.size() - reader.size);
    std::copy_n(chunk.data, count, reader.head.data() + reader.size);
    reader.size += count;
  }

  unsigned byte() { return position < size ? static_cast<unsigned char>(head[position++]) : 0; }

  /// The first byte's trailing zeros count the bytes that follow.
  uint64_t varint() {
    auto first = static_cast<uint8_t>(byte());
    int extra = std::countr_zero(first);
    uint64_t rest = 0;
    for (int index = 0; index < extra; ++index)
      rest |= static_cast<uint64_t>(byte()) << (8 * index);
    return extra == 8 ? rest : (rest << (7 - extra)) | (first >> (extra + 1));
  }

  std::array<char, 8192> head{};
  size_t size = 0;
  size_t position = 0;
};

template <typename Word>
void readWords(MlirAttribute attribute, Word (*get)(MlirAttribute, intptr_t), std::vector<char> &bytes) {
  for (size_t index = 0; index < bytes.size() / sizeof(Word); ++index) {
    Word word = get(attribute, static_cast<intptr_t>(index));
    std::memcpy(bytes.data() + (index * sizeof(Word)), &word, sizeof(Word));
  }
}

Type elementTypeOf(Attribute attribute) {
  return {mlirShapedTypeGetElementType(mlirAttributeGetType(attribute.raw))};
}

void freeBlob(void *blob, const void * /*data*/, size_t /*size*/, size_t /*alignment*/) noexcept {
  operator delete(blob, kBlobAlignment);
}

} // namespace

std::optional<Elements> Elements::read(Attribute attribute, Operation holder) {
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
  if (isResource && BytecodeHead(holder).blobSize() !=
                        static_cast<uint64_t>(mlirElementsAttrGetNumElements(attribute.raw) * width))
    return std::nullopt;
  return Elements(attribute, width);
}

bool Elements::isSplat() const {
  return mlirAttributeIsADenseElements(attribute.raw) && mlirDenseElementsAttrIsSplat(attribute.raw);
}

std::vector<char> Elements::bytes() const {
  std::vector<char> result(mlirElementsAttrGetNumElements(attribute.raw) * bytesPerElement);
  if (!mlirAttributeIsADenseElements(attribute.raw)) {
    // These getters reinterpret the blob, whatever its dtype.
    if (bytesPerElement == 1)
      readWords(attribute.raw, mlirDenseInt8ResourceElementsAttrGetValue, result);
    else if (bytesPerElement == 2)
      readWords(attribute.raw, mlirDenseInt16ResourceElementsAttrGetValue, result);
    else
      readWords(attribute.raw, mlirDenseInt32ResourceElementsAttrGetValue, result);
  } else if (elementTypeOf(attribute).bitWidth() == 1) {
    readWords(attribute.raw, mlirDenseElementsAttrGetBoolValue, result);
  } else {
    std::memcpy(result.data(), mlirDenseElementsAttrGetRawData(attribute.raw), result.size());
  }
  return result;
}

Attribute Elements::rearranged(const std::vector<int64_t> &shape, const Rearrange &rearrange,
                               const std::string &name) const {
  Type elementType = elementTypeOf(attribute);
  MlirType type = mlirRankedTensorTypeGet(std::ssize(shape), shape.data(), elementType.raw, {});
  if (isSplat())
    return {mlirDenseElementsAttrReshapeGet(attribute.raw, type)};

  std::vector<char> source = bytes();
  if (!mlirAttributeIsADenseElements(attribute.raw)) {
    void *blob = operator new(source.size(), kBlobAlignment);
    rearrange(source.data(), static_cast<char *>(blob));
    // Declare only the element's own alignment, as the importer does.
    return {mlirUnmanagedDenseResourceElementsAttrGet(type, toRef(name), blob, source.size(), bytesPerElement,
                                                      /*dataIsMutable=*/false, freeBlob, blob)};
  }
  std::vector<char> target(source.size());
  rearrange(source.data(), target.data());
  if (elementType.bitWidth() != 1)
    return {mlirDenseElementsAttrRawBufferGet(type, target.size(), target.data())};
  std::vector<int> flags(target.begin(), target.end());
  return {mlirDenseElementsAttrBoolGet(type, std::ssize(flags), flags.data())};
}

} // namespace torch_layout::ir
