// The plan that follows folds the permutes and pads of a packed weight, which can then be narrowed.
// RUN: torch-mlir-opt --torch-fold-permutes --torch-backend-to-linalg-on-tensors-backend-pipeline %S/../Spellings/matmul-by-panels.mlir | FileCheck %s --check-prefix=PACKED
// RUN: torch-mlir-opt --torch-fold-permutes --torch-backend-to-linalg-on-tensors-backend-pipeline %s | FileCheck %s

// PACKED-LABEL: func.func @by_a_weight(
// PACKED: arith.constant {{.*}} : tensor<32x256x16xf32>
// PACKED-NOT: linalg.matmul
// PACKED-LABEL: func.func @ragged_columns(
// PACKED: arith.constant {{.*}} : tensor<63x256x16xf32>
// PACKED-NOT: linalg.transpose
// PACKED-LABEL: func.func @by_an_argument(

// It also gives a sum of slices the layout of its neighbours.
// RUN: torch-mlir-opt --torch-fold-permutes %S/../Spellings/sum-of-slices.mlir | FileCheck %s --check-prefix=SLICES

// SLICES-LABEL: func.func @nine_taps(
// SLICES-COUNT-9: torch.aten.mul.Tensor {{.*}} -> !torch.vtensor<[1,64,32,32],f32>
// SLICES-LABEL: func.func @too_many_taps(

// CHECK-LABEL: func.func @fits_bfloat16(
// CHECK: arith.constant {{.*}} : tensor<32x256x16xbf16>
// CHECK: arith.extf
func.func @fits_bfloat16(%x: !torch.vtensor<[1,256],f32>) -> !torch.vtensor<[1,512],f32> {
  %w = torch.vtensor.literal(dense<0.5> : tensor<256x512xf32>) : !torch.vtensor<[256,512],f32>
  %y = torch.aten.mm %x, %w : !torch.vtensor<[1,256],f32>, !torch.vtensor<[256,512],f32> -> !torch.vtensor<[1,512],f32>
  return %y : !torch.vtensor<[1,512],f32>
}
