//! Damaged or contrived PTX gives a copy or a reason, never a panic or a hang.

use device_repr_ptx::module::{Function, Module};

use super::{Checkable, Pointer, Terms, Uncheckable};

const HAZARDS: &str = include_str!("../../../tests/kernels/hazards.ptx");
const IDIOMS: &str = include_str!("../../../tests/kernels/idioms.ptx");
const TIMED: &str = include_str!("../../../tests/kernels/timed.ptx");

/// The copy of `kernel`, whose first two parameters are buffers if they have 8 bytes.
fn copy(ptx: &str, kernel: &str) -> Result<String, Uncheckable> {
    let checkable = Checkable::read(&Module::parse(ptx)?, kernel)?;
    let sizes = checkable.parameter_sizes.iter().enumerate().take(2);
    let pointer = |(parameter, _)| Pointer { parameter, offset: 0, is_writable: parameter == 0 };
    let pointers = &Vec::from_iter(sizes.filter(|&(_, &size)| size == 8).map(pointer));
    let terms = Terms {
        pointers,
        allows_other_memory: false,
        max_registers: None,
        has_variable: &|_| true,
    };
    Ok(checkable.copy(terms)?.ptx)
}

/// Words that mean something to the rewriter, to put in the place of others.
const WORDS: &str = "0 -1 4294967296 9223372036854775807 -9223372036854775808 _ {} () [0] [%rd1] {%r1,%r2} \
    {[%rd1]} !%p1 %p1|%p2 %rd1+8 %p1 %r1 %rd1 %tid.x vprintf 2*4 1.5 ld ldu st atom cp wmma mbarrier cvta mov \
    call ret selp global shared local param const reg pred b1 u4 b8 b128 v2 v8 async bulk arrive ca L2::cache_hint";

#[test]
fn a_kernel_with_some_words_changed_gives_a_copy_or_a_reason() {
    let (mut random, words) = (fastrand::Rng::with_seed(2026), Vec::from_iter(WORDS.split(' ')));
    let (mut copied, mut refused) = (0, 0);
    for fixture in [HAZARDS, IDIOMS, TIMED] {
        let functions = Module::parse(fixture).unwrap().functions;
        let is_short = |it: &&Function| it.span.len() < 8000;
        // Without the other kernels, each round reads much less.
        let mut rest = fixture.to_owned();
        for kernel in functions.iter().rev().filter(|it| it.is_kernel) {
            rest.replace_range(kernel.body.clone(), ";");
        }
        for kernel in functions.iter().filter(|it| it.is_kernel).filter(is_short) {
            let text = &fixture[kernel.span.clone()];
            let pieces = Vec::from_iter(text.split_inclusive([' ', '\t', '\n', '.', ',', ';']));
            for _ in 0..40 {
                let mut changed = Vec::from_iter(pieces.iter().map(|&piece| piece.to_owned()));
                for _ in 0..random.usize(1..3) {
                    let (at, other) =
                        (random.usize(..pieces.len()), pieces[random.usize(..pieces.len())]);
                    let (word, end) = pieces[at].split_at(pieces[at].len() - 1);
                    let new = words[random.usize(..words.len())];
                    changed[at] = match random.u8(..5) {
                        0 => format!("{}{end}", &other[..other.len() - 1]),
                        1 => format!("{word}{end}{new}{end}"),
                        2 => String::new(),
                        _ => format!("{new}{end}"),
                    };
                }
                match copy(&format!("{rest}.entry {}", changed.concat()), kernel.name) {
                    Ok(_) => copied += 1,
                    Err(_) => refused += 1,
                }
            }
        }
    }
    assert!(copied > 100 && refused > 100, "{copied} and {refused}");
}

/// A module with these `items`, and a kernel `k` with this `body`.
fn module(items: &str, body: &str) -> String {
    format!(
        ".version 8.1\n.target sm_80\n.address_size 64\n{items}
        .entry k(.param .u64 y) {{ .reg .b64 a; .reg .b32 n; ld.param.u64 a, [y]; {body} }}"
    )
}

fn numbered(count: usize, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect()
}

#[test]
fn a_small_file_that_would_take_gigabytes_is_refused() {
    let called_often =
        |body: &str| module(&format!(".func f() {{ {body} }}"), &"call f;".repeat(50_000));
    let variables = numbered(4000, |n| format!(".global .u32 v{n} = 1;"));
    let named = numbered(4000, |n| format!("st.global.u32 [v{n}], 0;"));
    let cases = [
        called_often(&format!(".reg .b32 r{};", numbered(50_000, |n| format!(", r{n}")))),
        called_often(&format!(
            "L: .reg .b32 n; T: .branchtargets L{}; brx.idx n, T;",
            ", L".repeat(50_000)
        )),
        called_often(&format!("mov.b32 %{}, 0;", "x".repeat(1 << 20))),
        called_often(&format!("/*{}*/", " ".repeat(1 << 20))),
        module(
            ".func f() {}",
            &format!(".param .b8 p[500000]; call f, (p{});", ", p".repeat(50_000)),
        ),
        module(&variables, &format!("{named} ld.u64 a, [a]; {}", "st.u32 [a], 0;".repeat(100_000))),
    ];
    for (index, ptx) in cases.iter().enumerate() {
        assert_eq!(copy(ptx, "k").err(), Some(Uncheckable::too_large()), "case {index}");
    }
}
