//! Every form of the instructions that work in each lane alone, on edge values and random ones.

mod approximate;
mod kernel;
mod later_targets;
mod values;

use kernel::Forms;

use crate::case::Case;

pub fn cases() -> Vec<Case> {
    let exact = table().into_iter().map(|forms| forms.case());
    exact.chain(approximate::cases()).collect()
}

/// Reads `forms.txt`, which explains itself.
fn table() -> Vec<Forms> {
    let lines = include_str!("forms.txt").lines();
    let lines: Vec<_> = lines.filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
    let mut table = Vec::new();
    for section in lines.chunk_by(|_, next| next.starts_with(' ')) {
        let (name, heading) = section[0].split_once(": ").unwrap();
        let (inputs, types) = heading.split_once(" for ").unwrap();
        table.extend(types.split(' ').map(|ty| Forms::new(name, ty, inputs, &section[1..])));
    }
    table
}

#[test]
fn a_form_that_is_not_modelled_is_not_taken_for_another() {
    for text in [
        "fma.rn.oob.f16x2 %r, %a, %b, %c;",
        "fma.rz.bf16x2 %r, %a, %b, %c;",
        "add.rna.f32 %r, %a, %b;",
        "sin.f32 %r, %a;",
        "cvt.rs.f16x2.f32 %r, %a, %b, %c;",
        "cvt.f32.s32 %r, %a;",
        "vadd4.u32.u32.u32 %r, %a.b0123, %b, %c;",
        "vadd4.u32.u32.u32 %r.b10, %a, %b, %c;",
        "prmt.b32.rc4 %r, %a, %b, %c;",
        "atom.global.mul.f32 %r, [%global], %b;",
    ] {
        let outcome = Forms::new("unknown", "b32", "T T T", &[text]).case().simulate();
        let (name, _) = text.split_once(' ').unwrap();
        assert!(outcome.output.is_err(), "{text}");
        assert!(outcome.faults[0].to_string().contains(name), "{}", outcome.faults[0]);
    }
}
