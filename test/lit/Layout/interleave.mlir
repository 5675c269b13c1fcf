// An interleave is an unsqueeze, a broadcast and a collapse. Permutes cancel across it, along any dim.
// RUN: torch-mlir-opt --torch-plan-layouts %s | FileCheck %s --implicit-check-not=aten.permute

// CHECK-LABEL: func.func @first_dim(
// CHECK: torch.aten.broadcast_to {{.*}} -> !torch.vtensor<[2,3,5,4],f32>
func.func @first_dim(%x: !torch.vtensor<[2,3,4],f32>) -> !torch.vtensor<[2,15,4],f32> {
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int0 = torch.constant.int 0
  %list_1_2_0 = torch.prim.ListConstruct %int1, %int2, %int0 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %moved = torch.aten.permute %x, %list_1_2_0 : !torch.vtensor<[2,3,4],f32>, !torch.list<int> -> !torch.vtensor<[3,4,2],f32>
  %unit = torch.aten.unsqueeze %moved, %int1 : !torch.vtensor<[3,4,2],f32>, !torch.int -> !torch.vtensor<[3,1,4,2],f32>
  %int-1 = torch.constant.int -1
  %int5 = torch.constant.int 5
  %list_m1_5_m1_m1 = torch.prim.ListConstruct %int-1, %int5, %int-1, %int-1 : (!torch.int, !torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %copies = torch.aten.broadcast_to %unit, %list_m1_5_m1_m1 : !torch.vtensor<[3,1,4,2],f32>, !torch.list<int> -> !torch.vtensor<[3,5,4,2],f32>
  %joined = torch.prims.collapse %copies, %int0, %int1 : !torch.vtensor<[3,5,4,2],f32>, !torch.int, !torch.int -> !torch.vtensor<[15,4,2],f32>
  %list_2_0_1 = torch.prim.ListConstruct %int2, %int0, %int1 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %back = torch.aten.permute %joined, %list_2_0_1 : !torch.vtensor<[15,4,2],f32>, !torch.list<int> -> !torch.vtensor<[2,15,4],f32>
  return %back : !torch.vtensor<[2,15,4],f32>
}

// CHECK-LABEL: func.func @middle_dim(
// CHECK: torch.aten.broadcast_to {{.*}} -> !torch.vtensor<[2,3,4,5],f32>
func.func @middle_dim(%x: !torch.vtensor<[2,3,4],f32>) -> !torch.vtensor<[2,3,20],f32> {
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int0 = torch.constant.int 0
  %list_1_2_0 = torch.prim.ListConstruct %int1, %int2, %int0 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %moved = torch.aten.permute %x, %list_1_2_0 : !torch.vtensor<[2,3,4],f32>, !torch.list<int> -> !torch.vtensor<[3,4,2],f32>
  %unit = torch.aten.unsqueeze %moved, %int2 : !torch.vtensor<[3,4,2],f32>, !torch.int -> !torch.vtensor<[3,4,1,2],f32>
  %int3 = torch.constant.int 3
  %int4 = torch.constant.int 4
  %int5 = torch.constant.int 5
  %list_3_4_5_2 = torch.prim.ListConstruct %int3, %int4, %int5, %int2 : (!torch.int, !torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %copies = torch.aten.broadcast_to %unit, %list_3_4_5_2 : !torch.vtensor<[3,4,1,2],f32>, !torch.list<int> -> !torch.vtensor<[3,4,5,2],f32>
  %int20 = torch.constant.int 20
  %list_3_20_2 = torch.prim.ListConstruct %int3, %int20, %int2 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %joined = torch.aten.view %copies, %list_3_20_2 : !torch.vtensor<[3,4,5,2],f32>, !torch.list<int> -> !torch.vtensor<[3,20,2],f32>
  %list_2_0_1 = torch.prim.ListConstruct %int2, %int0, %int1 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %back = torch.aten.permute %joined, %list_2_0_1 : !torch.vtensor<[3,20,2],f32>, !torch.list<int> -> !torch.vtensor<[2,3,20],f32>
  return %back : !torch.vtensor<[2,3,20],f32>
}

// CHECK-LABEL: func.func @last_dim(
// CHECK: torch.aten.broadcast_to {{.*}} -> !torch.vtensor<[2,5,3,4],f32>
func.func @last_dim(%x: !torch.vtensor<[2,3,4],f32>) -> !torch.vtensor<[10,3,4],f32> {
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int0 = torch.constant.int 0
  %list_1_2_0 = torch.prim.ListConstruct %int1, %int2, %int0 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %moved = torch.aten.permute %x, %list_1_2_0 : !torch.vtensor<[2,3,4],f32>, !torch.list<int> -> !torch.vtensor<[3,4,2],f32>
  %int-1 = torch.constant.int -1
  %unit = torch.aten.unsqueeze %moved, %int-1 : !torch.vtensor<[3,4,2],f32>, !torch.int -> !torch.vtensor<[3,4,2,1],f32>
  %int5 = torch.constant.int 5
  %list_m1_m1_m1_5 = torch.prim.ListConstruct %int-1, %int-1, %int-1, %int5 : (!torch.int, !torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %false = torch.constant.bool false
  %copies = torch.aten.expand %unit, %list_m1_m1_m1_5, %false : !torch.vtensor<[3,4,2,1],f32>, !torch.list<int>, !torch.bool -> !torch.vtensor<[3,4,2,5],f32>
  %int3 = torch.constant.int 3
  %joined = torch.aten.flatten.using_ints %copies, %int2, %int3 : !torch.vtensor<[3,4,2,5],f32>, !torch.int, !torch.int -> !torch.vtensor<[3,4,10],f32>
  %list_2_0_1 = torch.prim.ListConstruct %int2, %int0, %int1 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %back = torch.aten.permute %joined, %list_2_0_1 : !torch.vtensor<[3,4,10],f32>, !torch.list<int> -> !torch.vtensor<[10,3,4],f32>
  return %back : !torch.vtensor<[10,3,4],f32>
}

// CHECK-LABEL: func.func @dynamic_dim(
// CHECK: torch.aten.broadcast_to {{.*}} -> !torch.vtensor<[?,?,5,4],f32>
func.func @dynamic_dim(%x: !torch.vtensor<[?,?,4],f32>) -> !torch.vtensor<[?,?,4],f32> {
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int0 = torch.constant.int 0
  %list_1_2_0 = torch.prim.ListConstruct %int1, %int2, %int0 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %moved = torch.aten.permute %x, %list_1_2_0 : !torch.vtensor<[?,?,4],f32>, !torch.list<int> -> !torch.vtensor<[?,4,?],f32>
  %unit = torch.aten.unsqueeze %moved, %int1 : !torch.vtensor<[?,4,?],f32>, !torch.int -> !torch.vtensor<[?,1,4,?],f32>
  %int-1 = torch.constant.int -1
  %int5 = torch.constant.int 5
  %list_m1_5_m1_m1 = torch.prim.ListConstruct %int-1, %int5, %int-1, %int-1 : (!torch.int, !torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %copies = torch.aten.broadcast_to %unit, %list_m1_5_m1_m1 : !torch.vtensor<[?,1,4,?],f32>, !torch.list<int> -> !torch.vtensor<[?,5,4,?],f32>
  %joined = torch.prims.collapse %copies, %int0, %int1 : !torch.vtensor<[?,5,4,?],f32>, !torch.int, !torch.int -> !torch.vtensor<[?,4,?],f32>
  %list_2_0_1 = torch.prim.ListConstruct %int2, %int0, %int1 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %back = torch.aten.permute %joined, %list_2_0_1 : !torch.vtensor<[?,4,?],f32>, !torch.list<int> -> !torch.vtensor<[?,?,4],f32>
  return %back : !torch.vtensor<[?,?,4],f32>
}

// CHECK-LABEL: func.func @as_one_op(
// CHECK: torch.aten.broadcast_to {{.*}} -> !torch.vtensor<[2,3,5,4],f32>
func.func @as_one_op(%x: !torch.vtensor<[2,3,4],f32>) -> !torch.vtensor<[2,15,4],f32> {
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int0 = torch.constant.int 0
  %list_1_2_0 = torch.prim.ListConstruct %int1, %int2, %int0 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %moved = torch.aten.permute %x, %list_1_2_0 : !torch.vtensor<[2,3,4],f32>, !torch.list<int> -> !torch.vtensor<[3,4,2],f32>
  %int5 = torch.constant.int 5
  %none = torch.constant.none
  %joined = torch.aten.repeat_interleave.self_int %moved, %int5, %int0, %none : !torch.vtensor<[3,4,2],f32>, !torch.int, !torch.int, !torch.none -> !torch.vtensor<[15,4,2],f32>
  %list_2_0_1 = torch.prim.ListConstruct %int2, %int0, %int1 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %back = torch.aten.permute %joined, %list_2_0_1 : !torch.vtensor<[15,4,2],f32>, !torch.list<int> -> !torch.vtensor<[2,15,4],f32>
  return %back : !torch.vtensor<[2,15,4],f32>
}

// The second permute does not undo the first, so one stays: before the copies, where it moves least.
// CHECK-LABEL: func.func @permutes_that_do_not_cancel(
// CHECK: torch.aten.permute %arg0, {{.*}} -> !torch.vtensor<[4,2,3],f32>
// CHECK: torch.aten.broadcast_to {{.*}} -> !torch.vtensor<[4,2,3,5],f32>
func.func @permutes_that_do_not_cancel(%x: !torch.vtensor<[2,3,4],f32>) -> !torch.vtensor<[4,2,15],f32> {
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int0 = torch.constant.int 0
  %list_1_2_0 = torch.prim.ListConstruct %int1, %int2, %int0 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %moved = torch.aten.permute %x, %list_1_2_0 : !torch.vtensor<[2,3,4],f32>, !torch.list<int> -> !torch.vtensor<[3,4,2],f32>
  %unit = torch.aten.unsqueeze %moved, %int1 : !torch.vtensor<[3,4,2],f32>, !torch.int -> !torch.vtensor<[3,1,4,2],f32>
  %int-1 = torch.constant.int -1
  %int5 = torch.constant.int 5
  %list_m1_5_m1_m1 = torch.prim.ListConstruct %int-1, %int5, %int-1, %int-1 : (!torch.int, !torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %copies = torch.aten.broadcast_to %unit, %list_m1_5_m1_m1 : !torch.vtensor<[3,1,4,2],f32>, !torch.list<int> -> !torch.vtensor<[3,5,4,2],f32>
  %joined = torch.prims.collapse %copies, %int0, %int1 : !torch.vtensor<[3,5,4,2],f32>, !torch.int, !torch.int -> !torch.vtensor<[15,4,2],f32>
  %again = torch.aten.permute %joined, %list_1_2_0 : !torch.vtensor<[15,4,2],f32>, !torch.list<int> -> !torch.vtensor<[4,2,15],f32>
  return %again : !torch.vtensor<[4,2,15],f32>
}

// A 15 made as 3 by 5 and read as 5 by 3 has no factors in common, so no layout spans both.
// CHECK-LABEL: func.func @refused_when_a_view_cuts_across_the_copies(
// CHECK: torch.aten.broadcast_to
// CHECK: torch.aten.permute {{.*}} -> !torch.vtensor<[3,5],f32>
func.func @refused_when_a_view_cuts_across_the_copies(%x: !torch.vtensor<[3],f32>) -> !torch.vtensor<[3,5],f32> {
  %int1 = torch.constant.int 1
  %unit = torch.aten.unsqueeze %x, %int1 : !torch.vtensor<[3],f32>, !torch.int -> !torch.vtensor<[3,1],f32>
  %int3 = torch.constant.int 3
  %int5 = torch.constant.int 5
  %list_3_5 = torch.prim.ListConstruct %int3, %int5 : (!torch.int, !torch.int) -> !torch.list<int>
  %copies = torch.aten.broadcast_to %unit, %list_3_5 : !torch.vtensor<[3,1],f32>, !torch.list<int> -> !torch.vtensor<[3,5],f32>
  %list_5_3 = torch.prim.ListConstruct %int5, %int3 : (!torch.int, !torch.int) -> !torch.list<int>
  %cut = torch.aten.view %copies, %list_5_3 : !torch.vtensor<[3,5],f32>, !torch.list<int> -> !torch.vtensor<[5,3],f32>
  %int0 = torch.constant.int 0
  %list_1_0 = torch.prim.ListConstruct %int1, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %moved = torch.aten.permute %cut, %list_1_0 : !torch.vtensor<[5,3],f32>, !torch.list<int> -> !torch.vtensor<[3,5],f32>
  return %moved : !torch.vtensor<[3,5],f32>
}
