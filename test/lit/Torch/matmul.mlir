// A matmul takes its batch dims in any order, and is transposed by swapping its operands.
// RUN: torch-mlir-opt --torch-fold-permutes %s | FileCheck %s --implicit-check-not=aten.permute

// CHECK-LABEL: func.func @transposed_bmm(
// CHECK: %[[PRODUCT:.*]] = torch.aten.bmm %arg1, %arg0
// CHECK-NEXT: return %[[PRODUCT]]
func.func @transposed_bmm(%x: !torch.vtensor<[4,4,4],f32>, %y: !torch.vtensor<[4,4,4],f32>) -> !torch.vtensor<[4,4,4],f32> {
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %a = torch.aten.transpose.int %x, %int1, %int2 : !torch.vtensor<[4,4,4],f32>, !torch.int, !torch.int -> !torch.vtensor<[4,4,4],f32>
  %b = torch.aten.transpose.int %y, %int1, %int2 : !torch.vtensor<[4,4,4],f32>, !torch.int, !torch.int -> !torch.vtensor<[4,4,4],f32>
  %product = torch.aten.bmm %a, %b : !torch.vtensor<[4,4,4],f32>, !torch.vtensor<[4,4,4],f32> -> !torch.vtensor<[4,4,4],f32>
  %back = torch.aten.transpose.int %product, %int1, %int2 : !torch.vtensor<[4,4,4],f32>, !torch.int, !torch.int -> !torch.vtensor<[4,4,4],f32>
  return %back : !torch.vtensor<[4,4,4],f32>
}

// CHECK-LABEL: func.func @batch_dims_in_any_order(
// CHECK-DAG: %[[LEFT:.*]] = torch.aten.view %arg0, {{.*}} -> !torch.vtensor<[24,5,6],f32>
// CHECK-DAG: %[[RIGHT:.*]] = torch.aten.view %arg1, {{.*}} -> !torch.vtensor<[24,6,7],f32>
// CHECK: torch.aten.bmm %[[LEFT]], %[[RIGHT]]
func.func @batch_dims_in_any_order(%x: !torch.vtensor<[2,3,4,5,6],f32>, %y: !torch.vtensor<[2,3,4,6,7],f32>) -> !torch.vtensor<[2,3,4,5,7],f32> {
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int0 = torch.constant.int 0
  %int3 = torch.constant.int 3
  %int4 = torch.constant.int 4
  %list_1_2_0_3_4 = torch.prim.ListConstruct %int1, %int2, %int0, %int3, %int4 : (!torch.int, !torch.int, !torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %a = torch.aten.permute %x, %list_1_2_0_3_4 : !torch.vtensor<[2,3,4,5,6],f32>, !torch.list<int> -> !torch.vtensor<[3,4,2,5,6],f32>
  %b = torch.aten.permute %y, %list_1_2_0_3_4 : !torch.vtensor<[2,3,4,6,7],f32>, !torch.list<int> -> !torch.vtensor<[3,4,2,6,7],f32>
  %product = torch.aten.matmul %a, %b : !torch.vtensor<[3,4,2,5,6],f32>, !torch.vtensor<[3,4,2,6,7],f32> -> !torch.vtensor<[3,4,2,5,7],f32>
  %list_2_0_1_3_4 = torch.prim.ListConstruct %int2, %int0, %int1, %int3, %int4 : (!torch.int, !torch.int, !torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %back = torch.aten.permute %product, %list_2_0_1_3_4 : !torch.vtensor<[3,4,2,5,7],f32>, !torch.list<int> -> !torch.vtensor<[2,3,4,5,7],f32>
  return %back : !torch.vtensor<[2,3,4,5,7],f32>
}

// CHECK-LABEL: func.func @contracted_order_goes_into_the_weight(
// CHECK: dense<{{\[+}}1{{[], []+}}3{{[], []+}}5{{[], []+}}2{{[], []+}}4{{[], []+}}6{{\]+}}>
// CHECK: torch.aten.mm
func.func @contracted_order_goes_into_the_weight(%x: !torch.vtensor<[5,2,3],si64>) -> !torch.vtensor<[5,1],si64> {
  %weight = torch.vtensor.literal(dense<[[1], [2], [3], [4], [5], [6]]> : tensor<6x1xsi64>) : !torch.vtensor<[6,1],si64>
  %int0 = torch.constant.int 0
  %int2 = torch.constant.int 2
  %int1 = torch.constant.int 1
  %list_0_2_1 = torch.prim.ListConstruct %int0, %int2, %int1 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %moved = torch.aten.permute %x, %list_0_2_1 : !torch.vtensor<[5,2,3],si64>, !torch.list<int> -> !torch.vtensor<[5,3,2],si64>
  %int5 = torch.constant.int 5
  %int6 = torch.constant.int 6
  %list_5_6 = torch.prim.ListConstruct %int5, %int6 : (!torch.int, !torch.int) -> !torch.list<int>
  %rows = torch.aten.view %moved, %list_5_6 : !torch.vtensor<[5,3,2],si64>, !torch.list<int> -> !torch.vtensor<[5,6],si64>
  %product = torch.aten.mm %rows, %weight : !torch.vtensor<[5,6],si64>, !torch.vtensor<[6,1],si64> -> !torch.vtensor<[5,1],si64>
  return %product : !torch.vtensor<[5,1],si64>
}

// CHECK-LABEL: func.func @linear_by_a_transposed_argument(
// CHECK-NOT: torch.aten.permute
// CHECK: torch.aten.mm %{{.*}}, %arg1
func.func @linear_by_a_transposed_argument(%x: !torch.vtensor<[2,5,3],f32>, %w: !torch.vtensor<[3,8],f32>) -> !torch.vtensor<[2,5,8],f32> {
  %none = torch.constant.none
  %t = torch.aten.t %w : !torch.vtensor<[3,8],f32> -> !torch.vtensor<[8,3],f32>
  %y = torch.aten.linear %x, %t, %none : !torch.vtensor<[2,5,3],f32>, !torch.vtensor<[8,3],f32>, !torch.none -> !torch.vtensor<[2,5,8],f32>
  return %y : !torch.vtensor<[2,5,8],f32>
}
