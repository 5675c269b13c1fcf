// TOSA's lowering takes up to 31 groups, and none in a transposed or 3-D convolution.
// RUN: torch-mlir-opt --torch-legalize-for-target=target=tosa %s | FileCheck %s

// CHECK-LABEL: func.func @many(
// CHECK: torch.aten.convolution {{.*}} -> !torch.vtensor<[1,48,2,2],f32>
// CHECK: torch.aten.convolution {{.*}} -> !torch.vtensor<[1,51,2,2],f32>
// CHECK: torch.aten.cat
func.func @many(%x: !torch.vtensor<[1,66,4,4],f32>, %w: !torch.vtensor<[99,2,3,3],f32>) -> !torch.vtensor<[1,99,2,2],f32> {
  %none = torch.constant.none
  %transposed = torch.constant.bool false
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %int33 = torch.constant.int 33
  %stride = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %zeros = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %dilation = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %y = torch.aten.convolution %x, %w, %none, %stride, %zeros, %dilation, %transposed, %zeros, %int33 : !torch.vtensor<[1,66,4,4],f32>, !torch.vtensor<[99,2,3,3],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool, !torch.list<int>, !torch.int -> !torch.vtensor<[1,99,2,2],f32>
  return %y : !torch.vtensor<[1,99,2,2],f32>
}

// CHECK-LABEL: func.func @transposed(
// CHECK-COUNT-2: torch.aten.convolution {{.*}} -> !torch.vtensor<[1,3,8,8],f32>
// CHECK: torch.aten.cat
func.func @transposed(%x: !torch.vtensor<[1,4,4,4],f32>, %w: !torch.vtensor<[4,3,2,2],f32>) -> !torch.vtensor<[1,6,8,8],f32> {
  %none = torch.constant.none
  %transposed = torch.constant.bool true
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %stride = torch.prim.ListConstruct %int2, %int2 : (!torch.int, !torch.int) -> !torch.list<int>
  %zeros = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %dilation = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %y = torch.aten.convolution %x, %w, %none, %stride, %zeros, %dilation, %transposed, %zeros, %int2 : !torch.vtensor<[1,4,4,4],f32>, !torch.vtensor<[4,3,2,2],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool, !torch.list<int>, !torch.int -> !torch.vtensor<[1,6,8,8],f32>
  return %y : !torch.vtensor<[1,6,8,8],f32>
}

// CHECK-LABEL: func.func @volume(
// CHECK-COUNT-2: torch.aten.convolution {{.*}} -> !torch.vtensor<[1,1,3,3,3],f32>
// CHECK: torch.aten.cat
func.func @volume(%x: !torch.vtensor<[1,2,4,4,4],f32>, %w: !torch.vtensor<[2,1,2,2,2],f32>) -> !torch.vtensor<[1,2,3,3,3],f32> {
  %none = torch.constant.none
  %transposed = torch.constant.bool false
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %stride = torch.prim.ListConstruct %int1, %int1, %int1 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %zeros = torch.prim.ListConstruct %int0, %int0, %int0 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %dilation = torch.prim.ListConstruct %int1, %int1, %int1 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %y = torch.aten.convolution %x, %w, %none, %stride, %zeros, %dilation, %transposed, %zeros, %int2 : !torch.vtensor<[1,2,4,4,4],f32>, !torch.vtensor<[2,1,2,2,2],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool, !torch.list<int>, !torch.int -> !torch.vtensor<[1,2,3,3,3],f32>
  return %y : !torch.vtensor<[1,2,3,3,3],f32>
}

// CHECK-LABEL: func.func @depthwise_stays(
// CHECK-NOT: torch.aten.slice
// CHECK: torch.aten.convolution {{.*}} -> !torch.vtensor<[1,64,2,2],f32>
func.func @depthwise_stays(%x: !torch.vtensor<[1,64,4,4],f32>, %w: !torch.vtensor<[64,1,3,3],f32>) -> !torch.vtensor<[1,64,2,2],f32> {
  %none = torch.constant.none
  %transposed = torch.constant.bool false
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %int64 = torch.constant.int 64
  %stride = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %zeros = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %dilation = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %y = torch.aten.convolution %x, %w, %none, %stride, %zeros, %dilation, %transposed, %zeros, %int64 : !torch.vtensor<[1,64,4,4],f32>, !torch.vtensor<[64,1,3,3],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool, !torch.list<int>, !torch.int -> !torch.vtensor<[1,64,2,2],f32>
  return %y : !torch.vtensor<[1,64,2,2],f32>
}

// CHECK-LABEL: func.func @wrong_type_stays(
// CHECK-NOT: torch.aten.slice
// CHECK: torch.aten.convolution {{.*}} -> !torch.vtensor<[1,99,5,5],f32>
func.func @wrong_type_stays(%x: !torch.vtensor<[1,66,4,4],f32>, %w: !torch.vtensor<[99,2,3,3],f32>) -> !torch.vtensor<[1,99,5,5],f32> {
  %none = torch.constant.none
  %transposed = torch.constant.bool false
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %int33 = torch.constant.int 33
  %stride = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %zeros = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %dilation = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %y = torch.aten.convolution %x, %w, %none, %stride, %zeros, %dilation, %transposed, %zeros, %int33 : !torch.vtensor<[1,66,4,4],f32>, !torch.vtensor<[99,2,3,3],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool, !torch.list<int>, !torch.int -> !torch.vtensor<[1,99,5,5],f32>
  return %y : !torch.vtensor<[1,99,5,5],f32>
}
