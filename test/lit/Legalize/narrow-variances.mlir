// TOSA has no float64, in which the stock decomposition computes a variance.
// RUN: torch-mlir-opt --torch-legalize-for-target=target=tosa %s | FileCheck %s

// CHECK-LABEL: func.func @variance(
// CHECK-NOT: {{f64|to.dtype}}
// CHECK: torch.aten.sum.dim_IntList %arg0
// CHECK-NOT: {{f64|to.dtype}}
// CHECK: %[[ONCE:.*]] = torch.aten.sub.Tensor %arg0
// CHECK: torch.aten.sum.dim_IntList %[[ONCE]]
// CHECK: torch.aten.sub.Tensor %[[ONCE]]
// CHECK-NOT: {{f64|to.dtype}}
// CHECK: return
func.func @variance(%x: !torch.vtensor<[2,5],f32>) -> !torch.vtensor<[2,1],f32> {
  %none = torch.constant.none
  %false = torch.constant.bool false
  %true = torch.constant.bool true
  %int1 = torch.constant.int 1
  %int5 = torch.constant.int 5
  %int6 = torch.constant.int 6
  %int7 = torch.constant.int 7
  %dims = torch.prim.ListConstruct %int1 : (!torch.int) -> !torch.list<int>
  %wide = torch.aten.to.dtype %x, %int7, %false, %false, %none : !torch.vtensor<[2,5],f32>, !torch.int, !torch.bool, !torch.bool, !torch.none -> !torch.vtensor<[2,5],f64>
  %sum = torch.aten.sum.dim_IntList %wide, %dims, %true, %none : !torch.vtensor<[2,5],f64>, !torch.list<int>, !torch.bool, !torch.none -> !torch.vtensor<[2,1],f64>
  %mean = torch.aten.div.Scalar %sum, %int5 : !torch.vtensor<[2,1],f64>, !torch.int -> !torch.vtensor<[2,1],f64>
  %centred = torch.aten.sub.Tensor %wide, %mean, %int1 : !torch.vtensor<[2,5],f64>, !torch.vtensor<[2,1],f64>, !torch.int -> !torch.vtensor<[2,5],f64>
  %squares = torch.aten.mul.Tensor %centred, %centred : !torch.vtensor<[2,5],f64>, !torch.vtensor<[2,5],f64> -> !torch.vtensor<[2,5],f64>
  %total = torch.aten.sum.dim_IntList %squares, %dims, %true, %none : !torch.vtensor<[2,5],f64>, !torch.list<int>, !torch.bool, !torch.none -> !torch.vtensor<[2,1],f64>
  %variance = torch.aten.div.Scalar %total, %int5 : !torch.vtensor<[2,1],f64>, !torch.int -> !torch.vtensor<[2,1],f64>
  %y = torch.aten.to.dtype %variance, %int6, %false, %false, %none : !torch.vtensor<[2,1],f64>, !torch.int, !torch.bool, !torch.bool, !torch.none -> !torch.vtensor<[2,1],f32>
  return %y : !torch.vtensor<[2,1],f32>
}

// CHECK-LABEL: func.func @wide_mean_stays(
// CHECK: torch.aten.sum.dim_IntList {{.*}} -> !torch.vtensor<[2,1],f64>
func.func @wide_mean_stays(%x: !torch.vtensor<[2,5],f32>) -> !torch.vtensor<[2,1],f32> {
  %none = torch.constant.none
  %false = torch.constant.bool false
  %true = torch.constant.bool true
  %int1 = torch.constant.int 1
  %int5 = torch.constant.int 5
  %int6 = torch.constant.int 6
  %int7 = torch.constant.int 7
  %dims = torch.prim.ListConstruct %int1 : (!torch.int) -> !torch.list<int>
  %wide = torch.aten.to.dtype %x, %int7, %false, %false, %none : !torch.vtensor<[2,5],f32>, !torch.int, !torch.bool, !torch.bool, !torch.none -> !torch.vtensor<[2,5],f64>
  %sum = torch.aten.sum.dim_IntList %wide, %dims, %true, %none : !torch.vtensor<[2,5],f64>, !torch.list<int>, !torch.bool, !torch.none -> !torch.vtensor<[2,1],f64>
  %mean = torch.aten.div.Scalar %sum, %int5 : !torch.vtensor<[2,1],f64>, !torch.int -> !torch.vtensor<[2,1],f64>
  %y = torch.aten.to.dtype %mean, %int6, %false, %false, %none : !torch.vtensor<[2,1],f64>, !torch.int, !torch.bool, !torch.bool, !torch.none -> !torch.vtensor<[2,1],f32>
  return %y : !torch.vtensor<[2,1],f32>
}
