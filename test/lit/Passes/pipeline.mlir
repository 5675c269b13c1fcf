// torch-fold-permutes is a pipeline, whose passes can be dumped all, by name, or around the whole of it.
// RUN: torch-mlir-opt --torch-fold-permutes=target=%S/../Inputs/all-matmuls.toml --mlir-print-ir-after-all %S/../Inputs/three-jobs.mlir 2>&1 | FileCheck %s
// RUN: torch-mlir-opt --torch-fold-permutes=target=%S/../Inputs/all-matmuls.toml --mlir-print-ir-after=torch-plan-layouts %S/../Inputs/three-jobs.mlir 2>&1 | FileCheck %s --check-prefix=PLANS --implicit-check-not="IR Dump"
// RUN: torch-mlir-opt --torch-fold-permutes=target=%S/../Inputs/all-matmuls.toml --mlir-print-ir-before=torch-fold-permutes --mlir-print-ir-after=torch-fold-permutes %S/../Inputs/three-jobs.mlir 2>&1 | FileCheck %s --check-prefix=ENDS --implicit-check-not="IR Dump" --implicit-check-not=torch_layout.

// CHECK: IR Dump After {{.*}}torch-legalize-for-target
// CHECK: torch.aten.convolution
// CHECK: IR Dump After {{.*}}torch-choose-spellings
// CHECK: torch.aten.mm
// CHECK: IR Dump After {{.*}}torch-plan-layouts

// PLANS-COUNT-3: IR Dump After {{.*}}torch-plan-layouts

// ENDS: IR Dump Before
// ENDS: torch.aten.convolution
// ENDS: IR Dump After
// ENDS: torch.aten.mm
