// RUN: torch-mlir-opt --torch-plan-layouts %s | FileCheck %s --implicit-check-not=aten.permute

// CHECK-LABEL: func.func @lower_rank_is_permuted_not_reshaped(
// CHECK: dense<{{\[+}}1, 3, 5{{[][, ]+}}2, 4, 6{{\]+}}> : tensor<2x1x3xsi64>
func.func @lower_rank_is_permuted_not_reshaped(%x: !torch.vtensor<[2,4,3],si64>) -> !torch.vtensor<[2,4,3],si64> {
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int0 = torch.constant.int 0
  %list_1_2_0 = torch.prim.ListConstruct %int1, %int2, %int0 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %moved = torch.aten.permute %x, %list_1_2_0 : !torch.vtensor<[2,4,3],si64>, !torch.list<int> -> !torch.vtensor<[4,3,2],si64>
  %c = torch.vtensor.literal(dense<[[1, 2], [3, 4], [5, 6]]> : tensor<3x2xsi64>) : !torch.vtensor<[3,2],si64>
  %result = torch.aten.mul.Tensor %moved, %c : !torch.vtensor<[4,3,2],si64>, !torch.vtensor<[3,2],si64> -> !torch.vtensor<[4,3,2],si64>
  %list_2_0_1 = torch.prim.ListConstruct %int2, %int0, %int1 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %back = torch.aten.permute %result, %list_2_0_1 : !torch.vtensor<[4,3,2],si64>, !torch.list<int> -> !torch.vtensor<[2,4,3],si64>
  return %back : !torch.vtensor<[2,4,3],si64>
}

// CHECK-LABEL: func.func @booleans(
// CHECK: dense<{{\[+}}true, false, true{{[][, ]+}}true, false, false{{\]+}}>
func.func @booleans(%x: !torch.vtensor<[2,4,3],i1>) -> !torch.vtensor<[2,4,3],i1> {
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int0 = torch.constant.int 0
  %list_1_2_0 = torch.prim.ListConstruct %int1, %int2, %int0 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %moved = torch.aten.permute %x, %list_1_2_0 : !torch.vtensor<[2,4,3],i1>, !torch.list<int> -> !torch.vtensor<[4,3,2],i1>
  %c = torch.vtensor.literal(dense<[[true, true], [false, false], [true, false]]> : tensor<3x2xi1>) : !torch.vtensor<[3,2],i1>
  %result = torch.aten.logical_and %moved, %c : !torch.vtensor<[4,3,2],i1>, !torch.vtensor<[3,2],i1> -> !torch.vtensor<[4,3,2],i1>
  %list_2_0_1 = torch.prim.ListConstruct %int2, %int0, %int1 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %back = torch.aten.permute %result, %list_2_0_1 : !torch.vtensor<[4,3,2],i1>, !torch.list<int> -> !torch.vtensor<[2,4,3],i1>
  return %back : !torch.vtensor<[2,4,3],i1>
}

// CHECK-LABEL: func.func @splat(
// CHECK: dense<2.000000e+00> : tensor<2x3x4xbf16>
func.func @splat(%x: !torch.vtensor<[2,3,4],bf16>) -> !torch.vtensor<[2,3,4],bf16> {
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int0 = torch.constant.int 0
  %list_1_2_0 = torch.prim.ListConstruct %int1, %int2, %int0 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %moved = torch.aten.permute %x, %list_1_2_0 : !torch.vtensor<[2,3,4],bf16>, !torch.list<int> -> !torch.vtensor<[3,4,2],bf16>
  %c = torch.vtensor.literal(dense<2.0> : tensor<3x4x2xbf16>) : !torch.vtensor<[3,4,2],bf16>
  %result = torch.aten.mul.Tensor %moved, %c : !torch.vtensor<[3,4,2],bf16>, !torch.vtensor<[3,4,2],bf16> -> !torch.vtensor<[3,4,2],bf16>
  %list_2_0_1 = torch.prim.ListConstruct %int2, %int0, %int1 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %back = torch.aten.permute %result, %list_2_0_1 : !torch.vtensor<[3,4,2],bf16>, !torch.list<int> -> !torch.vtensor<[2,3,4],bf16>
  return %back : !torch.vtensor<[2,3,4],bf16>
}

// CHECK-LABEL: func.func @weight_of_a_matmul_keeps_its_permute(
// CHECK: torch.aten.permute
func.func @weight_of_a_matmul_keeps_its_permute(%x: !torch.vtensor<[5,2],f32>) -> !torch.vtensor<[5,3],f32> {
  %c = torch.vtensor.literal(dense<[[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]> : tensor<3x2xf32>) : !torch.vtensor<[3,2],f32>
  %int1 = torch.constant.int 1
  %int0 = torch.constant.int 0
  %list_1_0 = torch.prim.ListConstruct %int1, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %0 = torch.aten.permute %c, %list_1_0 : !torch.vtensor<[3,2],f32>, !torch.list<int> -> !torch.vtensor<[2,3],f32>
  %1 = torch.aten.mm %x, %0 : !torch.vtensor<[5,2],f32>, !torch.vtensor<[2,3],f32> -> !torch.vtensor<[5,3],f32>
  return %1 : !torch.vtensor<[5,3],f32>
}

// CHECK-LABEL: func.func @resource(
// CHECK: dense_resource<[[NAME:.*]]> : tensor<2x1x3xf16>
// CHECK: [[NAME]]: "0x02000000010003000500020004000600"
func.func @resource(%x: !torch.vtensor<[2,4,3],f16>) -> !torch.vtensor<[2,4,3],f16> {
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int0 = torch.constant.int 0
  %list_1_2_0 = torch.prim.ListConstruct %int1, %int2, %int0 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %moved = torch.aten.permute %x, %list_1_2_0 : !torch.vtensor<[2,4,3],f16>, !torch.list<int> -> !torch.vtensor<[4,3,2],f16>
  %c = torch.vtensor.literal(dense_resource<halves> : tensor<3x2xf16>) : !torch.vtensor<[3,2],f16>
  %result = torch.aten.mul.Tensor %moved, %c : !torch.vtensor<[4,3,2],f16>, !torch.vtensor<[3,2],f16> -> !torch.vtensor<[4,3,2],f16>
  %list_2_0_1 = torch.prim.ListConstruct %int2, %int0, %int1 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %back = torch.aten.permute %result, %list_2_0_1 : !torch.vtensor<[4,3,2],f16>, !torch.list<int> -> !torch.vtensor<[2,4,3],f16>
  return %back : !torch.vtensor<[2,4,3],f16>
}

{-# dialect_resources: {builtin: {halves: "0x02000000010002000300040005000600"}} #-}
