"""Seeds the corpora from the fixtures and from fresh debug builds. It needs nvcc and clang-19."""

import random
import re
import subprocess
from pathlib import Path

FUZZ = Path(__file__).resolve().parent
PTX = FUZZ.parent / "ptx"
KERNELS = FUZZ.parent / "tests/kernels"
SOURCE = """
#define KERNEL extern "C" __attribute__((global)) void
enum class Mode : char { A, B = -2 };
struct Base { short id[2][3]; };
typedef struct Node : Base { const Node* next; unsigned a : 3, b : 9; union { float f; Mode m; }; } N;
struct Maybe { bool present; float value; };
KERNEL k(N* a, const float (*b)[4], Maybe c) { a->next = 0; }
"""
BUILDS = [
    "nvcc -x cu -ptx -G",
    "clang-19 -x cuda --cuda-device-only -nocudainc -nocudalib -S -g -O0",
]


def write(target: str, name: str, data: bytes, fuzz: Path = FUZZ) -> None:
    folder = fuzz / "corpus" / target
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(data)


def section(ptx: str, name: str) -> bytes:
    text = ptx.split(f".section\t.{name}")[1].split("}")[0]
    return b"".join(
        (int(value) if value.strip().isdigit() else 0).to_bytes(int(bits) // 8, "little")
        for bits, values in re.findall(r"^\.b(\d+) ([^/\n]*)", text, re.M)
        for value in values.split(",")
    )


def bodies(path: Path) -> None:
    """Each kernel of a file by itself, after what precedes the first one."""
    text = re.sub(r"//.*", "", path.read_text()).split(".section")[0]
    head, *kernels = text.split(".visible .entry")
    for at, kernel in enumerate(kernels):
        if len(head + kernel) < 6_000:
            write("dry_run", f"{path.stem}{at}", f"{head}.entry{kernel}".encode())


def front_end() -> None:
    """The corpora of `ptx/fuzz`, from those that are here by now and from its own tests."""
    for path in [*FUZZ.glob("corpus/signatures/*"), *FUZZ.glob("corpus/dry_run/*")]:
        write("module", path.name, path.read_bytes(), PTX / "fuzz")
        write("body", path.name, path.read_bytes().partition(b"{")[2].rstrip()[:-1], PTX / "fuzz")
    for at, line in enumerate((PTX / "tests/ptx/accesses.ptx").read_bytes().splitlines()):
        write("body", str(at), line.partition(b"//")[0], PTX / "fuzz")


def main() -> None:
    for path in KERNELS.glob("*.ptx"):
        bodies(path)
    for at in range(16):
        write("engine", str(at), random.Random(at).randbytes(128))

    for path in KERNELS.glob("*.ptx"):
        text = path.read_text()
        if len(text) < 10_000:
            write("signatures", path.name, text.encode())
        for at, name in enumerate(re.findall(r"\.entry _Z(\w+)", text)):
            write("mangled", f"{path.stem}{at}", name.encode())
    write("mangled", "fitting", b"1kIfEvPKT_PA4_6float45Maybe")

    types = re.findall(r"^// (t .*)", (KERNELS / "cases.typed.ptx").read_text(), re.M)
    for at, line in enumerate(types, 1):
        if " pointer " in line:
            lines = [*types, f"k k i8/8 a {at} i8/8 b {at} a8/4 - 0"]
            write("comment", str(at), "\n".join(lines).encode())

    for path in (KERNELS / "binary").iterdir():
        write("cubin" if path.suffix == ".cubin" else "fatbin", path.name, path.read_bytes())
    # The first entry of this fatbin is a cubin with types, after 80 bytes of headers.
    typed = (KERNELS / "binary/typed.fatbin").read_bytes()
    write("cubin", "typed", typed[80 : 80 + int.from_bytes(typed[24:32], "little")])
    members = [KERNELS / "binary/unlinked.o", KERNELS / "binary/lz4.fatbin"]
    subprocess.check_call(["ar", "rcS", FUZZ / "corpus/fatbin/library.a", *members])

    source = FUZZ / "corpus/seed.cu"
    source.write_text(SOURCE)
    for at, build in enumerate(BUILDS):
        ptx = subprocess.check_output([*build.split(), source, "-o", "-"], text=True)
        abbrev, info = section(ptx, "debug_abbrev"), section(ptx, "debug_info")
        write("dwarf", str(at), len(abbrev).to_bytes(2, "little") + abbrev + info)
        write("signatures", f"debug{at}", re.sub(r" +//.*", "", ptx).encode())
        write("dry_run", f"debug{at}", ptx.split(".section")[0].encode())
    front_end()


if __name__ == "__main__":
    main()
