// A clamp takes any layout, and bounds that are tensors take it too.
// RUN: torch-mlir-opt --torch-fold-permutes %s | FileCheck %s --implicit-check-not=aten.permute

// CHECK-LABEL: func.func @scalar_bounds(
// CHECK: %[[CLAMPED:.*]] = torch.aten.clamp %arg0, %int0, %int6
// CHECK: return %[[CLAMPED]]
func.func @scalar_bounds(%x: !torch.vtensor<[2,3,4],f32>) -> !torch.vtensor<[2,3,4],f32> {
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int0 = torch.constant.int 0
  %list_1_2_0 = torch.prim.ListConstruct %int1, %int2, %int0 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %moved = torch.aten.permute %x, %list_1_2_0 : !torch.vtensor<[2,3,4],f32>, !torch.list<int> -> !torch.vtensor<[3,4,2],f32>
  %int6 = torch.constant.int 6
  %clamped = torch.aten.clamp %moved, %int0, %int6 : !torch.vtensor<[3,4,2],f32>, !torch.int, !torch.int -> !torch.vtensor<[3,4,2],f32>
  %list_2_0_1 = torch.prim.ListConstruct %int2, %int0, %int1 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %back = torch.aten.permute %clamped, %list_2_0_1 : !torch.vtensor<[3,4,2],f32>, !torch.list<int> -> !torch.vtensor<[2,3,4],f32>
  return %back : !torch.vtensor<[2,3,4],f32>
}

// CHECK-LABEL: func.func @bound_of_lower_rank(
// CHECK: %[[LOW:.*]] = torch.aten.view %arg1, {{.*}} -> !torch.vtensor<[2,1,1],f32>
// CHECK: torch.aten.clamp.Tensor %arg0, %[[LOW]], %none
func.func @bound_of_lower_rank(%x: !torch.vtensor<[2,3,4],f32>, %low: !torch.vtensor<[2],f32>) -> !torch.vtensor<[2,3,4],f32> {
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int0 = torch.constant.int 0
  %list_1_2_0 = torch.prim.ListConstruct %int1, %int2, %int0 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %moved = torch.aten.permute %x, %list_1_2_0 : !torch.vtensor<[2,3,4],f32>, !torch.list<int> -> !torch.vtensor<[3,4,2],f32>
  %none = torch.constant.none
  %clamped = torch.aten.clamp.Tensor %moved, %low, %none : !torch.vtensor<[3,4,2],f32>, !torch.vtensor<[2],f32>, !torch.none -> !torch.vtensor<[3,4,2],f32>
  %list_2_0_1 = torch.prim.ListConstruct %int2, %int0, %int1 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %back = torch.aten.permute %clamped, %list_2_0_1 : !torch.vtensor<[3,4,2],f32>, !torch.list<int> -> !torch.vtensor<[2,3,4],f32>
  return %back : !torch.vtensor<[2,3,4],f32>
}
