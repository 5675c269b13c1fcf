// The axis of a cat or a stack follows the layout.
// RUN: torch-mlir-opt --torch-fold-permutes %s | FileCheck %s --implicit-check-not=aten.permute

// CHECK-LABEL: func.func @cat(
// CHECK: %[[PARTS:.*]] = torch.prim.ListConstruct %arg0, %arg1
// CHECK: torch.aten.cat %[[PARTS]], %int1 {{.*}} -> !torch.vtensor<[2,8,4],f32>
func.func @cat(%x: !torch.vtensor<[2,3,4],f32>, %y: !torch.vtensor<[2,5,4],f32>) -> !torch.vtensor<[2,8,4],f32> {
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int0 = torch.constant.int 0
  %list_1_2_0 = torch.prim.ListConstruct %int1, %int2, %int0 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %a = torch.aten.permute %x, %list_1_2_0 : !torch.vtensor<[2,3,4],f32>, !torch.list<int> -> !torch.vtensor<[3,4,2],f32>
  %b = torch.aten.permute %y, %list_1_2_0 : !torch.vtensor<[2,5,4],f32>, !torch.list<int> -> !torch.vtensor<[5,4,2],f32>
  %list_a_b = torch.prim.ListConstruct %a, %b : (!torch.vtensor<[3,4,2],f32>, !torch.vtensor<[5,4,2],f32>) -> !torch.list<vtensor>
  %joined = torch.aten.cat %list_a_b, %int0 : !torch.list<vtensor>, !torch.int -> !torch.vtensor<[8,4,2],f32>
  %list_2_0_1 = torch.prim.ListConstruct %int2, %int0, %int1 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %back = torch.aten.permute %joined, %list_2_0_1 : !torch.vtensor<[8,4,2],f32>, !torch.list<int> -> !torch.vtensor<[2,8,4],f32>
  return %back : !torch.vtensor<[2,8,4],f32>
}

// One permute after the cat moves as many bytes as two before it, and is fewer.
// CHECK-LABEL: func.func @two_permutes_become_one(
// CHECK: %[[JOINED:.*]] = torch.aten.cat %{{.*}}, %int0 {{.*}} -> !torch.vtensor<[4,3,5],f32>
// CHECK: torch.aten.permute %[[JOINED]]
func.func @two_permutes_become_one(%x: !torch.vtensor<[2,3,5],f32>, %y: !torch.vtensor<[2,3,5],f32>) -> !torch.vtensor<[3,5,4],f32> {
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int0 = torch.constant.int 0
  %list_1_2_0 = torch.prim.ListConstruct %int1, %int2, %int0 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %a = torch.aten.permute %x, %list_1_2_0 : !torch.vtensor<[2,3,5],f32>, !torch.list<int> -> !torch.vtensor<[3,5,2],f32>
  %b = torch.aten.permute %y, %list_1_2_0 : !torch.vtensor<[2,3,5],f32>, !torch.list<int> -> !torch.vtensor<[3,5,2],f32>
  %list_a_b = torch.prim.ListConstruct %a, %b : (!torch.vtensor<[3,5,2],f32>, !torch.vtensor<[3,5,2],f32>) -> !torch.list<vtensor>
  %int-1 = torch.constant.int -1
  %joined = torch.aten.cat %list_a_b, %int-1 : !torch.list<vtensor>, !torch.int -> !torch.vtensor<[3,5,4],f32>
  return %joined : !torch.vtensor<[3,5,4],f32>
}

// CHECK-LABEL: func.func @stack(
// CHECK: %[[PARTS:.*]] = torch.prim.ListConstruct %arg0, %arg1
// CHECK: torch.aten.stack %[[PARTS]], %int0 {{.*}} -> !torch.vtensor<[2,3,4,5],f32>
func.func @stack(%x: !torch.vtensor<[3,4,5],f32>, %y: !torch.vtensor<[3,4,5],f32>) -> !torch.vtensor<[2,3,4,5],f32> {
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int0 = torch.constant.int 0
  %list_1_2_0 = torch.prim.ListConstruct %int1, %int2, %int0 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %a = torch.aten.permute %x, %list_1_2_0 : !torch.vtensor<[3,4,5],f32>, !torch.list<int> -> !torch.vtensor<[4,5,3],f32>
  %b = torch.aten.permute %y, %list_1_2_0 : !torch.vtensor<[3,4,5],f32>, !torch.list<int> -> !torch.vtensor<[4,5,3],f32>
  %list_a_b = torch.prim.ListConstruct %a, %b : (!torch.vtensor<[4,5,3],f32>, !torch.vtensor<[4,5,3],f32>) -> !torch.list<vtensor>
  %stacked = torch.aten.stack %list_a_b, %int1 : !torch.list<vtensor>, !torch.int -> !torch.vtensor<[4,2,5,3],f32>
  %int3 = torch.constant.int 3
  %list_1_3_0_2 = torch.prim.ListConstruct %int1, %int3, %int0, %int2 : (!torch.int, !torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %back = torch.aten.permute %stacked, %list_1_3_0_2 : !torch.vtensor<[4,2,5,3],f32>, !torch.list<int> -> !torch.vtensor<[2,3,4,5],f32>
  return %back : !torch.vtensor<[2,3,4,5],f32>
}
