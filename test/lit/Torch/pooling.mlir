// A pool keeps its dims in place, but a reordering of channels passes through.
// RUN: torch-mlir-opt --torch-fold-permutes %s | FileCheck %s --implicit-check-not=aten.permute --implicit-check-not=aten.channel_shuffle

// CHECK-LABEL: func.func @between_shuffles(
// CHECK: %[[POOLED:.*]] = torch.aten.max_pool2d %arg0,
// CHECK-NEXT: return %[[POOLED]]
func.func @between_shuffles(%x: !torch.vtensor<[1,6,4,8],f32>) -> !torch.vtensor<[1,6,2,4],f32> {
  %int2 = torch.constant.int 2
  %shuffled = torch.aten.channel_shuffle %x, %int2 : !torch.vtensor<[1,6,4,8],f32>, !torch.int -> !torch.vtensor<[1,6,4,8],f32>
  %list_2_2 = torch.prim.ListConstruct %int2, %int2 : (!torch.int, !torch.int) -> !torch.list<int>
  %int0 = torch.constant.int 0
  %list_0_0 = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %int1 = torch.constant.int 1
  %list_1_1 = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %false = torch.constant.bool false
  %pooled = torch.aten.max_pool2d %shuffled, %list_2_2, %list_2_2, %list_0_0, %list_1_1, %false : !torch.vtensor<[1,6,4,8],f32>, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool -> !torch.vtensor<[1,6,2,4],f32>
  %int3 = torch.constant.int 3
  %back = torch.aten.channel_shuffle %pooled, %int3 : !torch.vtensor<[1,6,2,4],f32>, !torch.int -> !torch.vtensor<[1,6,2,4],f32>
  return %back : !torch.vtensor<[1,6,2,4],f32>
}

// CHECK-LABEL: func.func @channels_last_needs_both_permutes(
// CHECK: %[[FIRST:.*]] = torch.aten.permute %arg0
// CHECK: %[[POOLED:.*]] = torch.aten.avg_pool2d %[[FIRST]],
// CHECK: torch.aten.permute %[[POOLED]]
func.func @channels_last_needs_both_permutes(%x: !torch.vtensor<[1,4,8,3],f32>) -> !torch.vtensor<[1,2,4,3],f32> {
  %int0 = torch.constant.int 0
  %int3 = torch.constant.int 3
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %list_0_3_1_2 = torch.prim.ListConstruct %int0, %int3, %int1, %int2 : (!torch.int, !torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %first = torch.aten.permute %x, %list_0_3_1_2 : !torch.vtensor<[1,4,8,3],f32>, !torch.list<int> -> !torch.vtensor<[1,3,4,8],f32>
  %list_2_2 = torch.prim.ListConstruct %int2, %int2 : (!torch.int, !torch.int) -> !torch.list<int>
  %list_0_0 = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %false = torch.constant.bool false
  %true = torch.constant.bool true
  %none = torch.constant.none
  %pooled = torch.aten.avg_pool2d %first, %list_2_2, %list_2_2, %list_0_0, %false, %true, %none : !torch.vtensor<[1,3,4,8],f32>, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool, !torch.bool, !torch.none -> !torch.vtensor<[1,3,2,4],f32>
  %list_0_2_3_1 = torch.prim.ListConstruct %int0, %int2, %int3, %int1 : (!torch.int, !torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %last = torch.aten.permute %pooled, %list_0_2_3_1 : !torch.vtensor<[1,3,2,4],f32>, !torch.list<int> -> !torch.vtensor<[1,2,4,3],f32>
  return %last : !torch.vtensor<[1,2,4,3],f32>
}
