//! Generated bindings, built and run in crates of their own.

mod build_script;
mod output;
mod random_types;
mod rebuilds;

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
