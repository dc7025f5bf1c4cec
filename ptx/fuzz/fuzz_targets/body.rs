#![no_main]

#[path = "../../tests/ptx/exercise.rs"]
mod exercise;

libfuzzer_sys::fuzz_target!(|body: &str| {
    exercise::exercise(&format!(
        ".version 9.0 .entry k(.param .u64 x) {{ .reg .b64 %r<99>; {body} }}"
    ));
});
