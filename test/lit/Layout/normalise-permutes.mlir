// RUN: torch-mlir-opt --torch-plan-layouts %s | FileCheck %s --implicit-check-not=aten.permute

// CHECK-LABEL: func.func @forms_compose(
// CHECK: torch.aten.permute %arg0{{.*}} -> !torch.vtensor<[4,2,3],f32>
// CHECK-NEXT: return
func.func @forms_compose(%x: !torch.vtensor<[2,3,4],f32>) -> !torch.vtensor<[4,2,3],f32> {
  %int0 = torch.constant.int 0
  %int_minus1 = torch.constant.int -1
  %0 = torch.aten.movedim.int %x, %int0, %int_minus1 : !torch.vtensor<[2,3,4],f32>, !torch.int, !torch.int -> !torch.vtensor<[3,4,2],f32>
  %int1 = torch.constant.int 1
  %1 = torch.aten.transpose.int %0, %int0, %int1 : !torch.vtensor<[3,4,2],f32>, !torch.int, !torch.int -> !torch.vtensor<[4,3,2],f32>
  %int2 = torch.constant.int 2
  %list_0_2_1 = torch.prim.ListConstruct %int0, %int2, %int1 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %2 = torch.aten.permute_copy %1, %list_0_2_1 : !torch.vtensor<[4,3,2],f32>, !torch.list<int> -> !torch.vtensor<[4,2,3],f32>
  return %2 : !torch.vtensor<[4,2,3],f32>
}

// CHECK-LABEL: func.func @unit_dims_make_a_view(
// CHECK: torch.aten.view %arg0
func.func @unit_dims_make_a_view(%x: !torch.vtensor<[1,6,1],f32>) -> !torch.vtensor<[6,1,1],f32> {
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int0 = torch.constant.int 0
  %list_1_2_0 = torch.prim.ListConstruct %int1, %int2, %int0 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %0 = torch.aten.permute %x, %list_1_2_0 : !torch.vtensor<[1,6,1],f32>, !torch.list<int> -> !torch.vtensor<[6,1,1],f32>
  return %0 : !torch.vtensor<[6,1,1],f32>
}
