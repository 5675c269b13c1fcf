// RUN: torch-mlir-opt --torch-fold-permutes %s | FileCheck %s --implicit-check-not=torch.aten.convolution
// RUN: torch-mlir-opt --torch-fold-permutes=absorb=all %s | FileCheck %s --check-prefix=KEPT

// CHECK-LABEL: func.func @dense(
// CHECK: torch.aten.cat {{.*}} -> !torch.vtensor<[1,14,14,144],f32>
// CHECK: torch.aten.mm {{.*}} -> !torch.vtensor<[196,64],f32>
// KEPT: torch.aten.convolution
func.func @dense(%x: !torch.vtensor<[1,16,16,16],f32>) -> !torch.vtensor<[1,64,14,14],f32> {
  %none = torch.constant.none
  %false = torch.constant.bool false
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %zeros = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %ones = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %w = torch.vtensor.literal(dense<0.5> : tensor<64x16x3x3xf32>) : !torch.vtensor<[64,16,3,3],f32>
  %y = torch.aten.convolution %x, %w, %none, %ones, %zeros, %ones, %false, %zeros, %int1 : !torch.vtensor<[1,16,16,16],f32>, !torch.vtensor<[64,16,3,3],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool, !torch.list<int>, !torch.int -> !torch.vtensor<[1,64,14,14],f32>
  return %y : !torch.vtensor<[1,64,14,14],f32>
}
