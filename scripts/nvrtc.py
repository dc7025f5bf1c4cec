"""Prints the PTX that one given NVRTC makes of a file: nvrtc.py LIBRARY FILE [OPTION...]"""

import ctypes
import sys
from pathlib import Path


def output(library: ctypes.CDLL, program: ctypes.c_void_p, what: str) -> str:
    size = ctypes.c_size_t()
    getattr(library, f"nvrtcGet{what}Size")(program, ctypes.byref(size))
    text = ctypes.create_string_buffer(size.value)
    getattr(library, f"nvrtcGet{what}")(program, text)
    return text.value.decode()


def main(path: Path, source: Path, options: list[str]) -> int:
    for builtins in path.parent.glob("libnvrtc-builtins.so.*"):
        ctypes.CDLL(str(builtins))
    library, program = ctypes.CDLL(str(path)), ctypes.c_void_p()
    name = source.name.encode()
    library.nvrtcCreateProgram(ctypes.byref(program), source.read_bytes(), name, 0, None, None)
    encoded = (ctypes.c_char_p * len(options))(*(option.encode() for option in options))
    if library.nvrtcCompileProgram(program, len(options), encoded) != 0:
        print(output(library, program, "ProgramLog"), file=sys.stderr)
        return 1
    print(output(library, program, "PTX"), end="")
    return 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:]))
