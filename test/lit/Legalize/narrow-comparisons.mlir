// TOSA's lowering compares with a float scalar in float64.
// RUN: torch-mlir-opt --torch-legalize-for-target=target=tosa %s | FileCheck %s

// CHECK-LABEL: func.func @half(
// CHECK: torch.aten.gt.Tensor %arg0, %{{.*}} : !torch.vtensor<[2,5],f16>, !torch.vtensor<[],f16>
func.func @half(%x: !torch.vtensor<[2,5],f16>) -> !torch.vtensor<[2,5],i1> {
  %limit = torch.constant.float 1.000000e-01
  %y = torch.aten.gt.Scalar %x, %limit : !torch.vtensor<[2,5],f16>, !torch.float -> !torch.vtensor<[2,5],i1>
  return %y : !torch.vtensor<[2,5],i1>
}

// CHECK-LABEL: func.func @integers(
// CHECK: torch.aten.gt.Tensor {{.*}} : !torch.vtensor<[2,5],f32>, !torch.vtensor<[],f32>
func.func @integers(%x: !torch.vtensor<[2,5],si32>) -> !torch.vtensor<[2,5],i1> {
  %limit = torch.constant.float 1.000000e-01
  %y = torch.aten.gt.Scalar %x, %limit : !torch.vtensor<[2,5],si32>, !torch.float -> !torch.vtensor<[2,5],i1>
  return %y : !torch.vtensor<[2,5],i1>
}

// CHECK-LABEL: func.func @double_stays(
// CHECK: torch.aten.gt.Scalar
func.func @double_stays(%x: !torch.vtensor<[2,5],f64>) -> !torch.vtensor<[2,5],i1> {
  %limit = torch.constant.float 1.000000e-01
  %y = torch.aten.gt.Scalar %x, %limit : !torch.vtensor<[2,5],f64>, !torch.float -> !torch.vtensor<[2,5],i1>
  return %y : !torch.vtensor<[2,5],i1>
}
