#include "torch-layout/MLIR/Host.h"

#include <array>
#include <dlfcn.h>
#include <stdexcept>
#include <utility>

namespace torch_layout::ir {

namespace {

#define C_FUNCTION(name, ...) #name,
constexpr std::array kFunctionNames{
#include "torch-layout/MLIR/CApi.def"
};

} // namespace

Host Host::find(const std::string &library) {
  // Never closed, since a pass may hold the host for as long as the process lives.
  void *handle = dlopen(library.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (handle == nullptr)
    throw std::runtime_error(library + " is not loaded");
  Host host;
  for (const char *name : kFunctionNames)
    host.functions.push_back(dlsym(handle, name));
  return host;
}

std::vector<std::string> Host::missingFunctions() const {
  std::vector<std::string> names;
  for (size_t index = 0; index < functions.size(); ++index)
    if (functions[index] == nullptr)
      names.emplace_back(kFunctionNames.at(index));
  return names;
}

HostScope::HostScope(const Host &host) noexcept : entered(&host), outer(std::exchange(innermost, this)) {}

HostScope::~HostScope() { innermost = outer; }

} // namespace torch_layout::ir
