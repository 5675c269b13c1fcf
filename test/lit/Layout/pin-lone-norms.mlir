// A large layer norm with no convolution beside it is faster between its permutes.
// RUN: torch-mlir-opt --torch-plan-layouts %s | FileCheck %s
// RUN: torch-mlir-opt --torch-decompose-complex-ops --torch-plan-layouts %s | FileCheck %s
// RUN: torch-mlir-opt --torch-plan-layouts=absorb=all %s | not grep aten.permute

// CHECK-LABEL: func.func @large(
// CHECK-COUNT-2: torch.aten.permute
func.func @large(%x: !torch.vtensor<[96,3136],f32>) -> !torch.vtensor<[96,3136],f32> {
  %none = torch.constant.none
  %true = torch.constant.bool true
  %eps = torch.constant.float 1.0e-05
  %0 = torch.aten.t %x : !torch.vtensor<[96,3136],f32> -> !torch.vtensor<[3136,96],f32>
  %int96 = torch.constant.int 96
  %list_96 = torch.prim.ListConstruct %int96 : (!torch.int) -> !torch.list<int>
  %1 = torch.aten.layer_norm %0, %list_96, %none, %none, %eps, %true : !torch.vtensor<[3136,96],f32>, !torch.list<int>, !torch.none, !torch.none, !torch.float, !torch.bool -> !torch.vtensor<[3136,96],f32>
  %2 = torch.aten.t %1 : !torch.vtensor<[3136,96],f32> -> !torch.vtensor<[96,3136],f32>
  return %2 : !torch.vtensor<[96,3136],f32>
}

// CHECK-LABEL: func.func @small(
// CHECK-NOT: torch.aten.permute
func.func @small(%x: !torch.vtensor<[96,49],f32>) -> !torch.vtensor<[96,49],f32> {
  %none = torch.constant.none
  %true = torch.constant.bool true
  %eps = torch.constant.float 1.0e-05
  %0 = torch.aten.t %x : !torch.vtensor<[96,49],f32> -> !torch.vtensor<[49,96],f32>
  %int96 = torch.constant.int 96
  %list_96 = torch.prim.ListConstruct %int96 : (!torch.int) -> !torch.list<int>
  %1 = torch.aten.layer_norm %0, %list_96, %none, %none, %eps, %true : !torch.vtensor<[49,96],f32>, !torch.list<int>, !torch.none, !torch.none, !torch.float, !torch.bool -> !torch.vtensor<[49,96],f32>
  %2 = torch.aten.t %1 : !torch.vtensor<[49,96],f32> -> !torch.vtensor<[96,49],f32>
  return %2 : !torch.vtensor<[96,49],f32>
}
