//! Holds the simulator to the bits that an sm_90 GPU gave for the same seeded cases.
//!
//! The cases have every instruction that is modelled, and random programs of branches, loops and
//! calls. They were recorded on an H200. Approximate instructions are held to their stated error.
//! Forms that need sm_100 or later are held only to the ISA and to the host code of CUDA's headers.
//!
//! A family is a module with `pub fn cases() -> Vec<Case>`, named in `families!` below. It gets
//! three tests:
//!
//! - `replay` runs it on the simulator, and compares with `recordings/FAMILY.txt`.
//! - `assemble`, which is ignored, gives each case to ptxas.
//! - `record`, which is ignored, runs it on a GPU. The test program needs no other file for that:
//!   `ORACLE_DIR=out PROGRAM --ignored ::record` writes `out/FAMILY.txt`, to be checked in, and
//!   each case's whole output under `out/FAMILY/`.
//!
//! With `ORACLE_DIR` set to such a folder, `replay` shows which words differ, and leaves the PTX
//! and the simulator's output of those cases there. `ORACLE_CASE` limits it to names that contain a
//! text.

mod arithmetic;
pub mod assemble;
mod coverage;
mod record;
mod recording;
mod replay;

macro_rules! families {
    ($($family:ident,)*) => {
        const FAMILIES: &[fn() -> Vec<crate::case::Case>] = &[$($family::cases,)*];

        mod family {
            $(mod $family {
                use crate::oracle::{assemble, record, replay, $family::cases};

                #[test]
                fn replay() {
                    replay::replay(stringify!($family), &cases());
                }

                #[test]
                #[ignore = "needs ptxas"]
                fn assemble() {
                    assemble::assemble(&cases());
                }

                #[test]
                #[ignore = "needs a GPU"]
                fn record() {
                    record::record(stringify!($family), &cases());
                }
            })*
        }
    };
}

mod atomics;
mod loads_and_stores;
mod matrix;
mod parameters;
mod programs;
mod special_registers;
mod warps;

/// Declares families whose cases are all in one table of sketches.
macro_rules! tables {
    ($($family:ident),*) => {
        $(mod $family {
            pub fn cases() -> Vec<crate::case::Case> {
                crate::sketch::cases(include_str!(concat!("tables/", stringify!($family), ".txt")))
            }
        })*
    };
}

tables!(asynchronous, barriers, control, moves);

families! {
    arithmetic,
    asynchronous,
    atomics,
    barriers,
    control,
    loads_and_stores,
    matrix,
    moves,
    parameters,
    programs,
    special_registers,
    warps,
}
