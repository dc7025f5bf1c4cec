//! `TRYBUILD=overwrite cargo test --test ui` rewrites the expected messages.

#[test]
#[rustversion::attr(not(stable(1.95)), ignore = "the messages are pinned as Rust 1.95 prints them")]
fn messages() {
    let cases = trybuild::TestCases::new();
    cases.compile_fail("tests/fail/*.rs");
    // With a pass case trybuild builds rather than checks, and so sees the errors of generic types.
    cases.pass("tests/pass/*.rs");
}
