//! A short way to write a case: a kernel's body, without what every kernel needs.
//!
//! A table of sketches is a text. Each begins with a line such as `== a name [grid 2, block 8x4]`;
//! [`Sketch::case`] has the options. What stands above a line `--` is declared in the module, and
//! the rest is the body. A body can use:
//!
//! - the registers of the [`PROLOGUE`], and the names in [`GIVEN`];
//! - `%p0`, `%h0`, `%r0`, `%d0` and `%q0`, each up to 15: predicates, and 16 to 128 bits;
//! - `keep %r1, %p2;`, which stores registers to places of their own in the thread's output.

use std::collections::HashSet;
use std::fmt::Write;

use crate::case::{Case, HEADER, PROLOGUE};
use crate::random::Random;

/// The bytes at the start of the output that belong to no thread.
const COMMON_BYTES: usize = 4096;
/// The bytes at `%mine`, and at `%own`.
const THREAD_BYTES: usize = 64;

/// Names that a body gets if it mentions them. Each can use those above it.
const GIVEN: [(&str, &str); 14] = [
    // The addresses of the thread's part of the input, and of the output.
    ("%mine", ".reg .b64 %mine; mad.wide.u32 %mine, %id, 64, %in;"),
    ("%own", ".reg .b64 %own; mad.wide.u32 %own, %id, STRIDE, %out; add.u64 %own, %own, 4096;"),
    // The address of the thread's word among the common bytes.
    ("%word", ".reg .b64 %word; mad.wide.u32 %word, %id, 4, %out;"),
    // Random values.
    ("%a", ".reg .b32 %a; ld.global.b32 %a, [%mine];"),
    ("%b", ".reg .b32 %b; ld.global.b32 %b, [%mine+4];"),
    ("%c", ".reg .b32 %c; ld.global.b32 %c, [%mine+8];"),
    ("%da", ".reg .b64 %da; ld.global.b64 %da, [%mine+16];"),
    ("%db", ".reg .b64 %db; ld.global.b64 %db, [%mine+24];"),
    // Shared memory, its address, and that of the thread's word in it.
    ("tile", ".shared .align 128 .b8 tile[16384];"),
    ("%tile", ".reg .b32 %tile; mov.u32 %tile, tile;"),
    ("%slot", ".reg .b32 %slot; mad.lo.u32 %slot, %thread, 4, %tile;"),
    ("%warp", ".reg .b32 %warp; shr.u32 %warp, %thread, 5;"),
    // Whether this is the block's first thread, and whether its lane is odd.
    ("%first", ".reg .pred %first; setp.eq.u32 %first, %thread, 0;"),
    ("%odd", ".reg .pred %odd; { .reg .b32 %t; and.b32 %t, %lane, 1; setp.eq.u32 %odd, %t, 1; }"),
];

const REGISTERS: &str = "\
.reg .pred %p<16>; .reg .b16 %h<16>; .reg .b32 %r<16>; .reg .b64 %d<16>; .reg .b128 %q<16>;\n";

/// ptxas wants these in a debug build.
const DEBUG_SECTIONS: &str = ".section .debug_abbrev { }\n.section .debug_info { }\n";

/// Words at which integers, floats, halves or the upper half of a double behave unusually.
#[rustfmt::skip]
const EDGES: [u32; 16] = [
    0, 1, 5, !0, 0x8000_0000, 0x7fff_ffff, 0x7f80_0000, 0xff80_0000, 0x0040_0000, 0x8080_0000,
    0x0080_0001, 0x3f80_0000, 0x7c00_fc00, 0x8001_0002, 0x7ff0_0000, 0xfff0_0000,
];

pub struct Sketch<'a> {
    pub name: &'a str,
    /// With `, ` between them.
    pub options: &'a str,
    /// The declarations, if there are any, and the body.
    pub text: &'a str,
}

/// The sketches of a table. Whatever precedes the first is a comment.
pub fn sketches(table: &str) -> impl Iterator<Item = Sketch<'_>> {
    table.split("\n== ").skip(1).map(|entry| {
        let (title, text) = entry.split_once('\n').expect("a sketch has a body");
        let (name, options) = title.split_once(" [").unwrap_or((title, ""));
        Sketch { name, options: options.trim_end_matches(']'), text }
    })
}

/// The cases of a table.
pub fn cases(table: &str) -> Vec<Case> {
    sketches(table).map(|sketch| sketch.case()).collect()
}

/// The case of one sketch.
pub fn sketch(name: &str, options: &str, text: &str) -> Case {
    Sketch { name, options, text }.case()
}

impl Sketch<'_> {
    pub fn case(&self) -> Case {
        let mut case = Case::new(self.name, String::new());
        let (mut directives, mut output_size) = (String::new(), None);
        let mut header = HEADER.to_owned();
        for option in self.options.split_terminator(", ") {
            match option.split_once(' ').unwrap_or((option, "")) {
                ("grid", size) => case.grid = dimensions(size),
                ("block", size) => case.block = dimensions(size),
                ("cluster", size) => {
                    directives = format!(".reqnctapercluster {}", size.replace('x', ", "));
                }
                ("shared", bytes) => case.shared_bytes = bytes.parse().unwrap(),
                ("cooperative", "") => case.is_cooperative = true,
                ("output", bytes) => output_size = Some(bytes.parse().unwrap()),
                ("unwritten", "") => case.is_output_zeroed = false,
                ("debug", "") => header = HEADER.replace("sm_90", "sm_90, debug") + DEBUG_SECTIONS,
                ("launches", count) => case.launches = count.parse().unwrap(),
                _ => panic!("`{}` has the unknown option `{option}`", self.name),
            }
        }

        let (declarations, body) = self.text.split_once("\n--\n").unwrap_or(("", self.text));
        let (body, stride) = expand_keeps(body.trim_end());
        let given = given_to(&body).replace("STRIDE", &stride.to_string());
        case.ptx = format!(
            "{header}{declarations}\n\
             .visible .entry run(.param .u64 input, .param .u64 output) {directives}\n\
             {{\n{PROLOGUE}{REGISTERS}{given}{body}\nret;\n}}\n"
        );
        let threads = case.grid.iter().chain(&case.block).product::<u32>() as usize;
        case.input = input(self.name, threads * THREAD_BYTES);
        case.output_size = output_size.unwrap_or(COMMON_BYTES + threads * stride);
        case
    }
}

/// Reads `8x4` as `[8, 4, 1]`.
fn dimensions(text: &str) -> [u32; 3] {
    let mut sizes = text.split('x').map(|size| size.parse().unwrap());
    std::array::from_fn(|_| sizes.next().unwrap_or(1))
}

fn input(name: &str, size: usize) -> Vec<u8> {
    let mut random = Random::named(name);
    let word = |_| if random.one_in(3) { random.pick(&EDGES) } else { random.u32() };
    (0..size / 4).map(word).flat_map(u32::to_le_bytes).collect()
}

/// Turns each `keep` into stores. Also returns the size of a thread's part of the output.
fn expand_keeps(body: &str) -> (String, usize) {
    let (mut text, mut offset) = (String::new(), THREAD_BYTES);
    for statement in body.split_inclusive(';') {
        let Some(at) = statement.find("keep %") else {
            text += statement;
            continue;
        };
        let (before, registers) = (&statement[..at], &statement[at + "keep".len()..]);
        let guard = before.split_whitespace().last().filter(|word| word.starts_with('@'));
        let guard = guard.unwrap_or_default();
        text += before.trim_end_matches(' ').strip_suffix(guard).unwrap();
        for register in registers.trim_end_matches(';').split(',').map(str::trim) {
            let size = match &register[..2] {
                "%h" => 2,
                "%d" => 8,
                "%q" => 16,
                _ => 4,
            };
            offset = offset.next_multiple_of(size);
            let store = format!("{guard} st.global.b{} [%own+{offset}]", size * 8);
            match register.starts_with("%p") {
                true => {
                    write!(text, " {{ .reg .b32 %t; selp.b32 %t, 1, 2, {register}; {store}, %t; }}")
                }
                false => write!(text, " {store}, {register};"),
            }
            .unwrap();
            offset += size;
        }
    }
    (text, offset.next_multiple_of(16))
}

/// The lines of [`GIVEN`] that `body` needs.
fn given_to(body: &str) -> String {
    let words = |text| str::split(text, |c: char| !c.is_alphanumeric() && !"%_".contains(c));
    let mut mentioned: HashSet<&str> = words(body).collect();
    let mut text = String::new();
    for (name, line) in GIVEN.iter().rev() {
        if mentioned.contains(name) {
            mentioned.extend(words(line));
            text = format!("{line}\n{text}");
        }
    }
    text
}
