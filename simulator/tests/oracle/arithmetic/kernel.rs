//! A kernel in which each thread gives its own inputs to several forms.
//!
//! The input and the output are columns, with 8 bytes for each thread.

use std::fmt::Write;

use super::values::{bits, columns};
use crate::case::{Case, module};
use crate::random::Random;

/// Whole warps and a warp of two lanes, which take different loops.
const BLOCK: usize = 226;
const BLOCKS: usize = 5;
pub const THREADS: usize = BLOCK * BLOCKS;
const COLUMN_BYTES: usize = 8 * THREADS;

pub struct Forms {
    name: String,
    /// The type `T`.
    ty: String,
    /// The type of each input.
    inputs: Vec<String>,
    /// The text of each form.
    pub texts: Vec<String>,
}

impl Forms {
    /// The arguments are as in `forms.txt`.
    pub fn new(name: &str, ty: &str, inputs: &str, lines: &[&str]) -> Self {
        Self {
            name: format!("{name}, {ty}"),
            ty: ty.to_owned(),
            inputs: inputs.split(' ').map(|input| input.replace('T', ty)).collect(),
            texts: lines.iter().flat_map(|line| choices(&line.trim().replace('T', ty))).collect(),
        }
    }

    pub fn case(&self) -> Case {
        let (width, shared_bytes) = (bits(&self.ty).max(16), 8 * BLOCK);
        let mut body = format!(
            ".reg .b{width} %r; .reg .b16 %h; .reg .b32 %w; .reg .b64 %l; .reg .pred %p, %q;
            .reg .b64 %global, %shared, %generic_shared, %loaded;
            .shared .align 8 .b8 cells[{shared_bytes}];
            mov.u64 %shared, cells; mad.wide.u32 %shared, %thread, 8, %shared;
            cvta.shared.u64 %generic_shared, %shared;
            mad.wide.u32 %in, %id, 8, %in; mad.wide.u32 %out, %id, 8, %out;\n"
        );
        for (column, (ty, name)) in self.inputs.iter().zip(["%a", "%b", "%c", "%d"]).enumerate() {
            writeln!(body, "ld.global.b64 %loaded, [%in+{}];", column * COLUMN_BYTES).unwrap();
            body += &match bits(ty) {
                1 => format!(".reg .pred {name}; setp.ne.b64 {name}, %loaded, 0;\n"),
                bits => format!(".reg .b{bits} {name}; cvt.u{bits}.u64 {name}, %loaded;\n"),
            };
        }
        for (column, text) in self.texts.iter().enumerate() {
            body += &with_stores(text, width, column * COLUMN_BYTES);
        }

        let seed = self.name.bytes().fold(0, |seed: u64, byte| seed.rotate_left(7) ^ byte as u64);
        let input = columns(&self.inputs, THREADS, &mut Random::new(seed));
        Case {
            grid: [BLOCKS as u32, 1, 1],
            block: [BLOCK as u32, 1, 1],
            input: input.into_iter().flatten().flat_map(u64::to_le_bytes).collect(),
            output_size: self.texts.len() * COLUMN_BYTES,
            ..Case::new(&self.name, module("", &body))
        }
    }
}

/// The columns of an input or an output.
pub fn split(bytes: &[u8]) -> Vec<Vec<u64>> {
    let number = |bytes: &[u8]| u64::from_le_bytes(bytes.try_into().unwrap());
    bytes.chunks(COLUMN_BYTES).map(|column| column.chunks(8).map(number).collect()).collect()
}

/// Every text that `pattern` stands for, with one of each `(a|b)`.
fn choices(pattern: &str) -> Vec<String> {
    let Some((before, rest)) = pattern.split_once('(') else { return vec![pattern.to_owned()] };
    let (alternatives, after) = rest.split_once(')').unwrap();
    let texts = alternatives.split('|').map(|choice| format!("{before}{choice}{after}"));
    texts.flat_map(|text| choices(&text)).collect()
}

/// `text`, and what leaves its results at offset `at` of the output.
fn with_stores(text: &str, width: u32, at: usize) -> String {
    if text.contains("[%global]") {
        return format!("add.u64 %global, %out, {at}; st.global.b{width} [%global], %a; {text}\n");
    }
    let mut text = text.to_owned();
    if text.contains("shared]") {
        text =
            format!("st.shared.b{width} [%shared], %a; {text} ld.shared.b{width} %r, [%shared];");
    }
    for (register, bits) in [("%r", width), ("%h", 16), ("%w", 32), ("%l", 64)] {
        if text.contains(register) {
            write!(text, " st.global.b{bits} [%out+{at}], {register};").unwrap();
        }
    }
    for (predicate, at) in [("%p", at + 4), ("%q", at + 6)] {
        if text.contains(predicate) {
            write!(text, " selp.b16 %h, 1, 0, {predicate}; st.global.b16 [%out+{at}], %h;")
                .unwrap();
        }
    }
    text + "\n"
}
