// What the presets allow: linalg counts bytes alone and reshapes dynamic sizes; the others do neither.
// RUN: torch-mlir-opt --torch-fold-permutes=target=linalg %s | FileCheck %s --check-prefixes=CHECK,LINALG --implicit-check-not=aten.permute
// RUN: torch-mlir-opt --torch-fold-permutes=target=stablehlo %s | FileCheck %s --check-prefixes=CHECK,STRICT --implicit-check-not=aten.permute
// RUN: torch-mlir-opt --torch-fold-permutes=target=tosa %s | FileCheck %s --check-prefixes=CHECK,STRICT --implicit-check-not=aten.permute

// CHECK-LABEL: func.func @one_large_permute_or_two_small(
// LINALG-COUNT-2: torch.aten.permute {{.*}} -> !torch.vtensor<[2,4,3],f32>
// STRICT: torch.aten.permute %arg0
func.func @one_large_permute_or_two_small(%x: !torch.vtensor<[3,16,4],f32>) -> (!torch.vtensor<[2,4,3],f32>, !torch.vtensor<[2,4,3],f32>) {
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int0 = torch.constant.int 0
  %list_1_2_0 = torch.prim.ListConstruct %int1, %int2, %int0 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %moved = torch.aten.permute %x, %list_1_2_0 : !torch.vtensor<[3,16,4],f32>, !torch.list<int> -> !torch.vtensor<[16,4,3],f32>
  %head = torch.aten.slice.Tensor %moved, %int0, %int0, %int2, %int1 : !torch.vtensor<[16,4,3],f32>, !torch.int, !torch.int, !torch.int, !torch.int -> !torch.vtensor<[2,4,3],f32>
  %int14 = torch.constant.int 14
  %int16 = torch.constant.int 16
  %tail = torch.aten.slice.Tensor %moved, %int0, %int14, %int16, %int1 : !torch.vtensor<[16,4,3],f32>, !torch.int, !torch.int, !torch.int, !torch.int -> !torch.vtensor<[2,4,3],f32>
  return %head, %tail : !torch.vtensor<[2,4,3],f32>, !torch.vtensor<[2,4,3],f32>
}

// CHECK-LABEL: func.func @unit_dim_beside_a_dynamic_one(
// LINALG: torch.aten.{{(un)?}}squeeze
// STRICT: torch.aten.permute %arg0
func.func @unit_dim_beside_a_dynamic_one(%x: !torch.vtensor<[1,?,4],f32>) -> !torch.vtensor<[?,4,1],f32> {
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int0 = torch.constant.int 0
  %list_1_2_0 = torch.prim.ListConstruct %int1, %int2, %int0 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %moved = torch.aten.permute %x, %list_1_2_0 : !torch.vtensor<[1,?,4],f32>, !torch.list<int> -> !torch.vtensor<[?,4,1],f32>
  return %moved : !torch.vtensor<[?,4,1],f32>
}
