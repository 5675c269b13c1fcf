// The stock decomposition of a split reads the sizes in the type of its list.
// form=raw target=tosa absorb=none any_size=False
func.func @main(%arg0: !torch.vtensor<[2,3,2,2,2],f32>) -> !torch.vtensor<[2,3,2,1,2],f32> attributes {torch.onnx_meta.opset_version = 21 : si64} {
  %0 = torch.vtensor.literal(dense<1> : tensor<2xsi64>) : !torch.vtensor<[2],si64>
  %none = torch.constant.none
  %int3 = torch.constant.int 3
  %int4 = torch.constant.int 4
  %1 = torch.aten.transpose.int %arg0, %int3, %int4 : !torch.vtensor<[2,3,2,2,2],f32>, !torch.int, !torch.int -> !torch.vtensor<[2,3,2,2,2],f32>
  %2 = torch.prim.tolist(%0) : !torch.vtensor<[2],si64> -> !torch.list<int>
  %int3_0 = torch.constant.int 3
  %3 = torch.aten.split_with_sizes %1, %2, %int3_0 : !torch.vtensor<[2,3,2,2,2],f32>, !torch.list<int>, !torch.int -> !torch.list<vtensor<[2,3,2,1,2],f32>>
  %4:2 = torch.prim.ListUnpack %3 : !torch.list<vtensor<[2,3,2,1,2],f32>> -> !torch.vtensor<[2,3,2,1,2],f32>, !torch.vtensor<[2,3,2,1,2],f32>
  return %4#0 : !torch.vtensor<[2,3,2,1,2],f32>
}
