//! The command among other programs: in pipes, on a full disk, and in nvcc's place.

mod binaries;
mod bindings;
mod files;
#[cfg(target_os = "linux")]
mod interrupted;
mod stand_in;
