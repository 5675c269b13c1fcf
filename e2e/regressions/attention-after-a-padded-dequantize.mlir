// lowering to linalg: the process crashed
// form=raw target=linalg absorb=auto any_size=True
func.func @main(%arg0: !torch.vtensor<[2,4,4,6],f32>, %arg1: !torch.vtensor<[2,4,3,6],f32>, %arg2: !torch.vtensor<[2,4,3,6],f32>) -> (!torch.vtensor<[2,4,7,6],f32>) {
  %v0_0 = torch.constant.int 3
  %v1_0 = torch.constant.int 0
  %v2_0 = torch.constant.int 1
  %v3_0 = torch.constant.int 2
  %v4_0 = torch.prim.ListConstruct %v0_0, %v1_0, %v2_0, %v3_0 : (!torch.int, !torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %v5_0 = "torch.aten.permute"(%arg0, %v4_0) : (!torch.vtensor<[2,4,4,6],f32>, !torch.list<int>) -> (!torch.vtensor<[6,2,4,4],f32>)
  %v6_0 = torch.constant.float 0x3fc0000000000000
  %v7_0 = torch.constant.int 12
  %v8_0 = "torch.aten.quantize_per_tensor"(%v5_0, %v6_0, %v0_0, %v7_0) : (!torch.vtensor<[6,2,4,4],f32>, !torch.float, !torch.int, !torch.int) -> (!torch.vtensor<[6,2,4,4],!torch.qint8>)
  %v9_0 = "torch.aten.dequantize.self"(%v8_0) : (!torch.vtensor<[6,2,4,4],!torch.qint8>) -> (!torch.vtensor<[6,2,4,4],f32>)
  %v10_0 = torch.prim.ListConstruct %v3_0, %v2_0 : (!torch.int, !torch.int) -> !torch.list<int>
  %v11_0 = torch.constant.float 0x3fe0000000000000
  %v12_0 = "torch.aten.constant_pad_nd"(%v9_0, %v10_0, %v11_0) : (!torch.vtensor<[6,2,4,4],f32>, !torch.list<int>, !torch.float) -> (!torch.vtensor<[6,2,4,7],f32>)
  %v13_0 = torch.prim.ListConstruct %v2_0, %v3_0, %v0_0, %v1_0 : (!torch.int, !torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %v14_0 = "torch.aten.permute"(%v12_0, %v13_0) : (!torch.vtensor<[6,2,4,7],f32>, !torch.list<int>) -> (!torch.vtensor<[2,4,7,6],f32>)
  %v15_0 = torch.constant.none
  %v16_0 = torch.constant.float 0x0000000000000000
  %v17_0 = torch.constant.bool false
  %v18_0 = "torch.aten.scaled_dot_product_attention"(%v14_0, %arg1, %arg2, %v15_0, %v16_0, %v17_0, %v15_0, %v17_0) : (!torch.vtensor<[2,4,7,6],f32>, !torch.vtensor<[2,4,3,6],f32>, !torch.vtensor<[2,4,3,6],f32>, !torch.none, !torch.float, !torch.bool, !torch.none, !torch.bool) -> (!torch.vtensor<[2,4,7,6],f32>)
  return %v18_0 : !torch.vtensor<[2,4,7,6],f32>
}
