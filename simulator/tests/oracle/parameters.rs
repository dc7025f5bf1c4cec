//! A kernel's parameters: scalars and structs, by name and by address.

use std::fmt::Write;

use crate::case::Case;
use crate::random::Random;
use crate::sketch::sketch;

/// A sketch whose kernel also has `parameters`, each with its size, filled with random bytes.
fn with(name: &str, parameters: &[(&str, usize)], text: &str) -> Case {
    let mut case = sketch(name, "", text);
    let list: String = parameters.iter().map(|(text, _)| format!(", .param {text}")).collect();
    case.ptx = case.ptx.replace(".param .u64 output", &format!(".param .u64 output{list}"));
    let mut random = Random::named(name);
    case.parameters = parameters.iter().map(|&(_, size)| random.bytes(size)).collect();
    case
}

pub fn cases() -> Vec<Case> {
    let scalars = [
        (".u8 a", 1),
        (".f64 b", 8),
        (".u16 c", 2),
        (".s8 d", 1),
        (".f32 e", 4),
        (".s32 f", 4),
        (".u64 .ptr .global .align 1 g", 8),
    ];
    let mut cases = vec![with(
        "scalars",
        &scalars,
        "ld.param.u8 %h0, [a]; ld.param.s8 %r0, [a]; ld.param.f64 %d0, [b]; keep %h0, %r0, %d0;
         ld.param.s16 %d0, [c]; ld.param.u16 %r0, [c]; ld.param.s8 %h0, [d]; keep %h0, %r0, %d0;
         ld.param.b32 %r0, [e]; ld.param.s32 %d0, [f]; ld.param::entry.u64 %d1, [g]; keep %r0, %d0, %d1;
         ld.param.u32 %r0, [b+4]; ld.param.v2.u16 {%h0, %h1}, [f]; keep %r0, %h0, %h1;",
    )];

    for alignment in [1, 2, 4, 8, 16, 32, 64] {
        let declaration = format!(".align {alignment} .b8 s[64]");
        let mut body =
            "ld.param.u8 %r0, [before]; ld.param.u16 %r1, [after]; keep %r0, %r1;\n".to_owned();
        let loads =
            [(1, "s8 %r0", "%r0"), (2, "v2.u8 {%h0, %h1}", "%h0, %h1"), (4, "f32 %r0", "%r0")];
        let wide =
            [(8, "u64 %d0", "%d0"), (16, "v4.u32 {%r0, %r1, %r2, %r3}", "%r0, %r1, %r2, %r3")];
        for (size, load, kept) in loads.into_iter().chain(wide).filter(|load| load.0 <= alignment) {
            writeln!(body, "ld.param.{load}, [s+{}]; keep {kept};", 64 - size).unwrap();
        }
        let parameters = [(".u8 before", 1), (&declaration, 64), (".u16 after", 2)];
        cases.push(with(&format!("a struct aligned to {alignment}"), &parameters, &body));
    }

    let array = [(".align 8 .b8 s[256]", 256)];
    cases.push(with(
        "by address",
        &array,
        "mov.b64 %d0, s; mad.wide.u32 %d0, %lane, 8, %d0; ld.param.u64 %d1, [%d0]; ld.param.u8 %r0, [%d0+3];
         keep %d1, %r0;",
    ));
    cases.push(with(
        "a grid constant, through a generic address",
        &array,
        ".func (.reg .b32 %value) read(.reg .b64 %at) { ld.u32 %value, [%at+4]; ret; }\n--
         mov.b64 %d0, s; cvta.param.u64 %d0, %d0; mad.wide.u32 %d0, %lane, 8, %d0;
         ld.u64 %d1, [%d0]; call (%r0), read, (%d0); isspacep.param %p0, %d0; isspacep.shared %p1, %d0;
         cvta.to.param.u64 %d2, %d0; ld.param.u16 %r1, [%d2+2]; keep %d1, %r0, %p0, %p1, %r1;",
    ));
    cases.push(with(
        "the most that a kernel takes",
        &[(".align 4 .b8 s[32748]", 32748)],
        "mov.b64 %d0, s; mad.wide.u32 %d0, %lane, 1056, %d0; ld.param.u32 %r0, [%d0+8]; keep %r0;",
    ));
    cases
}
