#include "torch-layout/MLIR/Pass.h"

#include <new>

namespace torch_layout::ir {

namespace {

/// A pass may run on any thread, so it carries its host.
struct HostedBody {
  const Host *host;
  PassBody run;
};

void doNothing(void * /*data*/) noexcept {}

/// False if `body` threw.
template <typename Body> bool guarded(Operation op, const Body &body) noexcept {
  try {
    body();
    return true;
  } catch (const ReportedFailure &) {
    return false;
  } catch (const Refusal &refusal) {
    mlirEmitError(refusal.location.raw, refusal.what());
  } catch (const std::bad_alloc &) {
    mlirEmitError(op.location().raw, "out of memory");
  } catch (const std::exception &error) {
    mlirEmitError(op.location().raw, error.what());
  }
  return false;
}

void runPass(MlirOperation raw, MlirExternalPass pass, void *data) noexcept {
  const HostedBody &body = *static_cast<HostedBody *>(data);
  HostScope scope(*body.host);
  Operation op{raw};
  if (!guarded(op, [&] { body.run(op); }))
    mlirExternalPassSignalFailure(pass);
}

struct PatternRun {
  const Pattern *pattern;
  bool failed = false;
};

MlirLogicalResult matchAndRewrite(MlirRewritePattern /*pattern*/, MlirOperation raw,
                                  MlirPatternRewriter patternRewriter, void *data) noexcept {
  auto &run = *static_cast<PatternRun *>(data);
  Operation op{raw};
  MlirRewriterBase rewriter = mlirPatternRewriterAsBase(patternRewriter);
  Value replacement;
  run.failed = run.failed || !guarded(op, [&] { replacement = (*run.pattern)(op, {op, rewriter}); });
  if (!replacement)
    return {0};
  mlirRewriterBaseReplaceOpWithValues(rewriter, raw, 1, &replacement.raw);
  return {1};
}

} // namespace

void addPass(MlirPassManager manager, const std::vector<std::string> &anchors, const PassInfo &info,
             PassBody body) {
  MlirOpPassManager target = mlirPassManagerGetAsOpPassManager(manager);
  for (const std::string &anchor : anchors)
    target = mlirOpPassManagerGetNestedUnder(target, toRef(anchor));
  MlirExternalPassCallbacks callbacks{
      .construct = doNothing,
      .destruct = [](void *data) noexcept { delete static_cast<HostedBody *>(data); },
      .initialize = nullptr,
      // NOLINTNEXTLINE(bugprone-unhandled-exception-at-new): the C API has no way to fail here.
      .clone = [](void *data) noexcept -> void * { return new HostedBody(*static_cast<HostedBody *>(data)); },
      .run = runPass,
  };
  auto *data = new HostedBody{&HostScope::host(), std::move(body)};
  mlirOpPassManagerAddOwnedPass(target, mlirCreateExternalPass(mlirTypeIDCreate(&info), toRef(info.name),
                                                               toRef(info.argument), toRef(""), toRef(""), 0,
                                                               nullptr, callbacks, data));
}

bool applyPattern(Operation scope, std::string_view rootName, const Pattern &pattern) {
  PatternRun run{&pattern};
  MlirRewritePatternSet set = mlirRewritePatternSetCreate(scope.context().raw);
  mlirRewritePatternSetAdd(
      set, mlirOpRewritePatternCreate(toRef(rootName), /*benefit=*/1, scope.context().raw,
                                      {doNothing, doNothing, matchAndRewrite}, &run, 0, nullptr));
  MlirFrozenRewritePatternSet frozen = mlirFreezeRewritePattern(set);
  MlirGreedyRewriteDriverConfig config = mlirGreedyRewriteDriverConfigCreate();
  mlirGreedyRewriteDriverConfigEnableFolding(config, false);
  mlirGreedyRewriteDriverConfigEnableConstantCSE(config, false);
  bool converged = mlirApplyPatternsAndFoldGreedilyWithOp(scope.raw, frozen, config).value != 0;
  mlirGreedyRewriteDriverConfigDestroy(config);
  mlirFrozenRewritePatternSetDestroy(frozen);
  mlirRewritePatternSetDestroy(set);
  return converged && !run.failed;
}

} // namespace torch_layout::ir
