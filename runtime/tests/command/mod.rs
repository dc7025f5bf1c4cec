//! The command among other programs: in pipes, on a full disk, and in nvcc's place.

mod binaries;
mod files;
mod stand_in;
