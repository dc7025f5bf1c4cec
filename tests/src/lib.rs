//! What the tests and the benchmarks share.

pub mod cases;
pub mod child;
pub mod conventions;
pub mod dry_run;
pub mod fatbin;
pub mod fixtures;
pub mod gpu;
pub mod robustness;
/// The generated bindings of `kernels/bindings/shapes.cu`.
#[path = "../kernels/bindings/shapes.rs"]
pub mod shapes;
pub mod shared_types;
pub mod soundness;
pub mod timing;
pub mod tools;

/// Whether any of the report's notes on what was not checked contains `text`.
pub fn has_note(report: &device_repr::Report, text: &str) -> bool {
    report.notes().iter().any(|note| note.contains(text))
}

/// The pages of the manual, so that their code is compiled. `tests/tools/manual.rs` builds those whose
/// samples make up a project.
#[cfg(doctest)]
mod manual {
    macro_rules! pages {
        ($($name:ident $path:literal)*) => {$(
            #[doc = include_str!(concat!("../../", $path))]
            mod $name {}
        )*};
    }

    pages! {
        copies "docs/copies.md"
        derive "docs/derive.md"
        dry_run "docs/dry-run.md"
        headers "docs/headers.md"
        launching "docs/launching.md"
        routes "docs/routes.md"
        streams "docs/streams.md"
        typed_ptx "docs/typed-ptx.md"
    }
}
