// No plan joins again what was split for the chip's rank, and a second run changes nothing.
// RUN: torch-mlir-opt --torch-fold-permutes="target=tosa max-rank=4" %S/../Legalize/limit-rank.mlir > %t
// RUN: FileCheck %S/../Legalize/limit-rank.mlir --implicit-check-not='vtensor<[{{[0-9]+,[0-9]+,[0-9]+,[0-9]+,}}' --implicit-check-not=aten.permute < %t
// RUN: torch-mlir-opt --torch-fold-permutes="target=tosa max-rank=4" %t | diff - %t
