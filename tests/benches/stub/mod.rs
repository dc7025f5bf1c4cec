//! Runs a benchmark against the driver of `driver.rs`, which does nothing.

use std::env;
use std::process::Command;

/// Where the stub's `libcuda.so` stays. To profile a benchmark, run its binary without `--stub` and
/// with this folder as `LD_LIBRARY_PATH`.
const FOLDER: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/stub");

pub fn is_asked_for() -> bool {
    env::args().any(|argument| argument == "--stub")
}

/// Builds the stub, and runs this program again on it with the other arguments.
pub fn rerun() {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/stub/driver.rs");
    let mut rustc = Command::new("rustc");
    rustc.args(["-O", "--crate-type=cdylib", "--crate-name=cuda", source, "--out-dir", FOLDER]);
    device_repr_tests::tools::run(&mut rustc).unwrap();

    let mut again = Command::new(env::current_exe().unwrap());
    again.args(env::args().skip(1).filter(|argument| argument != "--stub"));
    again.env("LD_LIBRARY_PATH", FOLDER);
    println!("{again:?}");
    assert!(again.status().unwrap().success());
}
