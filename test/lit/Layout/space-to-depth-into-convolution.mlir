// A convolution of windows is a strided convolution of their image.
// RUN: torch-mlir-opt --torch-plan-layouts='target=tosa channels-last-io' %s | FileCheck %s
// RUN: torch-mlir-opt --torch-plan-layouts='target=tosa channels-last-io absorb=none' %s | FileCheck %s --check-prefix=OFF
// RUN: torch-mlir-opt --torch-plan-layouts=channels-last-io %s | FileCheck %s --check-prefix=OFF
// OFF-NOT: torch.aten.convolution

// CHECK-LABEL: func.func @unshuffle(
// CHECK: torch.aten.convolution {{.*}} : !torch.vtensor<[1,3,8,12],f32>, !torch.vtensor<[5,3,6,6],f32>,
func.func @unshuffle(%x: !torch.vtensor<[1,3,8,12],f32>) -> !torch.vtensor<[1,5,2,4],f32> {
  %int2 = torch.constant.int 2
  %deep = torch.aten.pixel_unshuffle %x, %int2 : !torch.vtensor<[1,3,8,12],f32>, !torch.int -> !torch.vtensor<[1,12,4,6],f32>
  %weight = torch.vtensor.literal(dense<1.0> : tensor<5x12x3x3xf32>) : !torch.vtensor<[5,12,3,3],f32>
  %none = torch.constant.none
  %int1 = torch.constant.int 1
  %list_1_1 = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %int0 = torch.constant.int 0
  %list_0_0 = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %convolved = torch.aten.conv2d %deep, %weight, %none, %list_1_1, %list_0_0, %list_1_1, %int1 : !torch.vtensor<[1,12,4,6],f32>, !torch.vtensor<[5,12,3,3],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.int -> !torch.vtensor<[1,5,2,4],f32>
  return %convolved : !torch.vtensor<[1,5,2,4],f32>
}

// CHECK-LABEL: func.func @slices_in_any_order(
// CHECK: dense<{{\[+}}0.000000e+00{{[], []+}}1.000000e+00{{[], []+}}2.000000e+00
// CHECK-NOT: torch.aten.cat
// CHECK: torch.aten.convolution {{.*}} : !torch.vtensor<[1,1,2,6],f32>, !torch.vtensor<[1,1,1,3],f32>,
func.func @slices_in_any_order(%x: !torch.vtensor<[1,1,2,6],f32>) -> !torch.vtensor<[1,1,2,2],f32> {
  %int3 = torch.constant.int 3
  %int1 = torch.constant.int 1
  %int6 = torch.constant.int 6
  %phase1 = torch.aten.slice.Tensor %x, %int3, %int1, %int6, %int3 : !torch.vtensor<[1,1,2,6],f32>, !torch.int, !torch.int, !torch.int, !torch.int -> !torch.vtensor<[1,1,2,2],f32>
  %int2 = torch.constant.int 2
  %phase2 = torch.aten.slice.Tensor %x, %int3, %int2, %int6, %int3 : !torch.vtensor<[1,1,2,6],f32>, !torch.int, !torch.int, !torch.int, !torch.int -> !torch.vtensor<[1,1,2,2],f32>
  %int0 = torch.constant.int 0
  %phase0 = torch.aten.slice.Tensor %x, %int3, %int0, %int6, %int3 : !torch.vtensor<[1,1,2,6],f32>, !torch.int, !torch.int, !torch.int, !torch.int -> !torch.vtensor<[1,1,2,2],f32>
  %parts = torch.prim.ListConstruct %phase1, %phase2, %phase0 : (!torch.vtensor<[1,1,2,2],f32>, !torch.vtensor<[1,1,2,2],f32>, !torch.vtensor<[1,1,2,2],f32>) -> !torch.list<vtensor>
  %joined = torch.aten.cat %parts, %int1 : !torch.list<vtensor>, !torch.int -> !torch.vtensor<[1,3,2,2],f32>
  %weight = torch.vtensor.literal(dense<[[[[1.0]], [[2.0]], [[0.0]]]]> : tensor<1x3x1x1xf32>) : !torch.vtensor<[1,3,1,1],f32>
  %none = torch.constant.none
  %list_1_1 = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %list_0_0 = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %convolved = torch.aten.conv2d %joined, %weight, %none, %list_1_1, %list_0_0, %list_1_1, %int1 : !torch.vtensor<[1,3,2,2],f32>, !torch.vtensor<[1,3,1,1],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.int -> !torch.vtensor<[1,1,2,2],f32>
  return %convolved : !torch.vtensor<[1,1,2,2],f32>
}

// CHECK-LABEL: func.func @uneven_taps_stay(
// CHECK: torch.aten.conv2d
func.func @uneven_taps_stay(%x: !torch.vtensor<[1,3,8,12],f32>) -> !torch.vtensor<[1,5,2,4],f32> {
  %int2 = torch.constant.int 2
  %deep = torch.aten.pixel_unshuffle %x, %int2 : !torch.vtensor<[1,3,8,12],f32>, !torch.int -> !torch.vtensor<[1,12,4,6],f32>
  %weight = torch.vtensor.literal(dense<1.0> : tensor<5x12x2x2xf32>) : !torch.vtensor<[5,12,2,2],f32>
  %none = torch.constant.none
  %int1 = torch.constant.int 1
  %list_1_1 = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %int0 = torch.constant.int 0
  %list_0_0 = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %list_2_2 = torch.prim.ListConstruct %int2, %int2 : (!torch.int, !torch.int) -> !torch.list<int>
  %convolved = torch.aten.conv2d %deep, %weight, %none, %list_1_1, %list_0_0, %list_2_2, %int1 : !torch.vtensor<[1,12,4,6],f32>, !torch.vtensor<[5,12,2,2],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.int -> !torch.vtensor<[1,5,2,4],f32>
  return %convolved : !torch.vtensor<[1,5,2,4],f32>
}
