// TOSA lowers an index_put only if it indexes the leading dims.
// form=raw target=tosa absorb=all any_size=True
func.func @main(%arg0: !torch.vtensor<[4,3,2,4],f16>, %arg1: !torch.vtensor<[2,3,1,4],f16>) -> !torch.vtensor<[4,3,2,4],f16> {
  %0 = torch.vtensor.literal(dense<3> : tensor<1xsi64>) : !torch.vtensor<[1],si64>
  %int2 = torch.constant.int 2
  %int1 = torch.constant.int 1
  %int0 = torch.constant.int 0
  %int3 = torch.constant.int 3
  %1 = torch.prim.ListConstruct %int2, %int1, %int0, %int3 : (!torch.int, !torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %2 = torch.aten.permute %arg1, %1 : !torch.vtensor<[2,3,1,4],f16>, !torch.list<int> -> !torch.vtensor<[1,3,2,4],f16>
  %3 = torch.prim.ListConstruct %0 : (!torch.vtensor<[1],si64>) -> !torch.list<vtensor>
  %false = torch.constant.bool false
  %4 = torch.aten.index_put.hacked_twin %arg0, %3, %2, %false : !torch.vtensor<[4,3,2,4],f16>, !torch.list<vtensor>, !torch.vtensor<[1,3,2,4],f16>, !torch.bool -> !torch.vtensor<[4,3,2,4],f16>
  return %4 : !torch.vtensor<[4,3,2,4],f16>
}
