"""The names of passes on a command line. The driver reads them before it loads anything."""

DECOMPOSE_SHUFFLE = "torch-decompose-channel-shuffle"
DECOMPOSE_ALL = "decompose-complex-ops"
JOBS = ("torch-legalize-for-target", "torch-plan-layouts", "torch-choose-spellings")
FOLD_PERMUTES = "torch-fold-permutes"
OUR_PASSES = (DECOMPOSE_SHUFFLE, DECOMPOSE_ALL, *JOBS, FOLD_PERMUTES)
REPAIR = "torch-repair-known-faults"
FROM_ONNX = "torch-onnx-to-torch-backend-pipeline"
FROM_PYTORCH = "torchdynamo-export-to-torch-backend-pipeline"
LOWERING = "torch-backend-to-{}-backend-pipeline"
