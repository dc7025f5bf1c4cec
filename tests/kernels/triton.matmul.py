"""Compiles a Triton matmul to PTX for sm_90a, with no GPU: `python triton.matmul.py OUT.ptx`."""

import sys
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def matmul(a, b, c, M, N, K, ROWS: tl.constexpr, COLUMNS: tl.constexpr, DEPTH: tl.constexpr):
    """`c = a @ b`, all row-major. Each program computes one tile of `c`."""
    m = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    n = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    k = tl.arange(0, DEPTH)
    from_a = a + m * K + k[None, :]
    from_b = b + k[:, None] * N + n
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    for step in range(tl.cdiv(K, DEPTH)):
        left = K - step * DEPTH
        x = tl.load(from_a, mask=(m < M) & (k[None, :] < left), other=0.0)
        y = tl.load(from_b, mask=(k[:, None] < left) & (n < N), other=0.0)
        total = tl.dot(x, y, total)
        from_a += DEPTH
        from_b += DEPTH * N
    tl.store(c + m * N + n, total.to(tl.float16), mask=(m < M) & (n < N))


def main() -> None:
    tile = {"ROWS": 128, "COLUMNS": 256, "DEPTH": 64}
    types = ["*fp16"] * 3 + ["i32"] * 3
    signature = dict(zip(matmul.arg_names, types + ["constexpr"] * len(tile)))
    # What Triton finds out for itself at a launch, and needs for `cp.async`.
    divisible = {(position,): [["tt.divisibility", 16]] for position in range(len(types))}
    # Lines would name this file by its full path.
    triton.knobs.compilation.disable_line_info = True
    compiled = triton.compile(
        ASTSource(matmul, signature, tile, divisible),
        target=GPUTarget("cuda", 90, 32),
        # Triton would otherwise ask for the newest driver.
        options={"num_warps": 8, "num_stages": 3, "ptx_version": 87},
    )
    Path(sys.argv[1]).write_text(compiled.asm["ptx"])
    print(f"Triton {triton.__version__}: {compiled.metadata.shared} bytes of shared memory")


if __name__ == "__main__":
    main()
