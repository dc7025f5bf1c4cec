//! One call of a user's closure within a capture, for a new graph or for an update.

use std::collections::HashSet;
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};

use cudarc::driver::sys::CUresult::CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
use cudarc::driver::{CudaContext, CudaFunction, CudaStream, DriverError};

use super::kernels::Kernels;
use super::launches::Launches;
use super::loans::Loans;
use super::mend::mend_context;
use super::refusing::Refusing;
use super::stage::Stage;
use crate::cuda::driver::context::make_current;
use crate::cuda::driver::graph::{Capture, Step, Topology, position};
use crate::cuda::driver::node::{Node, Work};
use crate::error::{Error, Result};

/// The recordings whose closures are running, on any thread.
static OPEN: Mutex<Vec<Arc<Recording>>> = Mutex::new(Vec::new());
/// Whether there are any. It is all that a launch looks at when there are none.
static ANY_IS_OPEN: AtomicBool = AtomicBool::new(false);

pub(in crate::cuda) struct Recording {
    pub(super) capture: u64,
    pub stage: Stage,
    pub(super) loans: Arc<Loans>,
    /// For an update, the graph's launches.
    pub(super) earlier: Option<Arc<Launches>>,
    /// The one that calls the closure.
    thread: ThreadId,
    /// `None` once the closure has returned.
    made: Mutex<Option<Made>>,
}

/// What our launches have put into a recording so far.
#[derive(Default)]
pub(super) struct Made {
    pub launches: Launches,
    pub kernels: Kernels,
    /// Nodes that the latest one on the closure's stream is known to come after.
    pub passed: HashSet<Node>,
    /// Whether the node of one could not be found, so that nothing would hold it to the loans.
    pub has_lost_launch: bool,
}

/// A recording whose closure and capture have succeeded, and that frees all that it allocates.
pub(super) struct Recorded {
    // Before `kernels`, so that the driver never has a graph whose modules are unloaded.
    pub topology: Topology,
    pub steps: Vec<Step>,
    pub launches: Launches,
    pub kernels: Kernels,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn change_open(change: impl FnOnce(&mut Vec<Arc<Recording>>)) {
    let mut open = lock(&OPEN);
    change(&mut open);
    ANY_IS_OPEN.store(!open.is_empty(), Relaxed);
}

impl Recording {
    /// The recording that work on `stream` goes into. It may make the stream's context current.
    #[inline(always)]
    pub fn of(stream: &CudaStream) -> Result<Option<Arc<Self>>, DriverError> {
        #[cold]
        fn find(stream: &CudaStream) -> Result<Option<Arc<Recording>>, DriverError> {
            make_current(stream.context())?;
            let Some(position) = position(stream)? else { return Ok(None) };
            Ok(lock(&OPEN).iter().find(|open| open.capture == position.capture).cloned())
        }
        if ANY_IS_OPEN.load(Relaxed) { find(stream) } else { Ok(None) }
    }

    /// Whether this thread is in the closure of an update, of a graph that launches `function`.
    #[inline(always)]
    pub fn is_updating(function: &CudaFunction) -> bool {
        #[cold]
        fn find(function: &CudaFunction) -> bool {
            let (open, thread) = (lock(&OPEN), thread::current().id());
            let ours = open.iter().filter(|open| open.thread == thread);
            ours.flat_map(|open| &open.earlier).any(|launches| launches.include(function))
        }
        ANY_IS_OPEN.load(Relaxed) && find(function)
    }

    /// Calls `work` with what has been made so far. The recording stays open meanwhile.
    pub(super) fn with_made<T>(
        &self,
        work: impl FnOnce(&mut Made) -> Result<T, DriverError>,
    ) -> Result<T, DriverError> {
        work(lock(&self.made).as_mut().ok_or(DriverError(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED))?)
    }

    /// Captures `work`. However that ends, so does the capture.
    pub(super) fn run<E: From<Error> + Display>(
        context: &Arc<CudaContext>,
        loans: &Arc<Loans>,
        earlier: Option<&Arc<Launches>>,
        work: impl FnOnce(&Stage) -> Result<(), E>,
    ) -> Result<Recorded, E> {
        let (this, capture) = Self::begin(context, loans, earlier).map_err(Error::from)?;
        let returned = catch_unwind(AssertUnwindSafe(|| work(&this.stage)));
        let ended = this.end(context, capture);
        match (returned.unwrap_or_else(|panic| resume_unwind(panic)), ended) {
            // All calls fail from then on, so the closure's error seldom says why.
            (returned, Err(Error::Driver(DriverError(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED)))) => {
                Err(this.spoilt(returned.err().map(|error| error.to_string())).into())
            }
            (Err(error), _) => Err(error),
            (Ok(()), ended) => Ok(ended?),
        }
    }

    fn begin(
        context: &Arc<CudaContext>,
        loans: &Arc<Loans>,
        earlier: Option<&Arc<Launches>>,
    ) -> Result<(Arc<Self>, Capture), DriverError> {
        let stage = Stage::new(context, earlier.is_some())?;
        let capture = Capture::begin(context, &stage.stream)?;
        let this = Arc::new(Self {
            capture: capture.id,
            stage,
            loans: loans.clone(),
            earlier: earlier.cloned(),
            thread: thread::current().id(),
            made: Mutex::new(Some(Made::default())),
        });
        change_open(|open| open.push(this.clone()));
        Ok((this, capture))
    }

    fn end(&self, context: &Arc<CudaContext>, capture: Capture) -> Result<Recorded> {
        // A launch that another thread is making is captured before this, or fails.
        let Made { launches, kernels, has_lost_launch, .. } =
            lock(&self.made).take().unwrap_or_default();
        let ended = capture.end();
        change_open(|open| open.retain(|open| open.capture != self.capture));
        let mut topology = ended.inspect_err(|_| mend_context(context))?;

        let steps = topology.steps()?;
        let count = |is: fn(&Work) -> bool| steps.iter().filter(|step| is(&step.work)).count();
        if count(|work| matches!(work, Work::Allocate(_)))
            > count(|work| matches!(work, Work::Free(_)))
        {
            // Somebody has a slice of that address, which the driver would give to the next graph.
            std::mem::forget(topology);
            return Err(self.refusing().error(
                "a buffer that was allocated in the closure outlives it, and its memory would exist only \
                 during a replay",
                "allocate it before the recording, and lend it",
            ));
        }
        if has_lost_launch {
            return Err(self.refusing().error(
                "a launch has failed after the driver had captured it",
                "use each of the closure's streams on one thread at a time",
            ));
        }
        self.stage.check_err()?;
        Ok(Recorded { topology, steps, launches, kernels })
    }

    pub fn is_update(&self) -> bool {
        self.earlier.is_some()
    }

    fn refusing(&self) -> Refusing {
        if self.is_update() { Refusing::UPDATE } else { Refusing::RECORD }
    }

    fn spoilt(&self, returned: Option<String>) -> Error {
        let returned = returned.map(|error| format!("\n  the closure returned: {error}"));
        let on_buffer = if self.is_update() {
            "a copy, a fill or a library's call, which an update cannot change"
        } else {
            "a call of cudarc's on another buffer or stream than the closure is given"
        };
        self.refusing().error(
            format_args!(
                "the closure has made a call that no graph can hold, such as `synchronize`, `new_stream`, \
                 `end_capture` or dropping a cuBLAS handle, or {on_buffer}, or another thread has \
                 synchronised the context"
            ),
            format_args!("make that call before or after{}", returned.unwrap_or_default()),
        )
    }
}
