// RUN: torch-mlir-opt --torch-decompose-channel-shuffle %s | FileCheck %s --implicit-check-not=aten.channel_shuffle

// CHECK-LABEL: func.func @groups_go_outermost(
// CHECK: %[[SPLIT:.*]] = torch.prims.split_dim %arg0, %int1, %int2{{.*}} -> !torch.vtensor<[1,2,3,4,5],f32>
// CHECK: %[[SWAPPED:.*]] = torch.aten.permute %[[SPLIT]]{{.*}} -> !torch.vtensor<[1,3,2,4,5],f32>
// CHECK: torch.prims.collapse %[[SWAPPED]], %int1, %int2{{.*}} -> !torch.vtensor<[1,6,4,5],f32>
func.func @groups_go_outermost(%x: !torch.vtensor<[1,6,4,5],f32>) -> !torch.vtensor<[1,6,4,5],f32> {
  %int2 = torch.constant.int 2
  %0 = torch.aten.channel_shuffle %x, %int2 : !torch.vtensor<[1,6,4,5],f32>, !torch.int -> !torch.vtensor<[1,6,4,5],f32>
  return %0 : !torch.vtensor<[1,6,4,5],f32>
}

// CHECK-LABEL: func.func @dynamic_channels_are_checked_at_run_time(
// CHECK: torch.runtime.assert
// CHECK: torch.prims.split_dim {{.*}} -> !torch.vtensor<[?,3,?,5],i1>
func.func @dynamic_channels_are_checked_at_run_time(%x: !torch.vtensor<[?,?,5],i1>) -> !torch.vtensor<[?,?,5],i1> {
  %int3 = torch.constant.int 3
  %0 = torch.aten.channel_shuffle %x, %int3 : !torch.vtensor<[?,?,5],i1>, !torch.int -> !torch.vtensor<[?,?,5],i1>
  return %0 : !torch.vtensor<[?,?,5],i1>
}

// CHECK-LABEL: func.func @groups_at_run_time(
// CHECK: torch.aten.view {{.*}} -> !torch.vtensor<[2,?,?,5],f32>
// CHECK: torch.aten.permute
func.func @groups_at_run_time(%x: !torch.vtensor<[2,?,5],f32>, %groups: !torch.int) -> !torch.vtensor<[2,?,5],f32> {
  %0 = torch.aten.channel_shuffle %x, %groups : !torch.vtensor<[2,?,5],f32>, !torch.int -> !torch.vtensor<[2,?,5],f32>
  return %0 : !torch.vtensor<[2,?,5],f32>
}

// CHECK-LABEL: func.func @empty(
// CHECK: return %arg0
func.func @empty(%x: !torch.vtensor<[0,6,5],f32>) -> !torch.vtensor<[0,6,5],f32> {
  %int3 = torch.constant.int 3
  %0 = torch.aten.channel_shuffle %x, %int3 : !torch.vtensor<[0,6,5],f32>, !torch.int -> !torch.vtensor<[0,6,5],f32>
  return %0 : !torch.vtensor<[0,6,5],f32>
}
