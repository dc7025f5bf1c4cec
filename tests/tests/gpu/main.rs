//! Tests that call the driver. `cargo test` runs them on the simulator, and `--ignored` runs them on
//! an NVIDIA GPU of compute capability 9.0 or more, where some also need nvcc and NVRTC.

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
