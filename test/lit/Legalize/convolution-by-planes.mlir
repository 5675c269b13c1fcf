// RUN: torch-mlir-opt --torch-legalize-for-target='target=tosa max-rank=4' %s | FileCheck %s
// RUN: torch-mlir-opt --torch-legalize-for-target=target=tosa %s | FileCheck %s --check-prefix=WHOLE

// CHECK-COUNT-3: torch.aten.convolution {{.*}} : !torch.vtensor<[4,2,7,8],f32>, !torch.vtensor<[5,2,2,2],f32>, {{.*}} -> !torch.vtensor<[4,5,6,7],f32>
// CHECK-NOT: torch.aten.convolution
// WHOLE: torch.aten.convolution {{.*}} -> !torch.vtensor<[1,5,4,6,7],f32>
func.func @three_taps_deep(%x: !torch.vtensor<[2,6,7,8],f32>) -> !torch.vtensor<[5,4,6,7],f32> {
  %none = torch.constant.none
  %false = torch.constant.bool false
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %ones = torch.prim.ListConstruct %int1, %int1, %int1 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %zeros = torch.prim.ListConstruct %int0, %int0, %int0 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %w = torch.vtensor.literal(dense<0.5> : tensor<5x2x3x2x2xf32>) : !torch.vtensor<[5,2,3,2,2],f32>
  %batch = torch.aten.unsqueeze %x, %int0 : !torch.vtensor<[2,6,7,8],f32>, !torch.int -> !torch.vtensor<[1,2,6,7,8],f32>
  %y = torch.aten.convolution %batch, %w, %none, %ones, %zeros, %ones, %false, %zeros, %int1 : !torch.vtensor<[1,2,6,7,8],f32>, !torch.vtensor<[5,2,3,2,2],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool, !torch.list<int>, !torch.int -> !torch.vtensor<[1,5,4,6,7],f32>
  %volume = torch.aten.squeeze.dim %y, %int0 : !torch.vtensor<[1,5,4,6,7],f32>, !torch.int -> !torch.vtensor<[5,4,6,7],f32>
  return %volume : !torch.vtensor<[5,4,6,7],f32>
}
