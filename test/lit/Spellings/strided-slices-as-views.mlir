// RUN: torch-mlir-opt --torch-choose-spellings=target=tosa --torch-backend-to-tosa-backend-pipeline %s | FileCheck %s --implicit-check-not=tosa.gather

// CHECK-LABEL: func.func @odd_columns(
// CHECK: tosa.slice {{.*}} -> tensor<12x1x1xf32>
func.func @odd_columns(%x: !torch.vtensor<[3,8],f32>) -> !torch.vtensor<[3,4],f32> {
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int8 = torch.constant.int 8
  %y = torch.aten.slice.Tensor %x, %int1, %int1, %int8, %int2 : !torch.vtensor<[3,8],f32>, !torch.int, !torch.int, !torch.int, !torch.int -> !torch.vtensor<[3,4],f32>
  return %y : !torch.vtensor<[3,4],f32>
}
