"""Compile every launch of the bundled models for a GPU that need not be here, and print the results."""

import json
import sys

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

import mus4mc
from mus4mc.engines.gpu import Stream

TYPES = {torch.uint8: "*u8", torch.int16: "*i16", torch.int32: "*i32", torch.float16: "*fp16", torch.float32: "*fp32"}

results = []
for name in ("mouse", "mus4mcpred", "multiscale"):
    launches = Stream(mus4mc.load_model(name).stages, torch.device("cpu"), 256).launches
    for launch in launches:
        types = ["*u8", "*i32"] if launch is launches[0] else []
        types += [TYPES[argument.dtype] if torch.is_tensor(argument) else "i32" for argument in launch.arguments]
        signature = dict(zip(launch.kernel.arg_names, types + ["constexpr"] * len(launch.constants), strict=True))
        aligned = {(i,): [["tt.divisibility", 16]] for i in range(len(types))}
        source = ASTSource(launch.kernel, signature, launch.constants, aligned)
        compiled = triton.compile(source, target=GPUTarget("cuda", int(sys.argv[1]), 32))
        assert compiled.asm["cubin"]
        results.append(
            {"name": compiled.name, "shared": compiled.metadata.shared, "tensor_cores": "mma" in compiled.asm["ptx"]}
        )
print(json.dumps(results))
