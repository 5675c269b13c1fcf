// A shuffle goes through cats and slices, into the weights of the convolutions after them.
// RUN: torch-mlir-opt --torch-plan-layouts %s | FileCheck %s --implicit-check-not=aten.permute --implicit-check-not=aten.channel_shuffle

// CHECK-LABEL: func.func @through_a_cat(
// CHECK-DAG: dense<{{\[+}}1{{[], []+}}3{{[], []+}}5{{[], []+}}2{{[], []+}}4{{[], []+}}6{{[], []+}}7{{\]+}}>
// CHECK-DAG: torch.prim.ListConstruct %arg0, %arg1
// CHECK: torch.aten.convolution
func.func @through_a_cat(%x: !torch.vtensor<[1,6,2,3],si64>, %y: !torch.vtensor<[1,1,2,3],si64>) -> !torch.vtensor<[1,1,2,3],si64> {
  %weight = torch.vtensor.literal(dense<[[[[1]], [[2]], [[3]], [[4]], [[5]], [[6]], [[7]]]]> : tensor<1x7x1x1xsi64>) : !torch.vtensor<[1,7,1,1],si64>
  %int2 = torch.constant.int 2
  %shuffled = torch.aten.channel_shuffle %x, %int2 : !torch.vtensor<[1,6,2,3],si64>, !torch.int -> !torch.vtensor<[1,6,2,3],si64>
  %list_shuffled_y = torch.prim.ListConstruct %shuffled, %y : (!torch.vtensor<[1,6,2,3],si64>, !torch.vtensor<[1,1,2,3],si64>) -> !torch.list<vtensor>
  %int1 = torch.constant.int 1
  %joined = torch.aten.cat %list_shuffled_y, %int1 : !torch.list<vtensor>, !torch.int -> !torch.vtensor<[1,7,2,3],si64>
  %none = torch.constant.none
  %list_1_1 = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %int0 = torch.constant.int 0
  %list_0_0 = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %false = torch.constant.bool false
  %result = torch.aten.convolution %joined, %weight, %none, %list_1_1, %list_0_0, %list_1_1, %false, %list_0_0, %int1 : !torch.vtensor<[1,7,2,3],si64>, !torch.vtensor<[1,7,1,1],si64>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool, !torch.list<int>, !torch.int -> !torch.vtensor<[1,1,2,3],si64>
  return %result : !torch.vtensor<[1,1,2,3],si64>
}

// The first four channels after the shuffle are channels 0, 4, 1 and 5 before it.
// CHECK-LABEL: func.func @through_a_slice(
// CHECK-DAG: dense<{{\[+}}1{{[], []+}}3{{[], []+}}2{{[], []+}}4{{\]+}}>
// CHECK-DAG: torch.aten.slice.Tensor %arg0, %int1{{[_0-9]*}}, %int0{{[_0-9]*}}, %int2{{[_0-9]*}},
// CHECK-DAG: torch.aten.slice.Tensor %arg0, %int1{{[_0-9]*}}, %int4{{[_0-9]*}}, %int6{{[_0-9]*}},
// CHECK: torch.aten.convolution
func.func @through_a_slice(%x: !torch.vtensor<[1,8,2,3],si64>) -> !torch.vtensor<[1,1,2,3],si64> {
  %weight = torch.vtensor.literal(dense<[[[[1]], [[2]], [[3]], [[4]]]]> : tensor<1x4x1x1xsi64>) : !torch.vtensor<[1,4,1,1],si64>
  %int2 = torch.constant.int 2
  %shuffled = torch.aten.channel_shuffle %x, %int2 : !torch.vtensor<[1,8,2,3],si64>, !torch.int -> !torch.vtensor<[1,8,2,3],si64>
  %int1 = torch.constant.int 1
  %int0 = torch.constant.int 0
  %int4 = torch.constant.int 4
  %half = torch.aten.slice.Tensor %shuffled, %int1, %int0, %int4, %int1 : !torch.vtensor<[1,8,2,3],si64>, !torch.int, !torch.int, !torch.int, !torch.int -> !torch.vtensor<[1,4,2,3],si64>
  %none = torch.constant.none
  %list_1_1 = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %list_0_0 = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %false = torch.constant.bool false
  %result = torch.aten.convolution %half, %weight, %none, %list_1_1, %list_0_0, %list_1_1, %false, %list_0_0, %int1 : !torch.vtensor<[1,4,2,3],si64>, !torch.vtensor<[1,4,1,1],si64>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool, !torch.list<int>, !torch.int -> !torch.vtensor<[1,1,2,3],si64>
  return %result : !torch.vtensor<[1,1,2,3],si64>
}

// Each slice is rounded as the shuffled tensor was.
// CHECK-LABEL: func.func @through_a_fake_quantize(
// CHECK: %[[LOW:.*]] = torch.aten.slice.Tensor %arg0,
// CHECK: torch.aten.fake_quantize_per_tensor_affine %[[LOW]],
// CHECK: %[[HIGH:.*]] = torch.aten.slice.Tensor %arg0,
// CHECK: torch.aten.fake_quantize_per_tensor_affine %[[HIGH]],
// CHECK: torch.aten.convolution
func.func @through_a_fake_quantize(%x: !torch.vtensor<[1,8,2,3],f32>) -> !torch.vtensor<[1,1,2,3],f32> {
  %weight = torch.vtensor.literal(dense<[[[[1.0]], [[2.0]], [[3.0]], [[4.0]]]]> : tensor<1x4x1x1xf32>) : !torch.vtensor<[1,4,1,1],f32>
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int4 = torch.constant.int 4
  %scale = torch.constant.float 0.5
  %shuffled = torch.aten.channel_shuffle %x, %int2 : !torch.vtensor<[1,8,2,3],f32>, !torch.int -> !torch.vtensor<[1,8,2,3],f32>
  %rounded = torch.aten.fake_quantize_per_tensor_affine %shuffled, %scale, %int1, %int0, %int4 : !torch.vtensor<[1,8,2,3],f32>, !torch.float, !torch.int, !torch.int, !torch.int -> !torch.vtensor<[1,8,2,3],f32>
  %half = torch.aten.slice.Tensor %rounded, %int1, %int0, %int4, %int1 : !torch.vtensor<[1,8,2,3],f32>, !torch.int, !torch.int, !torch.int, !torch.int -> !torch.vtensor<[1,4,2,3],f32>
  %none = torch.constant.none
  %list_1_1 = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %list_0_0 = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %false = torch.constant.bool false
  %result = torch.aten.convolution %half, %weight, %none, %list_1_1, %list_0_0, %list_1_1, %false, %list_0_0, %int1 : !torch.vtensor<[1,4,2,3],f32>, !torch.vtensor<[1,4,1,1],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool, !torch.list<int>, !torch.int -> !torch.vtensor<[1,1,2,3],f32>
  return %result : !torch.vtensor<[1,1,2,3],f32>
}
