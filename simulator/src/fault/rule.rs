//! Every fault's name. `docs/simulator.md` explains each.

use cudarc::driver::sys::CUresult::{self, *};

macro_rules! rules {
    ($($rule:ident $name:literal $error:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Rule {
            $($rule,)*
        }

        impl Rule {
            pub const ALL: &[Self] = &[$(Self::$rule,)*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$rule => $name,)*
                }
            }

            /// What the calls after it return. It is a device's own error, where a device has one.
            pub fn error(self) -> CUresult {
                match self {
                    $(Self::$rule => $error,)*
                }
            }
        }
    };
}

rules! {
    OutOfBounds "out-of-bounds" CUDA_ERROR_ILLEGAL_ADDRESS,
    NullAccess "null-access" CUDA_ERROR_ILLEGAL_ADDRESS,
    UnknownAddress "unknown-address" CUDA_ERROR_ILLEGAL_ADDRESS,
    MisalignedAccess "misaligned-access" CUDA_ERROR_MISALIGNED_ADDRESS,
    SharedMemoryOverrun "shared-memory-overrun" CUDA_ERROR_ILLEGAL_ADDRESS,
    LocalOverrun "local-overrun" CUDA_ERROR_ILLEGAL_ADDRESS,
    SharedRace "shared-race" CUDA_ERROR_LAUNCH_FAILED,
    GlobalRace "global-race" CUDA_ERROR_LAUNCH_FAILED,
    UninitialisedRead "uninitialised-read" CUDA_ERROR_LAUNCH_FAILED,
    BarrierDivergence "barrier-divergence" CUDA_ERROR_LAUNCH_FAILED,
    Deadlock "deadlock" CUDA_ERROR_LAUNCH_TIMEOUT,
    FailedAssert "failed-assert" CUDA_ERROR_ASSERT,
    Trap "trap" CUDA_ERROR_LAUNCH_FAILED,

    StreamRace "stream-race" CUDA_ERROR_LAUNCH_FAILED,
    UseAfterFree "use-after-free" CUDA_ERROR_ILLEGAL_ADDRESS,
    UnifiedMemoryInUse "unified-memory-in-use" CUDA_ERROR_LAUNCH_FAILED,
    DanglingGraph "dangling-graph" CUDA_ERROR_LAUNCH_FAILED,

    NotSimulated "not-simulated" CUDA_ERROR_NOT_SUPPORTED,
    SimulatorLimit "simulator-limit" CUDA_ERROR_LAUNCH_TIMEOUT,
}

impl Rule {
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|rule| rule.name() == name)
    }

    /// Whether work can go on after it, and still give results that a device could give.
    pub fn can_be_allowed(self) -> bool {
        matches!(
            self,
            Self::OutOfBounds
                | Self::SharedMemoryOverrun
                | Self::LocalOverrun
                | Self::SharedRace
                | Self::GlobalRace
                | Self::UninitialisedRead
                | Self::BarrierDivergence
                | Self::StreamRace
                | Self::UnifiedMemoryInUse
        )
    }
}
