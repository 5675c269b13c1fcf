// The amounts of a constant pad are listed from the last dim, and follow their dims.
// RUN: torch-mlir-opt --torch-fold-permutes %s | FileCheck %s --implicit-check-not=aten.permute

// CHECK-LABEL: func.func @constant(
// CHECK: %[[AMOUNTS:.*]] = torch.prim.ListConstruct %int3, %int4, %int0{{[_0-9]*}}, %int0{{[_0-9]*}}, %int1, %int2 :
// CHECK: torch.aten.constant_pad_nd %arg0, %[[AMOUNTS]], {{.*}} -> !torch.vtensor<[5,3,11],f32>
func.func @constant(%x: !torch.vtensor<[2,3,4],f32>) -> !torch.vtensor<[5,3,11],f32> {
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int0 = torch.constant.int 0
  %list_1_2_0 = torch.prim.ListConstruct %int1, %int2, %int0 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %moved = torch.aten.permute %x, %list_1_2_0 : !torch.vtensor<[2,3,4],f32>, !torch.list<int> -> !torch.vtensor<[3,4,2],f32>
  %int3 = torch.constant.int 3
  %int4 = torch.constant.int 4
  %list_1_2_3_4 = torch.prim.ListConstruct %int1, %int2, %int3, %int4 : (!torch.int, !torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %float0.5 = torch.constant.float 0.5
  %padded = torch.aten.constant_pad_nd %moved, %list_1_2_3_4, %float0.5 : !torch.vtensor<[3,4,2],f32>, !torch.list<int>, !torch.float -> !torch.vtensor<[3,11,5],f32>
  %list_2_0_1 = torch.prim.ListConstruct %int2, %int0, %int1 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %back = torch.aten.permute %padded, %list_2_0_1 : !torch.vtensor<[3,11,5],f32>, !torch.list<int> -> !torch.vtensor<[5,3,11],f32>
  return %back : !torch.vtensor<[5,3,11],f32>
}

// CHECK-LABEL: func.func @permute_goes_before_the_growth(
// CHECK: %[[MOVED:.*]] = torch.aten.permute %arg0
// CHECK: torch.aten.constant_pad_nd %[[MOVED]], {{.*}} -> !torch.vtensor<[3,7,2],f32>
func.func @permute_goes_before_the_growth(%x: !torch.vtensor<[2,3,4],f32>) -> !torch.vtensor<[3,7,2],f32> {
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %list_1_2 = torch.prim.ListConstruct %int1, %int2 : (!torch.int, !torch.int) -> !torch.list<int>
  %float0.5 = torch.constant.float 0.5
  %padded = torch.aten.constant_pad_nd %x, %list_1_2, %float0.5 : !torch.vtensor<[2,3,4],f32>, !torch.list<int>, !torch.float -> !torch.vtensor<[2,3,7],f32>
  %int0 = torch.constant.int 0
  %list_1_2_0 = torch.prim.ListConstruct %int1, %int2, %int0 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %moved = torch.aten.permute %padded, %list_1_2_0 : !torch.vtensor<[2,3,7],f32>, !torch.list<int> -> !torch.vtensor<[3,7,2],f32>
  return %moved : !torch.vtensor<[3,7,2],f32>
}
