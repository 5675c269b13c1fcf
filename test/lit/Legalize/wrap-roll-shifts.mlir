// The stock decomposition does not roll by more than the size.
// RUN: torch-mlir-opt --torch-decompose-channel-shuffle %s | FileCheck %s

// CHECK-LABEL: func.func @past_the_end(
// CHECK: %[[SHIFTS:.*]] = torch.prim.ListConstruct %int2 :
// CHECK: torch.aten.roll %arg0, %[[SHIFTS]]
func.func @past_the_end(%x: !torch.vtensor<[2,5],f32>) -> !torch.vtensor<[2,5],f32> {
  %int1 = torch.constant.int 1
  %int7 = torch.constant.int 7
  %shifts = torch.prim.ListConstruct %int7 : (!torch.int) -> !torch.list<int>
  %dims = torch.prim.ListConstruct %int1 : (!torch.int) -> !torch.list<int>
  %y = torch.aten.roll %x, %shifts, %dims : !torch.vtensor<[2,5],f32>, !torch.list<int>, !torch.list<int> -> !torch.vtensor<[2,5],f32>
  return %y : !torch.vtensor<[2,5],f32>
}

// CHECK-LABEL: func.func @within_stays(
// CHECK: %[[SHIFTS:.*]] = torch.prim.ListConstruct %int4 :
// CHECK: torch.aten.roll %arg0, %[[SHIFTS]]
func.func @within_stays(%x: !torch.vtensor<[2,5],f32>) -> !torch.vtensor<[2,5],f32> {
  %int1 = torch.constant.int 1
  %int4 = torch.constant.int 4
  %shifts = torch.prim.ListConstruct %int4 : (!torch.int) -> !torch.list<int>
  %dims = torch.prim.ListConstruct %int1 : (!torch.int) -> !torch.list<int>
  %y = torch.aten.roll %x, %shifts, %dims : !torch.vtensor<[2,5],f32>, !torch.list<int>, !torch.list<int> -> !torch.vtensor<[2,5],f32>
  return %y : !torch.vtensor<[2,5],f32>
}
