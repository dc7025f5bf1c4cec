//! Generated bindings, built and run in crates of their own.

mod build_script;
mod instances;
mod names;
mod output;
mod random_types;
mod rebuilds;
mod values;

use std::process::Command;

use device_repr::Bindings;
use device_repr_tests::tools::Scratch;

/// The features are the same in each of these crates, so that the library is built once.
const DEPENDENCY: &str =
    r#"device-repr = { path = "../../../runtime", features = ["half", "f8"] }"#;

/// A crate whose `src/kernels.rs` is `bindings`, and whose `src/main.rs` is `program`.
fn crate_with(name: &str, bindings: &str, program: &str) -> Scratch {
    let scratch = Scratch::with_dependencies(name, DEPENDENCY);
    scratch.write("src/kernels.rs", bindings);
    scratch.write("src/main.rs", program);
    scratch
}

/// Checks in bindings for `source`, and then builds only its PTX again. Each of `changes` has a part of
/// the source, what replaces it, and what the use of the constant `kernel` then says.
fn assert_after_changes(
    name: &str,
    build: impl Fn(&str) -> String,
    source: &str,
    kernel: &str,
    changes: &[(&str, &str, &str)],
) {
    let program = format!(
        r#"mod kernels;
        fn main() {{ println!("{{:?}}", kernels::Kernels::{kernel}.dry_run().map(drop)) }}"#
    );
    let scratch = crate_with(name, "", &program);
    scratch.write("src/k.ptx", &build(source));
    let bindings = Bindings::new().file(scratch.0.join("src/k.ptx")).include_from(".");
    scratch.write("src/kernels.rs", &bindings.generate().unwrap());
    for (old, new, expected) in changes {
        scratch.write("src/k.ptx", &build(&source.replace(old, new)));
        let printed = scratch.cargo(&["run"]);
        assert!(printed.contains(expected), "{printed}");
    }
}

/// The PTX of `source`, with all that a build script would know of it.
fn built(source: &str) -> String {
    built_with(source, &[])
}

fn built_with(source: &str, flags: &[&str]) -> String {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("k.cu"), source).unwrap();
    let mut nvcc = Command::new("nvcc");
    nvcc.current_dir(&folder).args(["-ptx", "-w", "-arch=sm_80", "k.cu"]).args(flags);
    device_repr::toolchain::nvcc(&nvcc).unwrap()
}
