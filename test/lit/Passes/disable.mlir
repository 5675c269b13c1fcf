// `disable` turns off a step's rewrites and the planner's, in the pipeline and in a pass alone.
// RUN: torch-mlir-opt --torch-fold-permutes=target=%S/../Inputs/all-matmuls.toml %S/../Inputs/three-jobs.mlir | FileCheck %s --check-prefix=ON
// RUN: torch-mlir-opt --torch-fold-permutes="target=%S/../Inputs/all-matmuls.toml disable=matmul-of-windows" %S/../Inputs/three-jobs.mlir | FileCheck %s --check-prefix=OFF
// RUN: torch-mlir-opt --torch-choose-spellings="target=%S/../Inputs/all-matmuls.toml disable=sum-of-slices,matmul-of-windows" %S/../Inputs/three-jobs.mlir | FileCheck %s --check-prefix=OFF
// RUN: torch-mlir-opt --torch-plan-layouts=disable=cat-as-stack %S/../Layout/cat-as-stack.mlir | FileCheck %s --check-prefix=PLANNER

// ON-NOT: torch.aten.convolution
// ON: torch.aten.mm
// OFF-NOT: torch.aten.mm
// OFF: torch.aten.convolution
// OFF-NOT: torch.aten.mm
// PLANNER: torch.aten.permute

// RUN: not torch-mlir-opt --torch-fold-permutes=disable=winograd,winogard %s 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// RUN: not torch-mlir-opt --torch-fold-permutes=disable=io-layouts %s 2>&1 | FileCheck %s --check-prefix=NEEDED

// UNKNOWN: cannot disable 'winogard': no rewrite has that name; docs/rewrites.md lists them
// NEEDED: cannot disable 'io-layouts', because it carries out `input_layouts`
