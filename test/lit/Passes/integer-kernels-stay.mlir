// The planner keeps the integer kernels, and cancels the transposes of their lowering.
// RUN: torch-mlir-opt --torch-fold-permutes --torch-backend-to-linalg-on-tensors-backend-pipeline %S/../Legalize/keep-integer-kernels.mlir | FileCheck %S/../Legalize/keep-integer-kernels.mlir --check-prefix=LINALG
// RUN: torch-mlir-opt --torch-fold-permutes=target=tosa --torch-backend-to-tosa-backend-pipeline %S/../Legalize/keep-integer-kernels.mlir | FileCheck %s

// CHECK-LABEL: func.func @convolution_of_nhwc(
// CHECK-NOT: tosa.transpose
// CHECK: tosa.conv2d {{.*}}acc_type = i32
// CHECK-NOT: tosa.transpose
