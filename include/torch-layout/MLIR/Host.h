// A host is a library that holds MLIR and the torch dialect, such as torch-mlir's or IREE's. Several may be
// loaded at once, and a handle means something only to the one that made it.
#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

namespace torch_layout::ir {

struct Host {
  /// The addresses in the order of CApi.def; null where the library has none.
  std::vector<void *> functions;
  bool isTested = false;
  /// The ops that it does not define as their rows say.
  std::set<std::string, std::less<>> changedOps;

  /// Looks in a library that is loaded already, and in those that it needs.
  static Host find(const std::string &library);
  std::vector<std::string> missingFunctions() const;
};

struct TypeCache;

/// While it lives, this thread's calls go to `host`. All its handles must be of one context.
class HostScope {
public:
  explicit HostScope(const Host &host) noexcept;
  ~HostScope();
  HostScope(const HostScope &) = delete;
  HostScope(HostScope &&) = delete;
  HostScope &operator=(const HostScope &) = delete;
  HostScope &operator=(HostScope &&) = delete;

  static const Host &host() { return *innermost->entered; }
  /// Null until TorchTypes.cpp fills it. A context may die after the scope, and its types with it.
  static std::shared_ptr<TypeCache> &types() { return innermost->cache; }

private:
  static inline thread_local HostScope *innermost = nullptr;

  const Host *entered;
  HostScope *outer;
  std::shared_ptr<TypeCache> cache;
};

} // namespace torch_layout::ir
