#![no_main]

#[allow(dead_code)]
#[path = "../../tests/src/robustness.rs"]
mod robustness;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    robustness::exercise(bytes);
});
