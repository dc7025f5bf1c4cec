//! A test's handle on the simulator.

use std::fmt;

use crate::driver::{self, device::Model};
use crate::fault::Rule;
use crate::machine::Machine;
use crate::turn::Turn;
use crate::{Error, Fault, libraries};

pub const VARIABLE: &str = "DEVICE_REPR_SIMULATOR";

/// Makes the simulator this process's CUDA driver, and waits until no other test is using it.
///
/// Call it before anything else that uses CUDA, and keep the result until the test ends. It serves
/// every thread, and a second call on the same thread shares the first one's turn. Contexts, modules and
/// buffers outlive a turn, so tests can share them in a `static`.
///
/// A thread that a test spawns need not call it. If it does, it joins whichever turn has lain idle
/// for a while.
///
/// If the environment variable `DEVICE_REPR_SIMULATOR` is 0, it does nothing, and the test runs on a
/// real GPU.
///
/// # Errors
///
/// If the program is linked to the driver, as with cudarc's feature `dynamic-linking`, or has already
/// loaded a real one.
pub fn start() -> Result<Simulator, Error> {
    start_if(wish_of_environment()?.unwrap_or(true))
}

/// [`start`], unless this machine has a GPU. It suits an example, which should run anywhere.
///
/// `DEVICE_REPR_SIMULATOR` overrides the choice: 1 for the simulator, and 0 for a GPU.
///
/// # Errors
///
/// As for [`start`].
pub fn start_if_no_gpu() -> Result<Simulator, Error> {
    start_if(wish_of_environment()?.unwrap_or_else(|| !libraries::has_gpu()))
}

fn start_if(is_wanted: bool) -> Result<Simulator, Error> {
    if !is_wanted {
        return Ok(Simulator { turn: None });
    }
    libraries::install()?;
    Ok(Simulator { turn: Some(Turn::take(|| driver::machine().begin_turn())) })
}

fn wish_of_environment() -> Result<Option<bool>, Error> {
    let value = std::env::var_os(VARIABLE).unwrap_or_default();
    match value.to_string_lossy().trim().to_ascii_lowercase().as_str() {
        "" => Ok(None),
        "1" | "on" | "true" => Ok(Some(true)),
        "0" | "off" | "false" => Ok(Some(false)),
        _ => Err(Error::new(format!(
            "the environment variable {VARIABLE} is {value:?}; set it to 1 to run on the simulator, \
             or to 0 to run on a GPU"
        ))),
    }
}

/// One test's turn with the simulator, from [`start`]. Its faults and its settings end with it.
///
/// On a real GPU, the settings do nothing and there are no faults.
///
/// # What it runs
///
/// It runs the PTX of nvcc, NVRTC, clang and Triton for sm_75 to sm_120, optimised or with `-G`.
/// These are modelled, and anything else gives an error that names it:
///
/// - integers; `f32` and `f64` in every rounding mode; halves, bfloats, floats of 8 bits or fewer,
///   and packed forms;
/// - every state space; a module's variables; direct and indirect calls; `printf`, `assert`,
///   `malloc` and `alloca`;
/// - shuffles, votes, matches, reductions, barriers, atomics and fences; cooperative launches and
///   clusters;
/// - `cp.async`, its bulk form and `mbarrier`;
/// - `wmma`, dense and sparse `mma`, `ldmatrix` and its kin;
/// - the driver's calls that cudarc's safe API makes.
///
/// What IEEE or the ISA defines is bit for bit an H200's, and so are NaNs and the sums of tensor
/// cores. An approximate instruction, as in `expf` or `__sinf`, gives about the nearest value. On a
/// device, ptxas may also fuse a `mul` with an `add` that the PTX has apart.
///
/// A run is deterministic. Where a device is free to choose, the simulator picks what shows a
/// mistake: work runs only when the host waits for it, blocks begin out of order, `%warpid` is not
/// the warp's number, and unwritten bytes are 0xcd.
///
/// It does not see how host threads synchronise, so once any thread has waited for some work, all
/// count as having waited. A host that reads pinned or unified memory too early gets the old bytes,
/// as cudarc's `PinnedHostSlice::as_slice` does in a context with one stream.
///
/// # Panics
///
/// Dropping it runs the work that is still queued. It then panics if there is a fault that no call has
/// failed for and that was not [taken](Self::take_faults).
#[must_use = "the test's turn ends when this is dropped, so bind it, as in `let _simulator = ...`"]
pub struct Simulator {
    turn: Option<Turn>,
}

impl Simulator {
    /// Whether kernels run on the CPU, and not on a real GPU.
    pub fn is_simulated(&self) -> bool {
        self.turn.is_some()
    }

    /// Runs all the work that is queued, and returns the faults since this was last called. Calls no
    /// longer fail for them, so the test can go on.
    ///
    /// As on a device, no further kernel has run after one with a fault.
    pub fn take_faults(&self) -> Vec<Fault> {
        self.with(Machine::take_faults)
    }

    /// Lets kernels go on after the finding `name`, such as `shared-race`, and no longer reports it.
    /// It also holds for work that is queued and has not been waited for.
    ///
    /// An access that is allowed out of bounds is not made, and reads zero.
    ///
    /// # Errors
    ///
    /// If there is no such finding, or if no kernel could go on after it.
    pub fn allow(&self, name: &str) -> Result<(), Error> {
        let problem = match Rule::from_name(name) {
            Some(rule) if rule.can_be_allowed() => {
                self.with(|machine| machine.memory.faults.allowed.push(rule));
                return Ok(());
            }
            Some(_) => format!("no work can go on after `{name}`, so it cannot be allowed"),
            None => format!("the simulator has no finding `{name}`"),
        };
        let rules = Rule::ALL.iter().filter(|rule| rule.can_be_allowed());
        let names: Vec<_> = rules.map(|rule| rule.name()).collect();
        Err(Error::new(format!("{problem}; these can be allowed: {}", names.join(", "))))
    }

    /// Sets how many instructions a kernel's warps may run without any block finishing, before the
    /// kernel counts as endless. The default is 100,000,000, which most loops reach within half a
    /// minute. Slow instructions count as several.
    pub fn set_step_limit(&self, instructions: u64) {
        self.with(|machine| machine.settings.step_limit = instructions);
    }

    /// Sets how many bytes may be allocated at once, on the devices and as pinned memory together. The
    /// default is 4 GiB. Device memory takes the host's memory only where it is touched.
    pub fn set_memory_limit(&self, bytes: usize) {
        self.with(|machine| machine.settings.memory_limit = bytes);
    }

    /// Makes the devices ones of this compute capability, such as `(8, 6)`. They have its limits on
    /// shared memory and clusters, and refuse PTX that such a device would. Call it before you load a
    /// module.
    ///
    /// By default they report 9.0, and take PTX for any architecture.
    ///
    /// # Errors
    ///
    /// If the simulator knows no such device. It knows those from 7.5 to 12.1.
    pub fn set_compute_capability(&self, capability: (i32, i32)) -> Result<(), Error> {
        let model = Model::find(capability)?;
        self.with(|machine| machine.settings.model = Some(model));
        Ok(())
    }

    /// Works on the simulator's state, unless the test runs on a real GPU.
    pub(crate) fn with<T: Default>(&self, work: impl FnOnce(&mut Machine) -> T) -> T {
        if self.is_simulated() { work(&mut driver::machine()) } else { T::default() }
    }
}

impl Drop for Simulator {
    fn drop(&mut self) {
        let end = || driver::machine().end_turn();
        let unseen = self.turn.as_ref().and_then(|turn| turn.leave(end)).flatten();
        if let Some(summary) = unseen
            && !std::thread::panicking()
        {
            panic!("{summary}; a test that expects it calls `take_faults`");
        }
    }
}

impl fmt::Debug for Simulator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Simulator").field("is_simulated", &self.is_simulated()).finish()
    }
}
