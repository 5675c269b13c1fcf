// A convolution that some targets run faster as a matmul, and a roll that TOSA lacks between two transposes.
func.func @main(%x: !torch.vtensor<[1,16,16,64],f32>) -> !torch.vtensor<[1,64,7,7],f32> {
  %none = torch.constant.none
  %false = torch.constant.bool false
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int3 = torch.constant.int 3
  %zeros = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %ones = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %twos = torch.prim.ListConstruct %int2, %int2 : (!torch.int, !torch.int) -> !torch.list<int>
  %first = torch.prim.ListConstruct %int0, %int3, %int1, %int2 : (!torch.int, !torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %w = torch.vtensor.literal(dense<0.5> : tensor<64x64x3x3xf32>) : !torch.vtensor<[64,64,3,3],f32>
  %image = torch.aten.permute %x, %first : !torch.vtensor<[1,16,16,64],f32>, !torch.list<int> -> !torch.vtensor<[1,64,16,16],f32>
  %y = torch.aten.convolution %image, %w, %none, %twos, %zeros, %ones, %false, %zeros, %int1 : !torch.vtensor<[1,64,16,16],f32>, !torch.vtensor<[64,64,3,3],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool, !torch.list<int>, !torch.int -> !torch.vtensor<[1,64,7,7],f32>
  return %y : !torch.vtensor<[1,64,7,7],f32>
}
func.func @roll(%x: !torch.vtensor<[2,3],f32>) -> !torch.vtensor<[2,3],f32> {
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %shifts = torch.prim.ListConstruct %int1 : (!torch.int) -> !torch.list<int>
  %dims = torch.prim.ListConstruct %int0 : (!torch.int) -> !torch.list<int>
  %there = torch.aten.t %x : !torch.vtensor<[2,3],f32> -> !torch.vtensor<[3,2],f32>
  %rolled = torch.aten.roll %there, %shifts, %dims : !torch.vtensor<[3,2],f32>, !torch.list<int>, !torch.list<int> -> !torch.vtensor<[3,2],f32>
  %back = torch.aten.t %rolled : !torch.vtensor<[3,2],f32> -> !torch.vtensor<[2,3],f32>
  return %back : !torch.vtensor<[2,3],f32>
}
