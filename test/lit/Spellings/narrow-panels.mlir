// RUN: torch-mlir-opt --torch-choose-spellings --torch-backend-to-linalg-on-tensors-backend-pipeline %s | FileCheck %s

// CHECK-LABEL: func.func @fits_bfloat16(
// CHECK: arith.constant {{.*}} : tensor<32x256x16xbf16>
// CHECK: arith.extf
func.func @fits_bfloat16(%x: !torch.vtensor<[1,256],f32>) -> !torch.vtensor<[1,512],f32> {
  %w = torch.vtensor.literal(dense<0.5> : tensor<32x256x16xf32>) : !torch.vtensor<[32,256,16],f32>
  %y = torch.operator "torch_layout.matmul_by_panels"(%x, %w) : (!torch.vtensor<[1,256],f32>, !torch.vtensor<[32,256,16],f32>) -> !torch.vtensor<[1,512],f32>
  return %y : !torch.vtensor<[1,512],f32>
}

// CHECK-LABEL: func.func @fits_float16(
// CHECK: arith.constant {{.*}} : tensor<32x256x16xf16>
func.func @fits_float16(%x: !torch.vtensor<[1,256],f32>) -> !torch.vtensor<[1,512],f32> {
  %w = torch.vtensor.literal(dense<1.0009765625> : tensor<32x256x16xf32>) : !torch.vtensor<[32,256,16],f32>
  %y = torch.operator "torch_layout.matmul_by_panels"(%x, %w) : (!torch.vtensor<[1,256],f32>, !torch.vtensor<[32,256,16],f32>) -> !torch.vtensor<[1,512],f32>
  return %y : !torch.vtensor<[1,512],f32>
}

// CHECK-LABEL: func.func @would_round(
// CHECK: arith.constant {{.*}} : tensor<32x256x16xf32>
func.func @would_round(%x: !torch.vtensor<[1,256],f32>) -> !torch.vtensor<[1,512],f32> {
  %w = torch.vtensor.literal(dense<0.1> : tensor<32x256x16xf32>) : !torch.vtensor<[32,256,16],f32>
  %y = torch.operator "torch_layout.matmul_by_panels"(%x, %w) : (!torch.vtensor<[1,256],f32>, !torch.vtensor<[32,256,16],f32>) -> !torch.vtensor<[1,512],f32>
  return %y : !torch.vtensor<[1,512],f32>
}
