// The axis of a slice or a select follows the layout.
// RUN: torch-mlir-opt --torch-fold-permutes %s | FileCheck %s --implicit-check-not=aten.permute

// CHECK-LABEL: func.func @strided_slice_of_a_cube(
// CHECK: torch.aten.slice.Tensor %arg0, %int1, %int0, %int4, %int2 {{.*}} -> !torch.vtensor<[4,2,4],f32>
func.func @strided_slice_of_a_cube(%x: !torch.vtensor<[4,4,4],f32>) -> !torch.vtensor<[4,2,4],f32> {
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int0 = torch.constant.int 0
  %list_1_2_0 = torch.prim.ListConstruct %int1, %int2, %int0 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %moved = torch.aten.permute %x, %list_1_2_0 : !torch.vtensor<[4,4,4],f32>, !torch.list<int> -> !torch.vtensor<[4,4,4],f32>
  %int4 = torch.constant.int 4
  %part = torch.aten.slice.Tensor %moved, %int0, %int0, %int4, %int2 : !torch.vtensor<[4,4,4],f32>, !torch.int, !torch.int, !torch.int, !torch.int -> !torch.vtensor<[2,4,4],f32>
  %list_2_0_1 = torch.prim.ListConstruct %int2, %int0, %int1 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %back = torch.aten.permute %part, %list_2_0_1 : !torch.vtensor<[2,4,4],f32>, !torch.list<int> -> !torch.vtensor<[4,2,4],f32>
  return %back : !torch.vtensor<[4,2,4],f32>
}

// CHECK-LABEL: func.func @permute_goes_after_the_slice(
// CHECK: %[[PART:.*]] = torch.aten.slice.Tensor %arg0, %int2, {{.*}} -> !torch.vtensor<[2,3,2],f32>
// CHECK: torch.aten.permute %[[PART]]
func.func @permute_goes_after_the_slice(%x: !torch.vtensor<[2,3,8],f32>) -> !torch.vtensor<[3,2,2],f32> {
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int0 = torch.constant.int 0
  %list_1_2_0 = torch.prim.ListConstruct %int1, %int2, %int0 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %moved = torch.aten.permute %x, %list_1_2_0 : !torch.vtensor<[2,3,8],f32>, !torch.list<int> -> !torch.vtensor<[3,8,2],f32>
  %part = torch.aten.slice.Tensor %moved, %int1, %int0, %int2, %int1 : !torch.vtensor<[3,8,2],f32>, !torch.int, !torch.int, !torch.int, !torch.int -> !torch.vtensor<[3,2,2],f32>
  return %part : !torch.vtensor<[3,2,2],f32>
}

// CHECK-LABEL: func.func @select_drops_its_dim(
// CHECK: torch.aten.select.int %arg0, %int2, %int1 {{.*}} -> !torch.vtensor<[2,3,5],f32>
func.func @select_drops_its_dim(%x: !torch.vtensor<[2,3,4,5],f32>) -> !torch.vtensor<[2,3,5],f32> {
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int3 = torch.constant.int 3
  %int0 = torch.constant.int 0
  %list_1_2_3_0 = torch.prim.ListConstruct %int1, %int2, %int3, %int0 : (!torch.int, !torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %moved = torch.aten.permute %x, %list_1_2_3_0 : !torch.vtensor<[2,3,4,5],f32>, !torch.list<int> -> !torch.vtensor<[3,4,5,2],f32>
  %plane = torch.aten.select.int %moved, %int1, %int1 : !torch.vtensor<[3,4,5,2],f32>, !torch.int, !torch.int -> !torch.vtensor<[3,5,2],f32>
  %list_2_0_1 = torch.prim.ListConstruct %int2, %int0, %int1 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %back = torch.aten.permute %plane, %list_2_0_1 : !torch.vtensor<[3,5,2],f32>, !torch.list<int> -> !torch.vtensor<[2,3,5],f32>
  return %back : !torch.vtensor<[2,3,5],f32>
}
