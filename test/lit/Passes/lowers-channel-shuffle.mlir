// RUN: torch-mlir-opt --decompose-complex-ops --torch-backend-to-linalg-on-tensors-backend-pipeline %s | FileCheck %s -DOP=linalg
// RUN: torch-mlir-opt --decompose-complex-ops --torch-backend-to-tosa-backend-pipeline %s | FileCheck %s -DOP=tosa
// RUN: torch-mlir-opt --decompose-complex-ops --torch-backend-to-stablehlo-backend-pipeline %s | FileCheck %s -DOP=stablehlo

// CHECK: [[OP]].transpose {{.*}}tensor<1x3x2x5xf32>
func.func @main(%x: !torch.vtensor<[1,6,5],f32>) -> !torch.vtensor<[1,6,5],f32> {
  %int2 = torch.constant.int 2
  %0 = torch.aten.channel_shuffle %x, %int2 : !torch.vtensor<[1,6,5],f32>, !torch.int -> !torch.vtensor<[1,6,5],f32>
  return %0 : !torch.vtensor<[1,6,5],f32>
}
