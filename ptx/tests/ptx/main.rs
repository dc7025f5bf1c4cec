//! The front end on small pieces of PTX.

mod analysis;
mod exercise;
mod integer;
mod memory;
mod module;
mod program;

use device_repr_ptx::module::Module;
use device_repr_ptx::program::Program;

/// A module whose kernel `k` has `body`.
fn kernel(body: &str) -> String {
    format!(
        ".version 9.0 .shared .b8 tile[64]; .entry k(.param .u64 x, .param .b8 s[16]) {{
        .reg .b64 %r<8>; .reg .pred %p; .local .b8 stack[16];\n{body} }}"
    )
}

fn try_parse(text: &str) -> device_repr_ptx::Result<Program<'_>> {
    let module = Module::parse(text)?;
    Program::parse(&module, module.function("k").unwrap(), 100)
}

fn parse(text: &str) -> Program<'_> {
    try_parse(text).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

#[test]
fn mutated_modules_never_panic() {
    let mut random = fastrand::Rng::with_seed(21);
    for text in [memory::FORMS, &kernel(program::EVERY_STATEMENT)] {
        let words: Vec<_> = text.split_inclusive([' ', '.', ',', ';']).collect();
        let parsed = (0..500).filter(|_| {
            let mut mutant = words.clone();
            for _ in 0..random.usize(1..4) {
                mutant[random.usize(..words.len())] = words[random.usize(..words.len())];
            }
            exercise::exercise(&mutant.concat())
        });
        assert!(parsed.count() > 25);
    }
}
