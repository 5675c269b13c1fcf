// A convolution keeps its dims in place, but a reordering of channels goes into its weights.
// RUN: torch-mlir-opt --torch-fold-permutes %s | FileCheck %s --implicit-check-not=aten.permute --implicit-check-not=aten.channel_shuffle

// CHECK-LABEL: func.func @shuffle_before(
// CHECK: %[[WEIGHT:.*]] = torch.vtensor.literal(dense<{{\[+}}1{{[], []+}}3{{[], []+}}5{{[], []+}}2{{[], []+}}4{{[], []+}}6{{\]+}}>
// CHECK: torch.aten.convolution %arg0, %[[WEIGHT]],
func.func @shuffle_before(%x: !torch.vtensor<[1,6,4,5],si64>) -> !torch.vtensor<[1,1,4,5],si64> {
  %weight = torch.vtensor.literal(dense<[[[[1]], [[2]], [[3]], [[4]], [[5]], [[6]]]]> : tensor<1x6x1x1xsi64>) : !torch.vtensor<[1,6,1,1],si64>
  %int2 = torch.constant.int 2
  %shuffled = torch.aten.channel_shuffle %x, %int2 : !torch.vtensor<[1,6,4,5],si64>, !torch.int -> !torch.vtensor<[1,6,4,5],si64>
  %none = torch.constant.none
  %int1 = torch.constant.int 1
  %list_1_1 = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %int0 = torch.constant.int 0
  %list_0_0 = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %false = torch.constant.bool false
  %result = torch.aten.convolution %shuffled, %weight, %none, %list_1_1, %list_0_0, %list_1_1, %false, %list_0_0, %int1 : !torch.vtensor<[1,6,4,5],si64>, !torch.vtensor<[1,6,1,1],si64>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool, !torch.list<int>, !torch.int -> !torch.vtensor<[1,1,4,5],si64>
  return %result : !torch.vtensor<[1,1,4,5],si64>
}

// CHECK-LABEL: func.func @shuffle_after(
// CHECK-DAG: %[[WEIGHT:.*]] = torch.vtensor.literal(dense<{{\[+}}1{{[], []+}}4{{[], []+}}2{{[], []+}}5{{[], []+}}3{{[], []+}}6{{\]+}}> : tensor<6x1x1x1xsi64>
// CHECK-DAG: %[[BIAS:.*]] = torch.vtensor.literal(dense<[1, 4, 2, 5, 3, 6]>
// CHECK: torch.aten.convolution %arg0, %[[WEIGHT]], %[[BIAS]],
func.func @shuffle_after(%x: !torch.vtensor<[1,1,4,5],si64>) -> !torch.vtensor<[1,6,4,5],si64> {
  %weight = torch.vtensor.literal(dense<[[[[1]]], [[[2]]], [[[3]]], [[[4]]], [[[5]]], [[[6]]]]> : tensor<6x1x1x1xsi64>) : !torch.vtensor<[6,1,1,1],si64>
  %bias = torch.vtensor.literal(dense<[1, 2, 3, 4, 5, 6]> : tensor<6xsi64>) : !torch.vtensor<[6],si64>
  %int1 = torch.constant.int 1
  %list_1_1 = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %int0 = torch.constant.int 0
  %list_0_0 = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %false = torch.constant.bool false
  %result = torch.aten.convolution %x, %weight, %bias, %list_1_1, %list_0_0, %list_1_1, %false, %list_0_0, %int1 : !torch.vtensor<[1,1,4,5],si64>, !torch.vtensor<[6,1,1,1],si64>, !torch.vtensor<[6],si64>, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool, !torch.list<int>, !torch.int -> !torch.vtensor<[1,6,4,5],si64>
  %int2 = torch.constant.int 2
  %shuffled = torch.aten.channel_shuffle %result, %int2 : !torch.vtensor<[1,6,4,5],si64>, !torch.int -> !torch.vtensor<[1,6,4,5],si64>
  return %shuffled : !torch.vtensor<[1,6,4,5],si64>
}

// CHECK-LABEL: func.func @channels_last_needs_its_permute(
// CHECK: %[[FIRST:.*]] = torch.aten.permute %arg0
// CHECK: torch.aten.convolution %[[FIRST]],
func.func @channels_last_needs_its_permute(%x: !torch.vtensor<[1,4,5,2],f32>) -> !torch.vtensor<[1,3,2,3],f32> {
  %weight = torch.vtensor.literal(dense<1.0> : tensor<3x2x3x3xf32>) : !torch.vtensor<[3,2,3,3],f32>
  %int0 = torch.constant.int 0
  %int3 = torch.constant.int 3
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %list_0_3_1_2 = torch.prim.ListConstruct %int0, %int3, %int1, %int2 : (!torch.int, !torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %first = torch.aten.permute %x, %list_0_3_1_2 : !torch.vtensor<[1,4,5,2],f32>, !torch.list<int> -> !torch.vtensor<[1,2,4,5],f32>
  %none = torch.constant.none
  %list_1_1 = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %list_0_0 = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %false = torch.constant.bool false
  %result = torch.aten.convolution %first, %weight, %none, %list_1_1, %list_0_0, %list_1_1, %false, %list_0_0, %int1 : !torch.vtensor<[1,2,4,5],f32>, !torch.vtensor<[3,2,3,3],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool, !torch.list<int>, !torch.int -> !torch.vtensor<[1,3,2,3],f32>
  return %result : !torch.vtensor<[1,3,2,3],f32>
}
