// The decomposition of an attention puts a matmul right after the dequantize.
// form=raw target=linalg absorb=auto any_size=True
func.func @main(%arg0: !torch.vtensor<[2,4,4,6],f32>, %arg1: !torch.vtensor<[2,4,3,6],f32>, %arg2: !torch.vtensor<[2,4,3,6],f32>) -> !torch.vtensor<[2,4,4,6],f32> {
  %int3 = torch.constant.int 3
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %0 = torch.prim.ListConstruct %int3, %int0, %int1, %int2 : (!torch.int, !torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %1 = torch.aten.permute %arg0, %0 : !torch.vtensor<[2,4,4,6],f32>, !torch.list<int> -> !torch.vtensor<[6,2,4,4],f32>
  %float1.250000e-01 = torch.constant.float 1.250000e-01
  %int12 = torch.constant.int 12
  %2 = torch.aten.quantize_per_tensor %1, %float1.250000e-01, %int3, %int12 : !torch.vtensor<[6,2,4,4],f32>, !torch.float, !torch.int, !torch.int -> !torch.vtensor<[6,2,4,4],!torch.qint8>
  %3 = torch.aten.dequantize.self %2 : !torch.vtensor<[6,2,4,4],!torch.qint8> -> !torch.vtensor<[6,2,4,4],f32>
  %4 = torch.prim.ListConstruct %int1, %int2, %int3, %int0 : (!torch.int, !torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %5 = torch.aten.permute %3, %4 : !torch.vtensor<[6,2,4,4],f32>, !torch.list<int> -> !torch.vtensor<[2,4,4,6],f32>
  %none = torch.constant.none
  %float0.000000e00 = torch.constant.float 0.000000e+00
  %false = torch.constant.bool false
  %6 = torch.aten.scaled_dot_product_attention %5, %arg1, %arg2, %none, %float0.000000e00, %false, %none, %false : !torch.vtensor<[2,4,4,6],f32>, !torch.vtensor<[2,4,3,6],f32>, !torch.vtensor<[2,4,3,6],f32>, !torch.none, !torch.float, !torch.bool, !torch.none, !torch.bool -> !torch.vtensor<[2,4,4,6],f32>
  return %6 : !torch.vtensor<[2,4,4,6],f32>
}
