// A result keeps its layout, so an op that feeds one needs a permute, or stays as it is.
// RUN: torch-mlir-opt --torch-plan-layouts %s | FileCheck %s --implicit-check-not=aten.permute

// CHECK-LABEL: func.func @result_from_the_middle(
// CHECK: %[[RELU:.*]] = torch.aten.relu %arg0
// CHECK: %[[NEG:.*]] = torch.aten.neg %[[RELU]]
// CHECK: %[[MOVED:.*]] = torch.aten.permute %[[RELU]]
// CHECK: return %[[MOVED]], %[[NEG]]
func.func @result_from_the_middle(%x: !torch.vtensor<[2,3,4],f32>) -> (!torch.vtensor<[3,4,2],f32>, !torch.vtensor<[2,3,4],f32>) {
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int0 = torch.constant.int 0
  %list_1_2_0 = torch.prim.ListConstruct %int1, %int2, %int0 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %moved = torch.aten.permute %x, %list_1_2_0 : !torch.vtensor<[2,3,4],f32>, !torch.list<int> -> !torch.vtensor<[3,4,2],f32>
  %relu = torch.aten.relu %moved : !torch.vtensor<[3,4,2],f32> -> !torch.vtensor<[3,4,2],f32>
  %neg = torch.aten.neg %relu : !torch.vtensor<[3,4,2],f32> -> !torch.vtensor<[3,4,2],f32>
  %list_2_0_1 = torch.prim.ListConstruct %int2, %int0, %int1 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %back = torch.aten.permute %neg, %list_2_0_1 : !torch.vtensor<[3,4,2],f32>, !torch.list<int> -> !torch.vtensor<[2,3,4],f32>
  return %relu, %back : !torch.vtensor<[3,4,2],f32>, !torch.vtensor<[2,3,4],f32>
}

// CHECK-LABEL: func.func @smaller_result_takes_the_permute(
// CHECK: %[[RELU:.*]] = torch.aten.relu %arg0
// CHECK: %[[PART:.*]] = torch.aten.slice.Tensor %[[RELU]], %int1,
// CHECK: %[[MOVED:.*]] = torch.aten.permute %[[PART]]
// CHECK: return %[[RELU]], %[[MOVED]]
func.func @smaller_result_takes_the_permute(%x: !torch.vtensor<[2,8,4],f32>) -> (!torch.vtensor<[2,8,4],f32>, !torch.vtensor<[2,4,2],f32>) {
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int0 = torch.constant.int 0
  %list_1_2_0 = torch.prim.ListConstruct %int1, %int2, %int0 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %moved = torch.aten.permute %x, %list_1_2_0 : !torch.vtensor<[2,8,4],f32>, !torch.list<int> -> !torch.vtensor<[8,4,2],f32>
  %relu = torch.aten.relu %moved : !torch.vtensor<[8,4,2],f32> -> !torch.vtensor<[8,4,2],f32>
  %part = torch.aten.slice.Tensor %relu, %int0, %int0, %int2, %int1 : !torch.vtensor<[8,4,2],f32>, !torch.int, !torch.int, !torch.int, !torch.int -> !torch.vtensor<[2,4,2],f32>
  %list_2_0_1 = torch.prim.ListConstruct %int2, %int0, %int1 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %back = torch.aten.permute %relu, %list_2_0_1 : !torch.vtensor<[8,4,2],f32>, !torch.list<int> -> !torch.vtensor<[2,8,4],f32>
  return %back, %part : !torch.vtensor<[2,8,4],f32>, !torch.vtensor<[2,4,2],f32>
}

// CHECK-LABEL: func.func @one_permute_before_beats_two_after(
// CHECK: %[[MOVED:.*]] = torch.aten.permute %arg0
// CHECK-DAG: torch.aten.relu %[[MOVED]]
// CHECK-DAG: torch.aten.neg %[[MOVED]]
func.func @one_permute_before_beats_two_after(%x: !torch.vtensor<[2,3,4],f32>) -> (!torch.vtensor<[3,4,2],f32>, !torch.vtensor<[3,4,2],f32>) {
  %relu = torch.aten.relu %x : !torch.vtensor<[2,3,4],f32> -> !torch.vtensor<[2,3,4],f32>
  %neg = torch.aten.neg %x : !torch.vtensor<[2,3,4],f32> -> !torch.vtensor<[2,3,4],f32>
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int0 = torch.constant.int 0
  %list_1_2_0 = torch.prim.ListConstruct %int1, %int2, %int0 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %a = torch.aten.permute %relu, %list_1_2_0 : !torch.vtensor<[2,3,4],f32>, !torch.list<int> -> !torch.vtensor<[3,4,2],f32>
  %b = torch.aten.permute %neg, %list_1_2_0 : !torch.vtensor<[2,3,4],f32>, !torch.list<int> -> !torch.vtensor<[3,4,2],f32>
  return %a, %b : !torch.vtensor<[3,4,2],f32>, !torch.vtensor<[3,4,2],f32>
}
