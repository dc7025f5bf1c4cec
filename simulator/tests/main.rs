//! Runs kernels on the simulator through plain cudarc. It is one program, since each costs a link.

mod case;
mod findings;
mod oracle;
mod random;
mod sketch;
