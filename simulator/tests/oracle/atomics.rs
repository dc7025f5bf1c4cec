//! `atom` and `red` in every operation, type and space. No result depends on the threads' order.

use std::fmt::Write;

use super::loads_and_stores::{keep, places, registers};
use crate::case::Case;
use crate::sketch::{self, sketch};

/// Operations whose result is the same in any order, each with its types.
const INTEGER: [(&str, &[&str]); 6] = [
    ("add", &["u32", "s32", "u64"]),
    ("min", &["u32", "s32", "u64", "s64"]),
    ("max", &["u32", "s32", "u64", "s64"]),
    ("and", &["b32", "b64"]),
    ("or", &["b32", "b64"]),
    ("xor", &["b32", "b64"]),
];
const OTHER: [(&str, &[&str]); 6] = [
    ("inc", &["u32"]),
    ("dec", &["u32"]),
    ("exch", &["b32", "b64", "b128"]),
    ("cas", &["b16", "b32", "b64", "b128"]),
    ("add", &["f32", "f64"]),
    ("add.noftz", &["f16", "f16x2", "bf16", "bf16x2"]),
];

fn bits(name: &str) -> usize {
    if name.ends_with("x2") {
        32
    } else {
        name.trim_start_matches(char::is_alphabetic).parse().unwrap()
    }
}

/// Lines that apply one operation to random bytes that the thread has to itself, at `%d15`.
fn alone(space: &str, operation: &str, name: &str, lanes: usize) -> String {
    let bits = bits(name);
    let vector = if lanes == 1 { String::new() } else { format!(".v{lanes}") };
    let (old, value) = (registers(bits, lanes, 0), registers(bits, lanes, 8));
    let reset =
        format!("ld.global.v2.b64 {{%d6, %d7}}, [%mine]; st{space}.v2.b64 [%d15], {{%d6, %d7}};");
    let keep_memory = format!("ld{space}.v2.b64 {{%d6, %d7}}, [%d15]; keep %d6, %d7;");
    let form = format!("{space}.{operation}{vector}.{name}");

    let mut text = format!("{reset} ld.global{vector}.b{bits} {value}, [%mine+16];\n");
    let mut operands = value.clone();
    if operation == "cas" {
        // The odd lanes expect what is there.
        let expected = registers(bits, 1, 1);
        writeln!(
            text,
            "ld.global.b{bits} {expected}, [%mine+32]; @%odd ld.global.b{bits} {expected}, [%mine];"
        )
        .unwrap();
        operands = format!("{expected}, {value}");
    }
    writeln!(text, "atom{form} {old}, [%d15], {operands}; {} {keep_memory}", keep(&old)).unwrap();
    if !["exch", "cas"].contains(&operation) {
        writeln!(text, "{reset} red{form} [%d15], {operands}; {keep_memory}").unwrap();
    }
    text
}

/// Lines in which a grid's threads apply one operation to eight cells at `%d15 + offset`.
fn contended(space: &str, operation: &str, name: &str, offset: usize) -> String {
    let bits = bits(name);
    let (old, value) = (registers(bits, 1, 0), registers(bits, 1, 8));
    format!(
        "ld.global.b{bits} {value}, [%mine+16];\n\
         @%odd atom{space}.{operation}.{name} {old}, [%d15+{offset}], {value};\n\
         @!%odd red{space}.{operation}.{name} [%d15+{offset}], {value};\n"
    )
}

pub fn cases() -> Vec<Case> {
    let each = |table: [(&'static str, &'static [&'static str]); 6]| {
        table
            .into_iter()
            .flat_map(|(operation, names)| names.iter().map(move |name| (operation, *name)))
    };
    let mut cases = Vec::new();
    for (place, space, lines) in &places()[..6] {
        let integers: String =
            each(INTEGER).map(|(operation, name)| alone(space, operation, name, 1)).collect();
        cases.push(sketch(&format!("integers, {place}"), "", &format!("{lines}\n{integers}")));
        for (operation, name) in each(OTHER) {
            let body = format!("{lines}\n{}", alone(space, operation, name, 1));
            cases.push(sketch(&format!("{operation}.{name}, {place}"), "grid 2, block 256", &body));
        }
    }

    let mut vectors = vec![("add", "f32", 2), ("add", "f32", 4)];
    for operation in ["add.noftz", "min.noftz", "max.noftz"] {
        for name in ["f16", "bf16", "f16x2", "bf16x2"] {
            let counts = [2, 4, 8].into_iter().filter(|lanes| lanes * bits(name) <= 128);
            vectors.extend(counts.map(|lanes| (operation, name, lanes)));
        }
    }
    for (operation, name, lanes) in vectors {
        // No load has eight lanes.
        let lines = alone(".global", operation, name, lanes).replace(
            &format!("ld.global.v8.b16 {}, [%mine+16];", registers(16, 8, 8)),
            "ld.global.v4.b16 {%h8, %h9, %h10, %h11}, [%mine+16]; ld.global.v4.b16 {%h12, %h13, %h14, %h15}, [%mine+24];",
        );
        let body = format!("mov.u64 %d15, %own;\n{lines}");
        cases.push(sketch(&format!("{operation}.v{lanes}.{name}"), "block 128", &body));
    }

    let all = |space| -> String {
        let lines = each(INTEGER).enumerate();
        lines.map(|(at, (operation, name))| contended(space, operation, name, at * 64)).collect()
    };
    let cell = "and.b32 %r15, %c, 7; mad.wide.u32 %d15, %r15, 8, %d15;";
    let body = format!("mov.u64 %d15, %out; {cell}\n{}", all(".global"));
    cases.push(sketch("contended, global", "grid 3, block 48", &body));
    let body = format!(
        "st.shared.u32 [%slot], %b; bar.sync 0; cvt.u64.u32 %d15, %tile; {cell}\n{}\
         bar.sync 0; ld.shared.u32 %r0, [%slot]; keep %r0;",
        all(".shared")
    );
    cases.push(sketch("contended, shared", "block 288", &body));

    let mut body = "mov.u64 %d15, %own;\n".to_owned();
    for scope in ["cta", "cluster", "gpu", "sys"] {
        for order in ["relaxed", "acquire", "release", "acq_rel"] {
            writeln!(body, "atom.{order}.{scope}.global.add.u32 %r0, [%d15], %a; keep %r0;")
                .unwrap();
        }
        for order in ["relaxed", "release"] {
            writeln!(body, "red.{order}.{scope}.global.xor.b32 [%d15], %b;").unwrap();
        }
    }
    cases.push(sketch("orders and scopes", "", &body));
    cases.extend(sketch::cases(include_str!("tables/atomics.txt")));
    cases
}
