//! What the oracle's recording of a GPU cannot show.

use device_repr_ptx::module::Module;
use device_repr_ptx::program::{Instruction, Program};

use super::{Product, Transfer};
use crate::lanes::WARP;

/// What `new` makes of an instruction, in which `{4}` stands for a list of four registers.
fn modelled<T>(text: &str, new: fn(&Instruction) -> Option<T>) -> Option<T> {
    let text = [1, 2, 4, 8].iter().fold(text.to_owned(), |text, &count| {
        text.replace(&format!("{{{count}}}"), &format!("{{{}}}", vec!["r"; count].join(", ")))
    });
    let text = format!(".version 9.0 .entry k() {{ .reg .b32 r; {text}; }}");
    let module = Module::parse(&text).unwrap();
    new(&Program::parse(&module, &module.functions[0], 10).unwrap().instructions[0])
}

#[test]
fn a_form_with_anything_unknown_is_not_modelled() {
    for text in [
        "mma.m16n8k16.row.col.f32.f16.f16.f32.later {4}, {4}, {2}, {4}",
        "mma.m16n8k16.row.col.f32.f16.f16.f32.satfinite {4}, {4}, {2}, {4}",
        "mma.m16n8k16.row.col.f32.f16.f16.f32 {4}, {2}, {2}, {4}",
        "mma.m16n8k16.row.row.f32.f16.f16.f32 {4}, {4}, {2}, {4}",
        "mma.m16n8k16.row.col.f32.f16.bf16.f32 {4}, {4}, {2}, {4}",
        "mma.m16n8k0.row.col.f32.f16.f16.f32 {4}, {4}, {2}, {4}",
        "mma.m16n8k32.row.col.kind::f8f6f4.f32.e2m1.e2m1.f32 {4}, {4}, {2}, {4}",
        "mma.sp.m16n8k32.row.col.f32.f16.f16.f32 {4}, {4}, {4}, {4}, r, 2",
        "mma.sp.m16n8k33.row.col.f32.f16.f16.f32 {4}, {4}, {4}, {4}, r, 0",
        "mma.sp.m16n8k32.row.col.f32.e4m3.e4m3.f32 {4}, {2}, {2}, {4}, r, 0",
        "movmatrix.m8n8.b16 r, r",
    ] {
        assert!(modelled(text, Product::new).is_none(), "{text}");
    }
    for text in [
        "ldmatrix.m8n8.x4.b16 {2}, [r]",
        "ldmatrix.m8n16.x1.b8x16.b4x16_p64 {1}, [r]",
        "wmma.load.a.col.m8n8k32.s4 {1}, [r]",
        "wmma.load.c.row.m16n16k8.f16 {4}, [r]",
        "wmma.load.a.row.m16n16k16.local.f16 {8}, [r]",
    ] {
        assert!(modelled(text, Transfer::new).is_none(), "{text}");
    }
}

#[test]
fn a_bit_spreads_to_its_row_or_its_column_alone() {
    let dense = "mma.m16n8k16.row.col.f16.f16.f16.f16 {2}, {4}, {2}, {2}";
    let sparse = "mma.sp.m16n8k16.row.col.f16.f16.f16.f16 {2}, {2}, {2}, {2}, r, 1";
    let repeated = "wmma.mma.row.col.m16n16k16.f16.f16 {4}, {8}, {8}, {4}";
    let row_9: Vec<_> = (4..8).map(|lane| (1, lane, 0xffff_ffff)).collect();
    let column_1 = (0..16).map(|row| (row / 8, row % 8 * 4, 0xffff_0000)).collect();
    // The bit is in lane 5.
    for (text, register, bit, expected) in [
        (dense, 3, 0, row_9.clone()),
        (dense, 4, 0, column_1),
        (dense, 6, 16, vec![(0, 5, 0xffff_0000)]),
        (dense, 0, 32, vec![]),
        (sparse, 6, 16, row_9),
        (repeated, 4, 0, vec![]),
    ] {
        let mut bits = [[0; WARP]; 20];
        bits[register][5] = 1 << bit;
        let results = modelled(text, Product::new).unwrap().spread(&bits);
        let all = results.as_flattened().iter().enumerate();
        let set = all.filter(|it| *it.1 != 0).map(|(at, &bits)| (at / WARP, at % WARP, bits));
        assert_eq!(set.collect::<Vec<_>>(), expected, "{text}: register {register}");
    }
}

/// The widths of the loads and stores that ptxas 13.0 makes for sm_90.
#[test]
fn wmma_needs_the_alignment_of_its_accesses() {
    for (text, align) in [
        ("wmma.load.a.row.m16n16k16.global.f16 {8}, [r]", 4),
        ("wmma.load.a.col.m16n16k16.global.f16 {8}, [r]", 4),
        ("wmma.load.a.col.m16n16k16.shared.f16 {8}, [r]", 16),
        ("wmma.load.a.row.m16n16k16.shared.s8 {2}, [r]", 16),
        ("wmma.load.b.row.m16n16k16.shared.s8 {2}, [r]", 1),
        ("wmma.load.a.row.m16n16k8.shared.tf32 {4}, [r]", 4),
        ("wmma.load.c.row.m16n16k16.shared.f16 {4}, [r]", 4),
        ("wmma.store.d.row.m16n16k16.f32 [r], {8}", 8),
        ("wmma.store.d.row.m8n32k16.f32 [r], {8}", 4),
        ("wmma.store.d.row.m8n8k4.f64 [r], {2}", 16),
    ] {
        assert_eq!(modelled(text, Transfer::new).unwrap().align, align, "{text}");
    }
}

/// sm_90 lacks these forms, so the places are those by which CUTLASS uses them.
#[test]
fn matrices_of_bytes_are_transposed() {
    for (text, expected) in [
        (
            "ldmatrix.m16n16.x1.trans.b8 {2}, [r]",
            [(4, 2), (5, 2), (6, 2), (7, 2), (4, 10), (5, 10), (6, 10), (7, 10)],
        ),
        (
            "stmatrix.m16n8.x2.trans.b8 [r], {2}",
            [(2, 2), (3, 2), (2, 10), (3, 10), (10, 2), (11, 2), (10, 10), (11, 10)],
        ),
    ] {
        let pieces = modelled(text, Transfer::new).unwrap().pieces;
        let places = pieces.iter().map(|piece| piece.places[9]);
        assert!(places.map(|it| (it.addressing_lane, it.offset)).eq(expected), "{text}");
    }
}
