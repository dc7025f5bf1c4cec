//! The forms of sm_100 and later, of which there is no recording.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use super::kernel::{Forms, split};
use crate::case::Case;

/// `T`, the inputs, some forms, and what the ISA defines them as in forms that are recorded.
const DEFINITIONS: &[[&str; 4]] = &[
    [
        "f32x2",
        "T T T",
        "(add|sub|mul)(|.rn|.rz|.rm|.rp)(|.ftz).T %r, %a, %b;",
        "{ .reg .b32 %x<4>; mov.b64 {%x0, %x1}, %a; mov.b64 {%x2, %x3}, %b; \
         SAME.f32 %x0, %x0, %x2; SAME.f32 %x1, %x1, %x3; mov.b64 %r, {%x0, %x1}; }",
    ],
    [
        "f32x2",
        "T T T",
        "fma.(rn|rz|rm|rp)(|.ftz).T %r, %a, %b, %c;",
        "{ .reg .b32 %x<6>; mov.b64 {%x0, %x1}, %a; mov.b64 {%x2, %x3}, %b; mov.b64 {%x4, %x5}, %c; \
         SAME.f32 %x0, %x0, %x2, %x4; SAME.f32 %x1, %x1, %x3, %x5; mov.b64 %r, {%x0, %x1}; }",
    ],
    [
        "f16",
        "T f32",
        "(add|sub)(|.rn|.rz|.rm|.rp)(|.sat).f32.T %w, %a, %b;",
        "cvt.f32.f16 %w, %a; SAME %w, %w, %b;",
    ],
    [
        "bf16",
        "T T f32",
        "fma.(rn|rz|rm|rp)(|.sat).f32.T %w, %a, %b, %c;",
        "{ .reg .b32 %x; cvt.f32.bf16 %w, %a; cvt.f32.bf16 %x, %b; SAME %w, %w, %x, %c; }",
    ],
    [
        "f32",
        "T T T",
        "(min|max)(|.ftz)(|.NaN).T %r, %a, %b, %c;",
        "SAME.f32 %r, %a, %b; SAME.f32 %r, %r, %c;",
    ],
    [
        "f32",
        "T T T",
        "(min|max)(|.ftz)(|.NaN).abs.T %r, %a, %b, %c;",
        "SAME.xorsign.f32 %r, %a, %b; SAME.xorsign.f32 %r, %r, %c; abs.f32 %r, %r;",
    ],
    [
        "f32",
        "T",
        "cvt.(rn|rz)(|.relu).satfinite.tf32.T %r, %a;",
        "min.NaN.f32 %r, %a, 0f7F7FE000; max.NaN.f32 %r, %r, 0fFF7FE000; UNBOUNDED.f32 %r, %r;",
    ],
];

/// The conversions that `narrow_floats.cpp` makes, in its order, and `T` for each.
const NARROW_FLOATS: &[(&str, &str)] = &[
    ("f32", "{ .reg .b8 %x; cvt.rn.satfinite.e2m1x2.T %x, %a, %b; cvt.u16.u8 %h, %x; }"),
    ("f32", "cvt.rn.satfinite.(e2m3x2|e3m2x2).T %h, %a, %b;"),
    ("f32", "cvt.(rz|rp)(|.satfinite).ue8m0x2.T %h, %a, %b;"),
    ("bf16x2", "cvt.(rz|rp)(|.satfinite).ue8m0x2.T %h, %a;"),
    ("b16", "{ .reg .b8 %x; cvt.u8.u16 %x, %a; cvt.rn.f16x2.e2m1x2 %w, %x; }"),
    ("b16", "and.b16 %a, %a, 0x3f3f; cvt.rn.f16x2.(e2m3x2|e3m2x2) %w, %a;"),
    ("b16", "cvt.rn.bf16x2.ue8m0x2 %w, %a;"),
];

#[test]
fn forms_agree_with_their_definitions() {
    for &[ty, inputs, pattern, definition] in DEFINITIONS {
        let mut forms = Forms::new("later", ty, inputs, &[pattern]);
        let (texts, found) = (forms.texts.clone(), results(&forms));
        for text in &mut forms.texts {
            let (same, _) = text.split_once(&format!(".{ty} ")).unwrap();
            let unbounded = same.replace(".satfinite", "");
            *text = definition.replace("SAME", same).replace("UNBOUNDED", &unbounded);
        }
        for ((text, found), expected) in texts.iter().zip(found).zip(results(&forms)) {
            assert!(found == expected, "{text}");
        }
    }
}

#[test]
#[ignore = "needs a C++ compiler, and CUDA's headers under CUDA_HOME"]
fn narrow_floats_agree_with_the_host_code_of_cuda() {
    let folder = tempfile::tempdir().unwrap();
    let (program, input) = (folder.path().join("convert"), folder.path().join("input"));
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join(SOURCE);
    let headers = Path::new(&std::env::var_os("CUDA_HOME").unwrap()).join("include");
    let mut compiler = Command::new("c++");
    compiler.arg(source).arg("-I").arg(headers).arg("-o").arg(&program);
    assert!(compiler.status().unwrap().success());

    let mut number = 0;
    for &(ty, pattern) in NARROW_FLOATS {
        let forms = Forms::new("narrow", ty, "T T", &[pattern]);
        let inputs = split(&forms.case().input);
        let rows = inputs[0].iter().zip(&inputs[1]).map(|(a, b)| format!("{a:x} {b:x}"));
        let rows: Vec<_> = rows.collect();
        fs::write(&input, rows.join("\n")).unwrap();
        for (text, found) in forms.texts.iter().zip(results(&forms)) {
            let mut host = Command::new(&program);
            let output = host.arg(number.to_string()).stdin(File::open(&input).unwrap()).output();
            let expected = String::from_utf8(output.unwrap().stdout).unwrap();
            assert_eq!(expected.lines().count(), rows.len());
            for ((row, found), expected) in rows.iter().zip(found).zip(expected.lines()) {
                assert_eq!(format!("{found:x}"), expected, "`{text}` of {row}");
            }
            number += 1;
        }
    }
}

const SOURCE: &str = "tests/oracle/arithmetic/narrow_floats.cpp";

fn results(forms: &Forms) -> Vec<Vec<u64>> {
    let case = forms.case();
    let ptx = case.ptx.replace("8.7\n.target sm_90", "8.8\n.target sm_100a");
    let outcome = Case { ptx, ..case }.simulate();
    assert!(outcome.faults.is_empty(), "{}", outcome.faults[0]);
    split(&outcome.output.unwrap())
}
