// TOSA's lowering refuses the slices of unknown size that a roll is decomposed into.
// RUN: torch-mlir-opt --torch-legalize-for-target=target=tosa %s | FileCheck %s

// CHECK-LABEL: func.func @whole(
// CHECK: %[[END:.*]] = torch.aten.slice.Tensor %arg0, %int1, %int3, %int5, %int1 {{.*}} -> !torch.vtensor<[2,2],f32>
// CHECK: %[[START:.*]] = torch.aten.slice.Tensor %arg0, %int1, %int0, %int3, %int1 {{.*}} -> !torch.vtensor<[2,3],f32>
// CHECK: torch.prim.ListConstruct %[[END]], %[[START]]
func.func @whole(%x: !torch.vtensor<[2,5],f32>) -> !torch.vtensor<[2,5],f32> {
  %int1 = torch.constant.int 1
  %int7 = torch.constant.int 7
  %shifts = torch.prim.ListConstruct %int7 : (!torch.int) -> !torch.list<int>
  %dims = torch.prim.ListConstruct %int1 : (!torch.int) -> !torch.list<int>
  %y = torch.aten.roll %x, %shifts, %dims : !torch.vtensor<[2,5],f32>, !torch.list<int>, !torch.list<int> -> !torch.vtensor<[2,5],f32>
  return %y : !torch.vtensor<[2,5],f32>
}

// CHECK-LABEL: func.func @full_turn(
// CHECK-NEXT: return %arg0
func.func @full_turn(%x: !torch.vtensor<[2,5],f32>) -> !torch.vtensor<[2,5],f32> {
  %int1 = torch.constant.int 1
  %int5 = torch.constant.int 5
  %shifts = torch.prim.ListConstruct %int5 : (!torch.int) -> !torch.list<int>
  %dims = torch.prim.ListConstruct %int1 : (!torch.int) -> !torch.list<int>
  %y = torch.aten.roll %x, %shifts, %dims : !torch.vtensor<[2,5],f32>, !torch.list<int>, !torch.list<int> -> !torch.vtensor<[2,5],f32>
  return %y : !torch.vtensor<[2,5],f32>
}

// CHECK-LABEL: func.func @decomposed(
// CHECK: %[[END:.*]] = torch.aten.slice.Tensor %arg0, %int1, %int3, %int5, %int1 {{.*}} -> !torch.vtensor<[2,2],f32>
// CHECK: %[[START:.*]] = torch.aten.slice.Tensor %arg0, %int1, %int0, %int3, %int1 {{.*}} -> !torch.vtensor<[2,3],f32>
// CHECK: torch.prim.ListConstruct %[[END]], %[[START]]
func.func @decomposed(%x: !torch.vtensor<[2,5],f32>) -> !torch.vtensor<[2,5],f32> {
  %none = torch.constant.none
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %cut = torch.constant.int -2
  %end = torch.aten.slice.Tensor %x, %int1, %cut, %none, %int1 : !torch.vtensor<[2,5],f32>, !torch.int, !torch.int, !torch.none, !torch.int -> !torch.vtensor<[2,?],f32>
  %start = torch.aten.slice.Tensor %x, %int1, %int0, %cut, %int1 : !torch.vtensor<[2,5],f32>, !torch.int, !torch.int, !torch.int, !torch.int -> !torch.vtensor<[2,?],f32>
  %parts = torch.prim.ListConstruct %end, %start : (!torch.vtensor<[2,?],f32>, !torch.vtensor<[2,?],f32>) -> !torch.list<vtensor>
  %y = torch.aten.cat %parts, %int1 : !torch.list<vtensor>, !torch.int -> !torch.vtensor<[2,5],f32>
  return %y : !torch.vtensor<[2,5],f32>
}

// CHECK-LABEL: func.func @unknown_shift_stays(
// CHECK-COUNT-2: torch.aten.slice.Tensor {{.*}} -> !torch.vtensor<[2,?],f32>
func.func @unknown_shift_stays(%x: !torch.vtensor<[2,5],f32>, %cut: !torch.int) -> !torch.vtensor<[2,5],f32> {
  %none = torch.constant.none
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %end = torch.aten.slice.Tensor %x, %int1, %cut, %none, %int1 : !torch.vtensor<[2,5],f32>, !torch.int, !torch.int, !torch.none, !torch.int -> !torch.vtensor<[2,?],f32>
  %start = torch.aten.slice.Tensor %x, %int1, %int0, %cut, %int1 : !torch.vtensor<[2,5],f32>, !torch.int, !torch.int, !torch.int, !torch.int -> !torch.vtensor<[2,?],f32>
  %parts = torch.prim.ListConstruct %end, %start : (!torch.vtensor<[2,?],f32>, !torch.vtensor<[2,?],f32>) -> !torch.list<vtensor>
  %y = torch.aten.cat %parts, %int1 : !torch.list<vtensor>, !torch.int -> !torch.vtensor<[2,5],f32>
  return %y : !torch.vtensor<[2,5],f32>
}
