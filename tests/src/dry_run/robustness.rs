//! What the fuzz targets and the seeded tests of the dry run do with an input, short of a panic.

use std::fmt::Write;

use device_repr::{DryRun, Signatures};

/// Dry-runs the first kernels of `ptx` with arguments of the right sizes. Returns whether any ran.
pub fn exercise(ptx: &[u8]) -> bool {
    let Ok(signatures) = Signatures::from_ptx(ptx) else {
        return false;
    };
    let mut has_run = false;
    for kernel in signatures.kernels().iter().take(3) {
        let mut launch = DryRun::new(ptx, kernel.mangled_name()).expect("the kernel was listed");
        let block = kernel.bounds().required_block.unwrap_or([33, 2, 1]);
        launch.grid([70_000, 3, 1]).block(block).shared_mem_bytes(64);
        let (out, input) = (launch.buffer_mut::<u32>(100), launch.buffer::<u8>(7));
        for (index, parameter) in kernel.parameters().iter().enumerate() {
            match (parameter.size(), index % 4) {
                (8, 0) => launch.arg(&out),
                (8, 1) => launch.arg(&input),
                (8, 2) => launch.arg(&1000_u64),
                (8, _) => launch.arg(&0_u64),
                (4, _) => launch.arg(&1_000_000),
                (16, _) => launch.arg(&[input, out.cast()]),
                _ => launch.unknown_arg(),
            };
        }
        let outcome = launch.run().expect("the arguments have the parameters' sizes");
        std::hint::black_box(format!("{} {}", outcome.report(), outcome.reach(out)));
        has_run = true;
    }
    has_run
}

/// In these, `R` is a register, `V` a register or a constant, `P` a predicate, `T` an integer type,
/// `S` a state space, `N` a constant and `L` a label.
const INSTRUCTIONS: &[&str] = &[
    "mov.T R, V",
    "add.T R, R, V",
    "sub.T R, V, R",
    "mul.lo.T R, R, V",
    "mul.hi.T R, R, V",
    "mad.wide.T R, R, V, R",
    "div.T R, R, V",
    "rem.T R, R, V",
    "abs.T R, R",
    "min.T R, R, V",
    "and.T R, R, V",
    "or.T R, R, V",
    "shl.T R, R, V",
    "shr.T R, R, V",
    "bfe.T R, R, V, V",
    "bfi.T R, R, R, V, V",
    "bfind.shiftamt.T R, R",
    "clz.T R, R",
    "brev.T R, R",
    "prmt.T R, R, R, V",
    "addc.cc.T R, R, V",
    "cvt.T.T R, R",
    "cvt.sat.T.T R, R",
    "cvtaS.u64 R, R",
    "mov.T {R, R}, R",
    "selp.T R, V, V, P",
    "setp.lt.T P, R, V",
    "setp.ne.T P, R, V",
    "and.pred P, P, P",
    "ldS.T R, [R+N]",
    "ldS.v2.T {R, R}, [R]",
    "stS.T [R+N], V",
    "atomS.add.T R, [R], V",
    "cp.async.ca.shared.global [R], [R+N], 16, V",
    "shfl.sync.idx.b32 R|P, R, V, V, -1",
    "{ .param .b64 p, q; st.param.T [p], V; call (q), f, (p); ld.param.T R, [q]; }",
    "@P bra L",
    "@!P bra L",
    "bra L",
    "@P add.T R, R, V",
    "@P exit",
    "@P trap",
    "xor.T R, R, V",
    "wmma.load.a.sync.aligned.row.m8n8k4S.f64 {R}, [R+N], V",
    "ldmatrix.sync.aligned.m8n8.x1S.b16 {R}, [R]",
];
const TYPES: &[&str] = &["u64", "s64", "u32", "s32", "u16", "s8", "pred"];
const SPACES: &[&str] = &["", ".global", ".shared", ".local", ".param"];
const CONSTANTS: &[&str] = &[
    "0",
    "1",
    "4",
    "-1",
    "-8",
    "63",
    "4096",
    "0x7fffffff",
    "0x80000000",
    "0x7fffffffffffffff",
    "0x8000000000000000",
];
const REGISTERS: usize = 12;
const LABELS: usize = 6;

/// A kernel whose instructions `bytes` choose. It always parses, so it tests what comes after that.
pub fn with_instructions(bytes: &[u8]) -> Vec<u8> {
    let mut text = format!(
        ".version 8.0 .extern .shared .align 16 .b8 dynamic[];
        .func (.param .b64 q) f(.param .b64 p) {{
            .reg .b64 %a; ld.param.u64 %a, [p]; st.u32 [%a], 1; st.param.u64 [q], %a;
        }}
        .entry k(.param .u64 y, .param .u64 x, .param .u64 n, .param .u64 z, .param .b8 s[16]) {{
        .reg .b64 %r<{REGISTERS}>; .reg .pred %p<3>; .local .align 8 .b8 stack[32]; .shared .b8 fixed[8];
        ld.param.u64 %r0, [y]; ld.param.u64 %r1, [x]; ld.param.u64 %r2, [n]; ld.param.u64 %r3, [z];
        mov.u64 %r4, s; mov.u64 %r5, stack; mov.u64 %r6, dynamic; mov.u64 %r7, fixed;
        mov.u32 %r8, %tid.x; mov.u32 %r9, %ctaid.x; mov.u32 %r10, 0;\n"
    );
    let mut bytes = bytes.iter().map(|&byte| usize::from(byte));
    let mut labels = 0;
    while let Some(choice) = bytes.next() {
        if choice >= 224 && labels < LABELS {
            writeln!(text, "L{labels}:").unwrap();
            labels += 1;
            continue;
        }
        for letter in INSTRUCTIONS[choice % INSTRUCTIONS.len()].chars() {
            if !letter.is_ascii_uppercase() {
                text.push(letter);
                continue;
            }
            let choice = bytes.next().unwrap_or(0);
            text += &match (letter, choice) {
                ('R', _) | ('V', ..128) => format!("%r{}", choice % REGISTERS),
                ('P', _) => format!("%p{}", choice % 3),
                ('L', _) => format!("L{}", choice % LABELS),
                ('T', _) => TYPES[choice % TYPES.len()].to_owned(),
                ('S', _) => SPACES[choice % SPACES.len()].to_owned(),
                _ => CONSTANTS[choice % CONSTANTS.len()].to_owned(),
            };
        }
        text += ";\n";
    }
    for label in labels..LABELS {
        writeln!(text, "L{label}:").unwrap();
    }
    (text + "}").into()
}
