// The C API's getters give one element a call, and do not check that there is a blob. But the bytecode
// writer passes each blob to its callback in one piece and uncopied, after a header that gives its size.
#include "torch-layout/MLIR/Elements.h"

#include <algorithm>
#include <array>
#include <bit>
#include <exception>

namespace torch_layout::ir {

namespace {

/// Finds where the first blob starts, in the bytecode that comes before it.
class Header {
public:
  explicit Header(std::string_view bytes) : bytes(bytes) {}

  /// Whether the next bytes are a blob of this size.
  bool precedesBlob(size_t size) {
    constexpr unsigned kResourceSection = 5;
    constexpr unsigned kAlignedFlag = 0x80;
    position = 4; // the magic number
    varint();     // the version
    position = bytes.find('\0', position) + 1;
    while (position > 0 && position < bytes.size()) {
      unsigned section = byte();
      uint64_t length = varint();
      if ((section & kAlignedFlag) != 0)
        alignTo(varint());
      if ((section & ~kAlignedFlag) == kResourceSection && length > 0) {
        uint64_t alignment = varint();
        bool hasSize = varint() == size;
        alignTo(alignment);
        return hasSize && position == bytes.size();
      }
      position += length;
    }
    return false;
  }

private:
  unsigned byte() { return position++ < bytes.size() ? static_cast<unsigned char>(bytes[position - 1]) : 0; }

  /// The first byte's trailing zeros count the bytes that follow.
  uint64_t varint() {
    auto first = static_cast<uint8_t>(byte());
    int extra = std::countr_zero(first);
    uint64_t rest = 0;
    for (int index = 0; index < extra; ++index)
      rest |= static_cast<uint64_t>(byte()) << (8 * index);
    return extra == 8 ? rest : (rest << (7 - extra)) | (first >> (extra + 1));
  }

  void alignTo(uint64_t alignment) {
    if (alignment > 1)
      position = (position + alignment - 1) / alignment * alignment;
  }

  std::string_view bytes;
  size_t position = 0;
};

struct Search {
  size_t size;
  const BlobReader *read;
  bool found = false;
  std::exception_ptr error;
  std::array<char, 16384> header{};
  size_t written = 0;
};

void receive(MlirStringRef chunk, void *data) noexcept {
  auto &search = *static_cast<Search *>(data);
  size_t start = search.written;
  search.written += chunk.length;
  if (search.found || start > search.header.size())
    return;
  search.found =
      chunk.length == search.size && Header({search.header.data(), start}).precedesBlob(search.size);
  if (!search.found) {
    std::copy_n(chunk.data, std::min(chunk.length, search.header.size() - start),
                search.header.data() + start);
    return;
  }
  try {
    (*search.read)(chunk.data);
  } catch (...) {
    search.error = std::current_exception();
  }
}

} // namespace

bool readBlob(Attribute resource, size_t size, const BlobReader &read) {
  Location nowhere{mlirLocationUnknownGet(mlirTypeGetContext(mlirAttributeGetType(resource.raw)))};
  Operation holder =
      Operation::create("builtin.unrealized_conversion_cast", nowhere, {}, {}, "value", resource);
  Search search{size, &read};
  mlirOperationWriteBytecode(holder.raw, receive, &search);
  holder.erase();
  if (search.error)
    std::rethrow_exception(search.error);
  return search.found;
}

} // namespace torch_layout::ir
