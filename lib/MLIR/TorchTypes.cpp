// Reads and builds the torch dialect's tensor types through their text, since IREE exports no C function
// for them. Printing and parsing are slow, so each is done once for a type.
#include "torch-layout/MLIR/IR.h"

#include <charconv>
#include <map>
#include <stdexcept>
#include <unordered_map>

namespace torch_layout::ir {

struct TypeCache {
  struct Facts {
    bool isTensor = false;
    bool isValueTensor = false;
    std::optional<std::vector<int64_t>> shape;
    Type dtype;
  };

  std::unordered_map<const void *, Facts> facts;
  /// The keys are the dtype, and then the shape.
  std::unordered_map<const void *, std::map<std::vector<int64_t>, Type>> valueTensors;
};

namespace {

constexpr int64_t kUnknownSize = -1;
constexpr std::string_view kUnknownDtype = "unk";

TypeCache &cache() {
  std::shared_ptr<TypeCache> &types = HostScope::types();
  if (!types)
    types = std::make_shared<TypeCache>();
  return *types;
}

bool consume(std::string_view &text, std::string_view prefix) {
  bool found = text.starts_with(prefix);
  text.remove_prefix(found ? prefix.size() : 0);
  return found;
}

/// Reads what follows the `[` of `[2,?,3]`.
std::optional<std::vector<int64_t>> consumeSizes(std::string_view &text) {
  std::vector<int64_t> sizes;
  for (; !consume(text, "]"); consume(text, ",")) {
    int64_t &size = sizes.emplace_back(kUnknownSize);
    if (consume(text, "?"))
      continue;
    auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), size);
    if (error != std::errc())
      return std::nullopt;
    text.remove_prefix(end - text.data());
  }
  return sizes;
}

/// A value tensor is `!torch.vtensor`, or that with `<sizes,dtype>` or `<sizes,dtype,encoding>`.
TypeCache::Facts readFacts(Type type) {
  std::string printed = type.str();
  std::string_view text = printed;
  if (!consume(text, "!torch."))
    return {.isTensor = mlirTypeIsAShaped(type.raw)};
  bool isOptional = consume(text, "optional<");
  bool hasValueSemantics = consume(text, "vtensor");
  TypeCache::Facts facts{hasValueSemantics || consume(text, "tensor"), hasValueSemantics && !isOptional};
  if (!facts.isValueTensor)
    return facts;
  if (consume(text, "<["))
    facts.shape = consumeSizes(text);
  if ((facts.shape || consume(text, "<*")) && consume(text, ",")) {
    std::string_view dtype = text.substr(0, std::min(text.find(','), text.size() - 1));
    facts.dtype = dtype == kUnknownDtype ? Type{} : Type::parse(type.context(), dtype);
  }
  return facts;
}

const TypeCache::Facts &factsOf(Type type) {
  auto &known = cache().facts;
  auto found = known.find(type.key());
  return (found != known.end() ? found : known.emplace(type.key(), readFacts(type)).first)->second;
}

} // namespace

Type Type::valueTensor(Context context, const std::vector<int64_t> &shape, Type dtype) {
  Type &type = cache().valueTensors[dtype.key()][shape];
  if (type)
    return type;
  std::string sizes;
  for (int64_t size : shape)
    sizes += (sizes.empty() ? "" : ",") + (size < 0 ? "?" : std::to_string(size));
  std::string text =
      "!torch.vtensor<[" + sizes + "]," + (dtype ? dtype.str() : std::string(kUnknownDtype)) + ">";
  type = parse(context, text);
  if (!type)
    throw std::runtime_error("this host has no type " + text);
  return type;
}

bool Type::isValueTensor() const { return factsOf(*this).isValueTensor; }
bool Type::isTensor() const { return factsOf(*this).isTensor; }
std::optional<std::vector<int64_t>> Type::tensorShape() const { return factsOf(*this).shape; }
Type Type::tensorDtype() const { return factsOf(*this).dtype; }

} // namespace torch_layout::ir
