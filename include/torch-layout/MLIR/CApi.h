// MLIR's C API, under its own names. Each call goes to the host that this thread has entered.
#pragma once

#include "torch-layout/MLIR/Host.h"

#include <cstddef>
#include <cstdint>

#include "torch-layout/MLIR/CApiTypes.h"

namespace torch_layout::ir {

// NOLINTBEGIN
enum class CFunctionIndex {
#define C_FUNCTION(name, ...) name,
#include "torch-layout/MLIR/CApi.def"
};

template <CFunctionIndex Index, typename Signature> struct CFunction;

template <CFunctionIndex Index, typename Result, typename... Arguments>
struct CFunction<Index, Result(Arguments...)> {
  Result operator()(Arguments... arguments) const {
    void *address = HostScope::host().functions[static_cast<size_t>(Index)];
    return reinterpret_cast<Result (*)(Arguments...)>(address)(arguments...);
  }
};

#define C_FUNCTION(name, ...) inline constexpr CFunction<CFunctionIndex::name, __VA_ARGS__> name;
#include "torch-layout/MLIR/CApi.def"
// NOLINTEND

} // namespace torch_layout::ir
