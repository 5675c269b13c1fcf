// A softmax takes any layout that keeps its axis in one dim.
// RUN: torch-mlir-opt --torch-fold-permutes %s | FileCheck %s --implicit-check-not=aten.permute

// CHECK-LABEL: func.func @negative_axis_on_a_cube(
// CHECK: torch.aten.softmax.int %arg0, %int0,
func.func @negative_axis_on_a_cube(%x: !torch.vtensor<[3,3,3],f32>) -> !torch.vtensor<[3,3,3],f32> {
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int0 = torch.constant.int 0
  %list_1_2_0 = torch.prim.ListConstruct %int1, %int2, %int0 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %moved = torch.aten.permute %x, %list_1_2_0 : !torch.vtensor<[3,3,3],f32>, !torch.list<int> -> !torch.vtensor<[3,3,3],f32>
  %int-1 = torch.constant.int -1
  %none = torch.constant.none
  %shares = torch.aten.softmax.int %moved, %int-1, %none : !torch.vtensor<[3,3,3],f32>, !torch.int, !torch.none -> !torch.vtensor<[3,3,3],f32>
  %list_2_0_1 = torch.prim.ListConstruct %int2, %int0, %int1 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %back = torch.aten.permute %shares, %list_2_0_1 : !torch.vtensor<[3,3,3],f32>, !torch.list<int> -> !torch.vtensor<[3,3,3],f32>
  return %back : !torch.vtensor<[3,3,3],f32>
}

// The order within the axis makes no difference.
// CHECK-LABEL: func.func @shuffle_within_the_axis(
// CHECK-NOT: channel_shuffle
// CHECK: %[[SHARES:.*]] = torch.aten._log_softmax %arg0, %int1,
// CHECK-NEXT: return %[[SHARES]]
func.func @shuffle_within_the_axis(%x: !torch.vtensor<[2,6,5],f32>) -> !torch.vtensor<[2,6,5],f32> {
  %int2 = torch.constant.int 2
  %shuffled = torch.aten.channel_shuffle %x, %int2 : !torch.vtensor<[2,6,5],f32>, !torch.int -> !torch.vtensor<[2,6,5],f32>
  %int1 = torch.constant.int 1
  %false = torch.constant.bool false
  %shares = torch.aten._log_softmax %shuffled, %int1, %false : !torch.vtensor<[2,6,5],f32>, !torch.int, !torch.bool -> !torch.vtensor<[2,6,5],f32>
  %int3 = torch.constant.int 3
  %back = torch.aten.channel_shuffle %shares, %int3 : !torch.vtensor<[2,6,5],f32>, !torch.int -> !torch.vtensor<[2,6,5],f32>
  return %back : !torch.vtensor<[2,6,5],f32>
}
