//! Tests that call the driver. `cargo test` runs them on the simulator, and `--ignored` runs them on
//! an NVIDIA GPU of compute capability 9.0 or more, where some also need nvcc and NVRTC.
//!
//! A *scenario* is a function that takes a `Gpu`. Listing it in `on_both_drivers!` makes two tests
//! of it: `simulated::NAME`, and `real::NAME`, which is ignored. A process has only one driver, so
//! `--include-ignored` fails. With `DEVICE_REPR_SIMULATOR=1` the ignored ones run on the simulator,
//! as CI does for the self-test, which needs NVRTC.
//!
//! A scenario asserts the same values on both drivers. It also fails if it leaves an error in the
//! context, or if the simulator has seen a fault.
//!
//! On the simulator, the hidden methods in `simulator/src/hooks.rs` let a test fail any call,
//! override an attribute or the driver's version, and see each launch's bytes.
//! `simulator/src/driver/mod.rs` says what that driver does not model.

// Every launch here is of a kernel under `kernels/`, with buffers as large as it needs.
#![allow(clippy::undocumented_unsafe_blocks)]

mod arguments;
mod assumptions;
mod beside_capture;
mod binaries;
mod binary_oracle;
mod bindings;
mod bindings_safe;
mod bounds;
mod capture;
mod contexts;
mod conversions;
mod copies;
mod driver;
mod dry_run;
mod failures;
mod findings;
mod forms;
mod geometry;
mod graph_driver;
mod graphs;
mod logging;
mod modules;
mod offline;
mod options;
mod ordering;
mod raw;
mod safe_environment;
mod safe_exit;
mod safe_forms;
mod safe_modules;
mod safe_refusals;
mod safe_stops;
mod safe_streams;
mod self_test;
mod simulator;
mod soundness;
mod streams;
mod structs;
mod tracking_changes;
mod unified;
mod values;
