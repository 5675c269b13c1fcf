// RUN: torch-mlir-opt --torch-plan-layouts=print-plan %s 2>&1 >/dev/null | FileCheck %s --match-full-lines

// CHECK:      plan for @softmax, round 1
// CHECK-NEXT:   argument -> %0[2*3, 5]
// CHECK-NEXT:   torch.aten._softmax %0[a=3, b=5, c=2] -> %1[a=3, b=5, c=2], together c
// CHECK-NEXT:     candidates cab abc; choice cab
// CHECK-NEXT:   func.return %1[2, 3, 5]
// CHECK-NEXT:   leaves 0 permutes of 0 bytes
func.func @softmax(%x: !torch.vtensor<[6,5],f32>) -> !torch.vtensor<[2,3,5],f32> {
  %false = torch.constant.bool false
  %int0 = torch.constant.int 0
  %int2 = torch.constant.int 2
  %0 = torch.prims.split_dim %x, %int0, %int2 : !torch.vtensor<[6,5],f32>, !torch.int, !torch.int -> !torch.vtensor<[2,3,5],f32>
  %1 = torch.aten.movedim.int %0, %int0, %int2 : !torch.vtensor<[2,3,5],f32>, !torch.int, !torch.int -> !torch.vtensor<[3,5,2],f32>
  %2 = torch.aten._softmax %1, %int2, %false : !torch.vtensor<[3,5,2],f32>, !torch.int, !torch.bool -> !torch.vtensor<[3,5,2],f32>
  %3 = torch.aten.movedim.int %2, %int2, %int0 : !torch.vtensor<[3,5,2],f32>, !torch.int, !torch.int -> !torch.vtensor<[2,3,5],f32>
  return %3 : !torch.vtensor<[2,3,5],f32>
}
