// RUN: torch-mlir-opt --torch-choose-spellings --torch-backend-to-linalg-on-tensors-backend-pipeline %s | FileCheck %s

// CHECK-LABEL: func.func @by_a_weight(
// CHECK: arith.constant {{.*}} : tensor<32x256x16xf32>
// CHECK-NOT: linalg.matmul
func.func @by_a_weight(%x: !torch.vtensor<[128,256],f32>) -> !torch.vtensor<[128,512],f32> {
  %w = torch.vtensor.literal(dense<0.5> : tensor<256x512xf32>) : !torch.vtensor<[256,512],f32>
  %y = torch.aten.mm %x, %w : !torch.vtensor<[128,256],f32>, !torch.vtensor<[256,512],f32> -> !torch.vtensor<[128,512],f32>
  return %y : !torch.vtensor<[128,512],f32>
}

// CHECK-LABEL: func.func @ragged_columns(
// CHECK: linalg.generic {{.*}} : tensor<128x256xf32>, tensor<63x256x16xf32>)
// CHECK-NOT: linalg.matmul
func.func @ragged_columns(%x: !torch.vtensor<[128,256],f32>) -> !torch.vtensor<[128,1000],f32> {
  %w = torch.vtensor.literal(dense<0.5> : tensor<256x1000xf32>) : !torch.vtensor<[256,1000],f32>
  %y = torch.aten.mm %x, %w : !torch.vtensor<[128,256],f32>, !torch.vtensor<[256,1000],f32> -> !torch.vtensor<[128,1000],f32>
  return %y : !torch.vtensor<[128,1000],f32>
}

// CHECK-LABEL: func.func @by_an_argument(
// CHECK: linalg.matmul
func.func @by_an_argument(%x: !torch.vtensor<[128,256],f32>, %w: !torch.vtensor<[256,512],f32>) -> !torch.vtensor<[128,512],f32> {
  %y = torch.aten.mm %x, %w : !torch.vtensor<[128,256],f32>, !torch.vtensor<[256,512],f32> -> !torch.vtensor<[128,512],f32>
  return %y : !torch.vtensor<[128,512],f32>
}
