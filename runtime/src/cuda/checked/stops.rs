//! How the program learns that a kernel was stopped by its bounds checks.
//!
//! The thread that fails a check fills in a record in host memory, and traps. The program may never call
//! us again, so the records are looked at on each of these occasions, and the first prints the report:
//!
//! - an error of a lost context becomes an [`Error`], or [`stopped`] is called;
//! - the kernel is dropped;
//! - the process exits, or a panic is about to abort it;
//! - a thread of ours wakes, which it does for as long as there is a record.

use std::ffi::c_int;
use std::fs::File;
use std::io::{self, Write};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError, Weak};
use std::time::Duration;
use std::{panic, thread};

use cudarc::driver::sys::CUcontext;
use cudarc::driver::sys::CUresult::*;
use cudarc::driver::{CudaContext, DriverError, result};

use crate::bounds::{CheckedCopy, wording};
use crate::check::loans::Loan;
use crate::cuda::driver::mapped::MappedWords;
use crate::error::Error;
use crate::image::Signature;
use crate::report::Report;

const WATCHER_SLEEPS: Duration = Duration::from_millis(50);

/// No driver call is made under this lock, and nothing of cudarc's is dropped.
static STOPS: Mutex<Stops> = Mutex::new(Stops {
    watched: Vec::new(),
    found: Vec::new(),
    has_watcher: false,
    is_exiting: false,
    is_simulated: false,
});

struct Stops {
    /// The records that have not been reported. Each has another reference, in its [`Record`].
    watched: Vec<Arc<Watched>>,
    found: Vec<Found>,
    has_watcher: bool,
    /// From then on the driver may unmap the records, while other threads still run.
    is_exiting: bool,
    /// The simulator reports a stop as it does its other faults, and goes on afterwards.
    is_simulated: bool,
}

struct Found {
    /// Once this is gone, the driver may give the handle to a new context.
    context: Weak<CudaContext>,
    handle: usize,
    report: Report,
}

/// Where the launches with one list of loans say what has stopped them.
pub(super) struct Record(Arc<Watched>);

struct Watched {
    memory: MappedWords,
    copy: Arc<CheckedCopy>,
    signature: Signature,
    loans: Vec<Loan>,
}

fn stops() -> MutexGuard<'static, Stops> {
    STOPS.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Record {
    /// The context is current.
    pub fn new(
        context: &Arc<CudaContext>,
        signature: &Signature,
        copy: Arc<CheckedCopy>,
        loans: Vec<Loan>,
    ) -> Result<Self, DriverError> {
        let memory = MappedWords::new(context, copy.record_words)?;
        let watched = Arc::new(Watched { memory, copy, signature: signature.clone(), loans });
        look_before_the_end();
        let mut stops = stops();
        stops.watched.push(watched.clone());
        if !stops.has_watcher && !stops.is_simulated {
            // Without the thread, the other occasions remain.
            let watcher = thread::Builder::new().name("device-repr-stops".to_owned());
            stops.has_watcher = watcher.spawn(watch).is_ok();
        }
        Ok(Self(watched))
    }

    #[inline]
    pub fn address(&self) -> u64 {
        self.0.memory.device_address()
    }

    #[inline]
    pub fn loans(&self) -> &[Loan] {
        &self.0.loans
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        let mut stops = stops();
        stops.look();
        stops.watched.retain(|watched| !Arc::ptr_eq(watched, &self.0));
    }
}

impl Watched {
    fn read(&self) -> Option<Found> {
        let (words, context) = (self.memory.words(), &self.memory.context);
        if words.first()?.load(Ordering::Acquire) == 0 {
            return None;
        }
        let record: Vec<_> = words.iter().map(|word| word.load(Ordering::Relaxed)).collect();
        let report =
            wording::report(self.copy.stop(&record).as_ref(), &self.signature, &self.loans);
        Some(Found { context: Arc::downgrade(context), handle: context.cu_ctx().addr(), report })
    }
}

impl Stops {
    /// Reports each record that has been filled in.
    fn look(&mut self) {
        if self.is_simulated || self.is_exiting {
            return;
        }
        self.watched.retain(|watched| {
            let Some(found) = watched.read() else { return true };
            _ = print(&found.report);
            self.found.push(found);
            false
        });
    }

    /// The first stop in `context`, or in any if that is not known.
    fn report(&mut self, context: Option<CUcontext>) -> Option<Report> {
        self.look();
        self.found.retain(|found| found.context.strong_count() > 0);
        let is_meant = |found: &&Found| context.is_none_or(|it| it.addr() == found.handle);
        self.found.iter().find(is_meant).map(|found| found.report.clone())
    }
}

/// Writes to standard error without its lock, whose holder may be waiting for ours. A logger may be gone
/// at exit.
fn print(report: &Report) -> io::Result<()> {
    #[cfg(unix)]
    let own = std::os::fd::AsFd::as_fd(&io::stderr()).try_clone_to_owned()?;
    #[cfg(windows)]
    let own = std::os::windows::io::AsHandle::as_handle(&io::stderr()).try_clone_to_owned()?;
    File::from(own).write_all(format!("{report}\n").as_bytes())
}

fn watch() {
    loop {
        thread::sleep(WATCHER_SLEEPS);
        let mut stops = stops();
        stops.look();
        if stops.watched.is_empty() {
            stops.has_watcher = false;
            return;
        }
    }
}

/// Has the records looked at where the process ends without dropping them.
fn look_before_the_end() {
    unsafe extern "C" {
        safe fn atexit(function: extern "C" fn()) -> c_int;
    }
    extern "C" fn look_for_the_last_time() {
        let mut stops = stops();
        stops.look();
        stops.is_exiting = true;
    }
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        // It runs before the driver's own handlers, which are older, so the records are still mapped.
        atexit(look_for_the_last_time);
        if cfg!(panic = "abort") && !thread::panicking() {
            let earlier = panic::take_hook();
            panic::set_hook(Box::new(move |panic| {
                // The panic may be under the lock, so another thread waits for that.
                let (done, wait) = std::sync::mpsc::channel::<()>();
                _ = thread::Builder::new().spawn(move || (look_for_the_last_time(), drop(done)));
                _ = wait.recv_timeout(WATCHER_SLEEPS * 20);
                earlier(panic);
            }));
        }
    });
}

/// The report on the kernel that has cost `context` its life, if that was stopped by its bounds checks.
///
/// It does not wait for any kernel, so call it after a call of cudarc's has failed. This crate's own
/// calls return the report by themselves, as [`Error::Stopped`].
pub fn stopped(context: &CudaContext) -> Option<Report> {
    stops().report(Some(context.cu_ctx()))
}

/// An error that says that the current context is lost becomes [`Error::Stopped`], if a kernel's bounds
/// checks are the cause.
impl From<DriverError> for Error {
    #[cold]
    fn from(error: DriverError) -> Self {
        // Drivers differ in what they call a trap, and another thread may have failed before it.
        let is_lost = matches!(
            error.0,
            CUDA_ERROR_LAUNCH_FAILED
                | CUDA_ERROR_ILLEGAL_INSTRUCTION
                | CUDA_ERROR_ILLEGAL_ADDRESS
                | CUDA_ERROR_MISALIGNED_ADDRESS
                | CUDA_ERROR_ASSERT
        );
        let has_records = || {
            let stops = stops();
            !(stops.watched.is_empty() && stops.found.is_empty())
        };
        if is_lost
            && has_records()
            && let context = result::ctx::get_current().ok().flatten()
            && let Some(report) = stops().report(context)
        {
            return Self::Stopped(report);
        }
        Self::Driver(error)
    }
}

/// What the simulator calls. None of it is public API.
pub mod simulated {
    use std::collections::BTreeMap;

    use super::{Ordering, Report, Signature, stops};

    /// Says whether the driver reports stops by itself, through [`take`].
    pub fn set_reported_by_driver(is_simulated: bool) {
        stops().is_simulated = is_simulated;
    }

    /// The report, if a kernel has just filled in a record at `address`. That is then ready for another.
    pub fn take(address: u64) -> Option<Report> {
        let mut stops = stops();
        let mut all = stops.watched.iter().filter(|_| stops.is_simulated);
        let watched = all.find(|watched| watched.memory.device_address() == address)?;
        let found = watched.read()?;
        watched.memory.words().iter().for_each(|word| word.store(0, Ordering::Relaxed));
        let report = found.report.clone();
        stops.found.push(found);
        Some(report)
    }

    /// If `table` is the last parameter of a checked copy: the signature of its original, and the
    /// symbol and the address of each variable that the two share.
    pub fn original(table: &[u8]) -> Option<(Signature, BTreeMap<String, u64>)> {
        let mut words = table.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word));
        let (address, stops) = (words.next()?, stops());
        let watched = stops.watched.iter().find(|it| it.memory.device_address() == address)?;
        let symbols = watched.copy.variables.iter().map(|(symbol, _)| symbol.clone());
        Some((watched.signature.clone(), symbols.zip(words.skip(watched.loans.len())).collect()))
    }

    /// Forgets the stops so far, as their contexts work again.
    pub fn forget() {
        stops().found.clear();
    }
}
