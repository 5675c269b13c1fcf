// TOSA has no 1-D convolution or pool. As 2-D ops, their transposes can cancel.
// RUN: torch-mlir-opt --torch-legalize-for-target=target=tosa %s | FileCheck %s

// CHECK-LABEL: func.func @convolution(
// CHECK: torch.aten.conv2d {{.*}} : !torch.vtensor<[1,2,1,8],f32>, !torch.vtensor<[3,2,1,2],f32>, {{.*}} -> !torch.vtensor<[1,3,1,5],f32>
func.func @convolution(%x: !torch.vtensor<[1,2,8],f32>) -> !torch.vtensor<[1,3,5],f32> {
  %weight = torch.vtensor.literal(dense<1.0> : tensor<3x2x2xf32>) : !torch.vtensor<[3,2,2],f32>
  %none = torch.constant.none
  %int2 = torch.constant.int 2
  %list_2 = torch.prim.ListConstruct %int2 : (!torch.int) -> !torch.list<int>
  %int1 = torch.constant.int 1
  %list_1 = torch.prim.ListConstruct %int1 : (!torch.int) -> !torch.list<int>
  %result = torch.aten.conv1d %x, %weight, %none, %list_2, %list_1, %list_1, %int1 : !torch.vtensor<[1,2,8],f32>, !torch.vtensor<[3,2,2],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.int -> !torch.vtensor<[1,3,5],f32>
  return %result : !torch.vtensor<[1,3,5],f32>
}

// CHECK-LABEL: func.func @pool(
// CHECK: %[[WINDOW:.*]] = torch.prim.ListConstruct %int1{{[_0-9]*}}, %int4{{[_0-9]*}} :
// CHECK: torch.aten.max_pool2d %{{.*}}, %[[WINDOW]], {{.*}} -> !torch.vtensor<[1,3,1,3],f32>
func.func @pool(%x: !torch.vtensor<[1,3,8],f32>) -> !torch.vtensor<[1,3,3],f32> {
  %int4 = torch.constant.int 4
  %list_4 = torch.prim.ListConstruct %int4 : (!torch.int) -> !torch.list<int>
  %int2 = torch.constant.int 2
  %list_2 = torch.prim.ListConstruct %int2 : (!torch.int) -> !torch.list<int>
  %int0 = torch.constant.int 0
  %list_0 = torch.prim.ListConstruct %int0 : (!torch.int) -> !torch.list<int>
  %int1 = torch.constant.int 1
  %list_1 = torch.prim.ListConstruct %int1 : (!torch.int) -> !torch.list<int>
  %false = torch.constant.bool false
  %result = torch.aten.max_pool1d %x, %list_4, %list_2, %list_0, %list_1, %false : !torch.vtensor<[1,3,8],f32>, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool -> !torch.vtensor<[1,3,3],f32>
  return %result : !torch.vtensor<[1,3,3],f32>
}

// CHECK-LABEL: func.func @dynamic_length_stays(
// CHECK: torch.aten.max_pool1d
func.func @dynamic_length_stays(%x: !torch.vtensor<[1,3,?],f32>) -> !torch.vtensor<[1,3,?],f32> {
  %int4 = torch.constant.int 4
  %list_4 = torch.prim.ListConstruct %int4 : (!torch.int) -> !torch.list<int>
  %int2 = torch.constant.int 2
  %list_2 = torch.prim.ListConstruct %int2 : (!torch.int) -> !torch.list<int>
  %int0 = torch.constant.int 0
  %list_0 = torch.prim.ListConstruct %int0 : (!torch.int) -> !torch.list<int>
  %int1 = torch.constant.int 1
  %list_1 = torch.prim.ListConstruct %int1 : (!torch.int) -> !torch.list<int>
  %false = torch.constant.bool false
  %result = torch.aten.max_pool1d %x, %list_4, %list_2, %list_0, %list_1, %false : !torch.vtensor<[1,3,?],f32>, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool -> !torch.vtensor<[1,3,?],f32>
  return %result : !torch.vtensor<[1,3,?],f32>
}
