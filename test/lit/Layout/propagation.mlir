// A layout spreads over every op between two permutes, and their axes and size queries follow.
// RUN: torch-mlir-opt --torch-plan-layouts %s | FileCheck %s --implicit-check-not=aten.permute

// CHECK-LABEL: func.func @residual(
// CHECK: %[[RELU:.*]] = torch.aten.relu %arg0
// CHECK: torch.aten.mul.Tensor %[[RELU]], %arg0
func.func @residual(%x: !torch.vtensor<[2,3,4],f32>) -> !torch.vtensor<[2,3,4],f32> {
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int0 = torch.constant.int 0
  %list_1_2_0 = torch.prim.ListConstruct %int1, %int2, %int0 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %moved = torch.aten.permute %x, %list_1_2_0 : !torch.vtensor<[2,3,4],f32>, !torch.list<int> -> !torch.vtensor<[3,4,2],f32>
  %0 = torch.aten.relu %moved : !torch.vtensor<[3,4,2],f32> -> !torch.vtensor<[3,4,2],f32>
  %result = torch.aten.mul.Tensor %0, %moved : !torch.vtensor<[3,4,2],f32>, !torch.vtensor<[3,4,2],f32> -> !torch.vtensor<[3,4,2],f32>
  %list_2_0_1 = torch.prim.ListConstruct %int2, %int0, %int1 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %back = torch.aten.permute %result, %list_2_0_1 : !torch.vtensor<[3,4,2],f32>, !torch.list<int> -> !torch.vtensor<[2,3,4],f32>
  return %back : !torch.vtensor<[2,3,4],f32>
}

// CHECK-LABEL: func.func @axis_follows_on_a_cube(
// CHECK: torch.aten.cumsum %arg0, %int1,
func.func @axis_follows_on_a_cube(%x: !torch.vtensor<[3,3,3],f32>) -> !torch.vtensor<[3,3,3],f32> {
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int0 = torch.constant.int 0
  %list_1_2_0 = torch.prim.ListConstruct %int1, %int2, %int0 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %moved = torch.aten.permute %x, %list_1_2_0 : !torch.vtensor<[3,3,3],f32>, !torch.list<int> -> !torch.vtensor<[3,3,3],f32>
  %none = torch.constant.none
  %result = torch.aten.cumsum %moved, %int0, %none : !torch.vtensor<[3,3,3],f32>, !torch.int, !torch.none -> !torch.vtensor<[3,3,3],f32>
  %list_2_0_1 = torch.prim.ListConstruct %int2, %int0, %int1 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %back = torch.aten.permute %result, %list_2_0_1 : !torch.vtensor<[3,3,3],f32>, !torch.list<int> -> !torch.vtensor<[3,3,3],f32>
  return %back : !torch.vtensor<[3,3,3],f32>
}

// CHECK-LABEL: func.func @size_keeps_no_permute_alive(
// CHECK: torch.aten.size.int %arg0, %int1 :
func.func @size_keeps_no_permute_alive(%x: !torch.vtensor<[?,?,?],f32>) -> !torch.vtensor<[?,?,?],f32> {
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int0 = torch.constant.int 0
  %list_1_2_0 = torch.prim.ListConstruct %int1, %int2, %int0 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %moved = torch.aten.permute %x, %list_1_2_0 : !torch.vtensor<[?,?,?],f32>, !torch.list<int> -> !torch.vtensor<[?,?,?],f32>
  %size = torch.aten.size.int %moved, %int0 : !torch.vtensor<[?,?,?],f32>, !torch.int -> !torch.int
  %result = torch.aten.mul.Scalar %moved, %size : !torch.vtensor<[?,?,?],f32>, !torch.int -> !torch.vtensor<[?,?,?],f32>
  %list_2_0_1 = torch.prim.ListConstruct %int2, %int0, %int1 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %back = torch.aten.permute %result, %list_2_0_1 : !torch.vtensor<[?,?,?],f32>, !torch.list<int> -> !torch.vtensor<[?,?,?],f32>
  return %back : !torch.vtensor<[?,?,?],f32>
}
