//! Fatbins, and the objects and archives around them.

#![no_main]

#[allow(dead_code)]
#[path = "../../tests/src/robustness.rs"]
mod robustness;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    robustness::exercise_binary(bytes);
});
