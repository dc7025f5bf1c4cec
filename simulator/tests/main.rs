//! Runs kernels on the simulator through plain cudarc. It is one program, since each costs a link.
//!
//! - `oracle` holds each instruction that is modelled to what a GPU gave for it.
//! - `findings` has tables in which each faulty kernel has a mended twin. Its random programs
//!   compare the search for races with one that keeps every access.
//!
//! `driver` is a program of its own, and meets the simulator as a user's test does.

mod case;
mod findings;
mod oracle;
mod random;
mod sketch;
