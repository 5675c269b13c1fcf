// Runs C++ functions as MLIR passes and rewrite patterns. No exception gets past these adapters.
#pragma once

#include "torch-layout/MLIR/IR.h"

#include <stdexcept>

namespace torch_layout::ir {

struct PassInfo {
  std::string_view name;
  std::string_view argument;
};

/// Any exception fails the pass, and becomes an error at the op.
using PassBody = std::function<void(Operation)>;
/// Fails a pass that has emitted errors of its own.
struct ReportedFailure : std::exception {};

/// An error whose message names an op. A pass emits it there; in Python, the op's place follows `subject`.
struct Refusal : std::invalid_argument {
  Refusal(const std::string &subject, Operation op, const std::string &rest)
      : std::invalid_argument(subject + rest), location(op.location()), placeAt(subject.size()) {}
  Location location;
  size_t placeAt;
};

/// Adds a pass that runs on any op, nested under each of `anchors` in turn. `info` must be static:
/// its address is the pass's identity.
void addPass(MlirPassManager manager, const std::vector<std::string> &anchors, const PassInfo &info,
             PassBody body);

/// Builds the value that replaces an op's one result, or returns null having built nothing.
using Pattern = std::function<Value(Operation, InsertionPoint)>;

/// Rewrites each op called `rootName` inside `scope` with MLIR's greedy driver, folding nothing.
bool applyPattern(Operation scope, std::string_view rootName, const Pattern &pattern);

} // namespace torch_layout::ir
