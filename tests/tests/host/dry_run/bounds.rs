//! Damaged and hostile bodies give a note or a result, never a panic or a hang.

use device_repr_tests::dry_run::robustness::{exercise, with_instructions};
use device_repr_tests::fixtures::{TRITON_COPY_TILE, TRITON_SCALE_ADD};
use device_repr_tests::has_note;

use super::certainty::run;

fn note(body: &str) -> String {
    let outcome = run(body);
    assert!(outcome.report().findings().is_empty(), "{}", outcome.report());
    outcome.report().notes().join("\n")
}

#[test]
fn a_body_that_cannot_be_read_is_accepted_with_the_reason() {
    let cases = [
        ("FAR; bra nowhere;".to_owned(), "`nowhere` is not declared"),
        ("FAR; twice: twice:".to_owned(), "`twice` is defined twice"),
        ("FAR; .invented 3;".to_owned(), "`.invented` is not known"),
        ("FAR; add.u32 %r, [%r;".to_owned(), "expected a closing bracket"),
        (format!("FAR; {}{}", "{".repeat(10_000), "}".repeat(10_000)), "too deeply nested"),
    ];
    for (body, reason) in cases {
        let note = note(&body);
        assert!(note.contains("body cannot be read") && note.contains(reason), "{note}");
    }
}

#[test]
fn a_thread_that_is_cut_short_leaves_a_note() {
    let endless =
        "mov.u32 %r, 1; top: mul.lo.u32 %r, %r, 3; setp.ne.u32 %p, %r, 0; @%p bra top; FAR;";
    assert!(note(endless).contains("budget of steps ran out"));
    assert!(note("call elsewhere;").contains("a call that the dry run cannot follow"));
}

#[test]
fn calls_that_double_at_each_level_are_followed_only_so_far() {
    let function =
        |at| format!(".func f{at}() {{ call f{0}; call f{0}; {1} }}\n", at + 1, " ".repeat(200));
    let functions: String = (0..22).map(function).collect();
    let ptx = format!(".version 8.0 {functions} .func f22() {{}} .entry k() {{ call f0; }}");
    let outcome = device_repr::DryRun::new(ptx, "k").unwrap().run().unwrap();
    assert!(has_note(outcome.report(), "cannot follow"), "{}", outcome.report());
}

#[test]
fn one_instruction_cannot_take_unbounded_memory() {
    let stores: String = (0..256).map(|at| format!("st.param.b8 [p+{at}], 1;")).collect();
    let body = format!(".param .b8 p[256]; {stores} invented %r, {{p{}}};", ",p".repeat(200_000));
    assert!(note(&body).contains("too large"));
}

#[test]
fn mutated_bodies_never_panic() {
    let mut random = fastrand::Rng::with_seed(12);
    for fixture in [TRITON_COPY_TILE, TRITON_SCALE_ADD] {
        let words: Vec<_> = fixture.split_inclusive([' ', '\t', '.', ',']).collect();
        let ran = (0..300).filter(|_| {
            let mut mutant = words.clone();
            for _ in 0..random.usize(1..4) {
                mutant[random.usize(..words.len())] = words[random.usize(..words.len())];
            }
            exercise(mutant.concat().as_bytes())
        });
        assert!(ran.count() > 100);
    }
}

#[test]
fn random_instructions_never_panic() {
    let mut random = fastrand::Rng::with_seed(13);
    for _ in 0..300 {
        let bytes: Vec<_> = (0..random.usize(..200)).map(|_| random.u8(..)).collect();
        assert!(exercise(&with_instructions(&bytes)), "{bytes:?}");
    }
}
