// RUN: torch-mlir-opt --torch-legalize-for-target=target=tosa --torch-backend-to-tosa-backend-pipeline %s | FileCheck %s

// CHECK-LABEL: func.func @interleave(
// CHECK: tosa.concat {{.*}} -> tensor<120x2x1xf32>
func.func @interleave(%a: !torch.vtensor<[2,3,4,5],f32>, %b: !torch.vtensor<[2,3,4,5],f32>) -> !torch.vtensor<[2,3,4,10],f32> {
  %int3 = torch.constant.int 3
  %int4 = torch.constant.int 4
  %even = torch.aten.unsqueeze %a, %int4 : !torch.vtensor<[2,3,4,5],f32>, !torch.int -> !torch.vtensor<[2,3,4,5,1],f32>
  %odd = torch.aten.unsqueeze %b, %int4 : !torch.vtensor<[2,3,4,5],f32>, !torch.int -> !torch.vtensor<[2,3,4,5,1],f32>
  %both = torch.prim.ListConstruct %even, %odd : (!torch.vtensor<[2,3,4,5,1],f32>, !torch.vtensor<[2,3,4,5,1],f32>) -> !torch.list<vtensor>
  %pairs = torch.aten.cat %both, %int4 : !torch.list<vtensor>, !torch.int -> !torch.vtensor<[2,3,4,5,2],f32>
  %y = torch.aten.flatten.using_ints %pairs, %int3, %int4 : !torch.vtensor<[2,3,4,5,2],f32>, !torch.int, !torch.int -> !torch.vtensor<[2,3,4,10],f32>
  return %y : !torch.vtensor<[2,3,4,10],f32>
}
