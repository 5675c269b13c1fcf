// RUN: torch-mlir-opt --torch-plan-layouts %s | FileCheck %s

// CHECK-LABEL: func.func @between_permutes(
// CHECK-NOT: torch.aten.permute
// CHECK: torch.aten.cat {{.*}} -> !torch.vtensor<[2,7,3],f32>
// CHECK-NOT: torch.aten.permute
func.func @between_permutes(%x: !torch.vtensor<[2,5,3],f32>) -> !torch.vtensor<[2,7,3],f32> {
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %swap = torch.prim.ListConstruct %int0, %int2, %int1 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %pads = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %t = torch.aten.permute %x, %swap : !torch.vtensor<[2,5,3],f32>, !torch.list<int> -> !torch.vtensor<[2,3,5],f32>
  %p = torch.aten.reflection_pad1d %t, %pads : !torch.vtensor<[2,3,5],f32>, !torch.list<int> -> !torch.vtensor<[2,3,7],f32>
  %y = torch.aten.permute %p, %swap : !torch.vtensor<[2,3,7],f32>, !torch.list<int> -> !torch.vtensor<[2,7,3],f32>
  return %y : !torch.vtensor<[2,7,3],f32>
}

// CHECK-LABEL: func.func @alone(
// CHECK: torch.aten.reflection_pad1d
func.func @alone(%x: !torch.vtensor<[2,3,5],f32>) -> !torch.vtensor<[2,3,7],f32> {
  %int1 = torch.constant.int 1
  %pads = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %y = torch.aten.reflection_pad1d %x, %pads : !torch.vtensor<[2,3,5],f32>, !torch.list<int> -> !torch.vtensor<[2,3,7],f32>
  return %y : !torch.vtensor<[2,3,7],f32>
}
