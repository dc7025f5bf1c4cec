//! A cubin on its own, where no compression hides its tables from the fuzzer.

#![no_main]

#[allow(dead_code)]
#[path = "../../tests/src/robustness.rs"]
mod robustness;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if bytes.starts_with(b"\x7fELF") {
        robustness::exercise_binary(bytes);
    }
});
