// TOSA has no depthwise or dilated transposed convolution.
// RUN: torch-mlir-opt --torch-legalize-for-target=target=tosa %s | FileCheck %s

// CHECK-LABEL: func.func @depthwise(
// CHECK: torch.aten.flip
// CHECK: torch.aten.constant_pad_nd
// CHECK: torch.aten.convolution {{.*}}, %false{{.*}} : !torch.vtensor<[1,4,7,11],f32>, {{.*}} -> !torch.vtensor<[1,4,6,10],f32>
func.func @depthwise(%x: !torch.vtensor<[1,4,3,5],f32>, %w: !torch.vtensor<[4,1,2,2],f32>) -> !torch.vtensor<[1,4,6,10],f32> {
  %none = torch.constant.none
  %transposed = torch.constant.bool true
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int4 = torch.constant.int 4
  %stride = torch.prim.ListConstruct %int2, %int2 : (!torch.int, !torch.int) -> !torch.list<int>
  %zeros = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %dilation = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %y = torch.aten.convolution %x, %w, %none, %stride, %zeros, %dilation, %transposed, %zeros, %int4 : !torch.vtensor<[1,4,3,5],f32>, !torch.vtensor<[4,1,2,2],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool, !torch.list<int>, !torch.int -> !torch.vtensor<[1,4,6,10],f32>
  return %y : !torch.vtensor<[1,4,6,10],f32>
}

// CHECK-LABEL: func.func @dilated(
// CHECK: torch.aten.convolution {{.*}}, %false{{.*}} : !torch.vtensor<[1,4,3,5],f32>, !torch.vtensor<[3,4,2,2],f32>
func.func @dilated(%x: !torch.vtensor<[1,4,3,5],f32>, %w: !torch.vtensor<[4,3,2,2],f32>) -> !torch.vtensor<[1,3,5,7],f32> {
  %none = torch.constant.none
  %transposed = torch.constant.bool true
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %stride = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %zeros = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %dilation = torch.prim.ListConstruct %int2, %int2 : (!torch.int, !torch.int) -> !torch.list<int>
  %y = torch.aten.convolution %x, %w, %none, %stride, %zeros, %dilation, %transposed, %zeros, %int1 : !torch.vtensor<[1,4,3,5],f32>, !torch.vtensor<[4,3,2,2],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool, !torch.list<int>, !torch.int -> !torch.vtensor<[1,3,5,7],f32>
  return %y : !torch.vtensor<[1,3,5,7],f32>
}

// CHECK-LABEL: func.func @plain_stays(
// CHECK-NOT: torch.aten.flip
// CHECK: torch.aten.convolution {{.*}}, %true
func.func @plain_stays(%x: !torch.vtensor<[1,4,3,5],f32>, %w: !torch.vtensor<[4,3,2,2],f32>) -> !torch.vtensor<[1,3,6,10],f32> {
  %none = torch.constant.none
  %transposed = torch.constant.bool true
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %stride = torch.prim.ListConstruct %int2, %int2 : (!torch.int, !torch.int) -> !torch.list<int>
  %zeros = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %dilation = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %y = torch.aten.convolution %x, %w, %none, %stride, %zeros, %dilation, %transposed, %zeros, %int1 : !torch.vtensor<[1,4,3,5],f32>, !torch.vtensor<[4,3,2,2],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool, !torch.list<int>, !torch.int -> !torch.vtensor<[1,3,6,10],f32>
  return %y : !torch.vtensor<[1,3,6,10],f32>
}

// An infinite weight would make a NaN of each zero between the pixels.
// CHECK-LABEL: func.func @infinite_weight(
// CHECK-NOT: torch.aten.flip
// CHECK: torch.aten.convolution {{.*}}, %true
func.func @infinite_weight(%x: !torch.vtensor<[1,2,3,5],f32>) -> !torch.vtensor<[1,2,5,9],f32> {
  %w = torch.vtensor.literal(dense<[[[[1.0]]], [[[0xFF800000]]]]> : tensor<2x1x1x1xf32>) : !torch.vtensor<[2,1,1,1],f32>
  %none = torch.constant.none
  %transposed = torch.constant.bool true
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %stride = torch.prim.ListConstruct %int2, %int2 : (!torch.int, !torch.int) -> !torch.list<int>
  %zeros = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %dilation = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %y = torch.aten.convolution %x, %w, %none, %stride, %zeros, %dilation, %transposed, %zeros, %int2 : !torch.vtensor<[1,2,3,5],f32>, !torch.vtensor<[2,1,1,1],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool, !torch.list<int>, !torch.int -> !torch.vtensor<[1,2,5,9],f32>
  return %y : !torch.vtensor<[1,2,5,9],f32>
}
