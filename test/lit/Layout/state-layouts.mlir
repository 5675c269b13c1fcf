// RUN: torch-mlir-opt --torch-plan-layouts %s | FileCheck %s --implicit-check-not=aten.permute

// CHECK-LABEL: func.func @rotating(
// CHECK-SAME: %arg1: !torch.vtensor<[2,3,2],f32>) -> (!torch.vtensor<[2,3,2],f32>, !torch.vtensor<[2,3,2],f32>)
// CHECK-SAME: name = "kept", order = [1, 2, 0], value = dense<{{\[\[\[}}0.000000e+00, 6.000000e+00], [1.000000e+00, 7.000000e+00]
func.func @rotating(%x: !torch.vtensor<[2,3,2],f32>, %kept: !torch.vtensor<[2,2,3],f32>) -> (!torch.vtensor<[2,3,2],f32>, !torch.vtensor<[2,2,3],f32>)
    attributes {torch_layout.state = [{name = "kept", value = dense<[[[0., 1., 2.], [3., 4., 5.]], [[6., 7., 8.], [9., 10., 11.]]]> : tensor<2x2x3xf32>}]} {
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %there = torch.prim.ListConstruct %int1, %int2, %int0 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %back = torch.prim.ListConstruct %int2, %int0, %int1 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %read = torch.aten.permute %kept, %there : !torch.vtensor<[2,2,3],f32>, !torch.list<int> -> !torch.vtensor<[2,3,2],f32>
  %y = torch.aten.mul.Tensor %read, %x : !torch.vtensor<[2,3,2],f32>, !torch.vtensor<[2,3,2],f32> -> !torch.vtensor<[2,3,2],f32>
  %next = torch.aten.permute %y, %back : !torch.vtensor<[2,3,2],f32>, !torch.list<int> -> !torch.vtensor<[2,2,3],f32>
  return %y, %next : !torch.vtensor<[2,3,2],f32>, !torch.vtensor<[2,2,3],f32>
}

// CHECK-LABEL: func.func @nothing_to_gain(
// CHECK-NOT: order =
func.func @nothing_to_gain(%x: !torch.vtensor<[2,3],f32>, %kept: !torch.vtensor<[2,3],f32>) -> !torch.vtensor<[2,3],f32>
    attributes {torch_layout.state = [{name = "kept", value = dense<1.0> : tensor<2x3xf32>}]} {
  %next = torch.aten.mul.Tensor %kept, %x : !torch.vtensor<[2,3],f32>, !torch.vtensor<[2,3],f32> -> !torch.vtensor<[2,3],f32>
  return %next : !torch.vtensor<[2,3],f32>
}
