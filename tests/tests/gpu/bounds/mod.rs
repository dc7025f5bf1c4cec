//! The promise of a safe launch: its kernel gives the unchecked kernel's results or stops, and touches no
//! byte outside its views.
//!
//! `random` makes seeded kernels whose indices come from data, most of them one element inside or
//! outside. An oracle in Rust says which must stop. The others must give the unchecked kernel's
//! results, and none may change a byte around its views. `hazards` has a kernel for most of the
//! hazards that `runtime/src/bounds` names, and `idioms` has correct kernels that must not stop.
//! All run on the simulator, and on a GPU.
//!
//! `../safe_*.rs` and the differential test do the same for the host, against cudarc's safe API.

mod children;
mod hazards;
mod idioms;
mod launch;
mod random;
mod uncheckable;
