//! Graphs that are lent their buffers at each replay.
//!
//! A `recording` captures the user's closure on a `stage`, and each of our launches makes an `entry` in
//! it. `reach` then holds every node to the `loans`, and `order` adds the edges that forks have left out. The
//! graph keeps its `kernels` loaded, and a list of its `launches` for updates.
//!
//! # Why a graph is sound
//!
//! This goes on from the argument for a safe launch, in `bounds`. A recording's closure can call
//! all of cudarc's safe API, so it is not trusted.
//!
//! - **It cannot keep the graph** (`driver/graph`). The capture begins on a stream that it never
//!   sees, and the driver takes the end from no other.
//! - **It cannot use a view outside the graph** (`stage`, `mend`). Each view has an event that is
//!   recorded in the capture, so a stream that uses one is captured too. If that fails, the capture
//!   is spoilt, and we wait for the device before the buffers are given back.
//! - **Every node is held to what was lent,** and to the temporaries that exist at that node
//!   (`reach`). The driver gives the addresses of copies and fills, and our launches give their
//!   buffers. A copy of a host's slice is refused even within a lent unified buffer, since the
//!   slice can have another type. Only `unsafe` code, or a library's safe wrapper, makes any other
//!   node.
//! - **Nodes that use the same memory keep their order** (`order`). We add the edges that cudarc's
//!   events have missed, so no temporary is freed under a kernel. The driver lists nodes in the
//!   order of their capture, and a list that an edge contradicts is an error.
//! - **A replay is lent the same addresses and element types** (`loans`). Whatever buffer lies
//!   there now is borrowed, and may hold what the kernels write.
//! - **An update changes no buffer of any launch** (`launches`), so all of that still holds after
//!   one.
//!
//! We assume that we can wait for the device after a spoilt recording. That needs either eight
//! bytes of pinned memory, or a context with no open capture. We also assume that safe code does
//! none of the following, which we cannot see. `docs/graphs.md` tells users so.
//!
//! - It records a safe wrapper of a library's kernel with a buffer that was not lent, or with state
//!   that the wrapper's handle frees.
//! - It uses a recording's stream on another thread while we ask the driver for a launch's node.
//! - It uses a temporary that a refused recording has let out.
//! - It takes a view's event from `SyncOnDrop::Record`, and records it outside the capture.

pub(super) mod entry;
pub(super) mod kernels;
mod launches;
mod loans;
mod mend;
mod order;
mod reach;
pub(super) mod recording;
mod refusing;
pub(super) mod stage;

use std::fmt::{self, Display};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

use cudarc::driver::CudaStream;

use self::kernels::Kernels;
use self::launches::Launches;
use self::loans::Loans;
use self::mend::mend_events;
use self::recording::{Recorded, Recording};
use self::refusing::Refusing;
use self::stage::{Aliases, Stage, Sweep, refuse_staged};
use super::driver::capture::{BesideCaptures, is_capturing};
use super::driver::graph::Instance;
use super::module::own_kernels::OwnKernels;
use super::ordering::events::tracks_events;
use super::ordering::safe::Owners;
use super::ordering::{Ordering, Refuser};
use crate::argument::{Buffers, Lent};
use crate::error::{Error, Result};

/// Work that is recorded once, and then replayed in about the time of one launch: a CUDA graph.
///
/// A graph borrows nothing. Each replay is lent its buffers again, so it cannot reach one that has been
/// freed, and in between they are yours to read and refill. The graph keeps its kernels' modules loaded.
///
/// ```no_run
/// use device_repr::cudarc::driver::LaunchConfig;
/// use device_repr::{Graph, Module};
///
/// let context = device_repr::context(0)?;
/// let (stream, config) = (context.default_stream(), LaunchConfig::for_num_elems(256));
/// let saxpy = Module::load(&context, std::fs::read("saxpy.ptx")?)?.safe_kernel("saxpy")?;
/// let (mut y, mut x) = (stream.alloc_zeros::<f32>(256)?, stream.alloc_zeros::<f32>(256)?);
///
/// let mut graph = Graph::record(&stream, (&mut y, &x), |stream, (mut y, x)| {
///     saxpy.launch(stream, config, (&mut y, &x, 0.1_f32, 256_u32))
/// })?;
/// for rate in [0.1_f32, 0.05, 0.02] {
///     stream.memcpy_htod(&[1.0; 256], &mut x)?;
///     graph.update(|stream| saxpy.launch(stream, config, (&mut y, &x, rate, 256_u32)))?;
///     graph.launch(&stream, (&mut y, &x))?;
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Graph {
    // Before `kernels`, so that the driver never has a graph whose modules are unloaded.
    instance: Instance,
    kernels: Kernels,
    launches: Arc<Launches>,
    loans: Arc<Loans>,
    own_kernels: OwnKernels,
    // Last, since a module that the closure has loaded, as a `Copier` does, keeps its stage in use.
    _sweep: Sweep,
}

impl Graph {
    /// Calls `work` once, and makes a graph of what it queues. None of that runs.
    ///
    /// `work` is given a stream of its own, in the context of `stream`, and a view of each of the
    /// `buffers`. With those it can launch kernels, copy and fill on the device, allocate temporaries, and
    /// `fork` the stream. Launches are checked as they are anywhere else.
    ///
    /// A stream of yours that has joined that stream is recorded like a fork, and a replay ends
    /// when every stream has. Work on any other stream runs at once, so code that keeps a stream in
    /// a field has to be given this one. The driver does not know a temporary's size yet, so a read
    /// outside a view of one is `out-of-bounds`, and not only `outside-view`.
    ///
    /// `work` may return any error type that an [`Error`] converts into. If it ends in a plain
    /// `Ok(())`, name that type: `Ok::<_, Error>(())`. If it ends in a call of cudarc's, write
    /// `Ok(call?)` and name it too.
    ///
    /// An `unsafe` call that it makes is made again by each replay, so its conditions have to hold then.
    /// They do for the views and the temporaries. We cannot see which other memory a raw address or a
    /// library's kernel reaches, nor keep that kernel's module loaded.
    ///
    /// Give a library the views, and not your own buffers. With event tracking, its wait for one of
    /// those spoils the recording, or leaves the buffer with an event that no stream can wait for.
    /// Only cudarc's events order a library's calls among forks, and they remember one reader of
    /// each buffer. So where such a call and other work read a buffer on two streams, join those
    /// before you write or drop it. cuBLAS takes its workspace as a temporary.
    ///
    /// # Errors
    ///
    /// What `work` returns. [`Error::Graph`] if it has copied or filled memory that was not lent, let a
    /// temporary outlive it, or made a call that no graph can hold, such as `synchronize`. After an error
    /// or a panic, the streams and the context stay usable.
    pub fn record<B: Buffers, E: From<Error> + Display>(
        stream: &CudaStream,
        mut buffers: B,
        work: impl for<'v> FnOnce(&'v Arc<CudaStream>, B::Views<'v>) -> Result<(), E>,
    ) -> Result<Self, E> {
        // Nothing that the closure allocates or loads is meant for another thread's capture.
        let _beside = BesideCaptures::begin();
        let (context, mut lent) = (stream.context(), Lent::with_tracking(false));
        // SAFETY: we hold `buffers` until we return.
        unsafe { buffers.__lend(&mut lent) };
        let loans = Arc::new(Loans::new(context, &lent)?);
        let work = |stage: &Stage| {
            // SAFETY: the loans are `buffers`, which we hold until we return. A stream that waits for an
            // alias is captured, and otherwise the capture is spoilt and `run` waits for the device.
            let mut aliases = unsafe { Aliases::in_capture(&stage.owner, loans.ranges()) }?;
            // SAFETY: there is an alias of each buffer, in order. `work` cannot keep a view, since it
            // takes any lifetime.
            work(&stage.stream, unsafe { buffers.__views(&mut aliases.iter_mut()) })
        };
        let recorded =
            catch_unwind(AssertUnwindSafe(|| Recording::run(context, &loans, None, work)));
        let mended = mend_events(context, &lent);
        let recorded = recorded.unwrap_or_else(|panic| resume_unwind(panic))?;
        mended.map_err(Error::from)?;
        Ok(Self::new(recorded, loans)?)
    }

    fn new(recorded: Recorded, loans: Arc<Loans>) -> Result<Self> {
        // `kernels` stays in `recorded`, so that after an error it is dropped last.
        let Recorded { mut topology, steps, launches, .. } = recorded;
        let accesses = reach::accesses(&steps, &launches, &loans)?;
        let after: Vec<_> = steps.iter().map(|step| &step.after[..]).collect();
        for (from, to) in order::missing_edges(&after, &accesses) {
            // SAFETY: the steps are those of this graph.
            unsafe { topology.add_edge(steps[from].node, steps[to].node) }?;
        }
        let instance = topology.instantiate(launches.have_priorities())?;
        let (launches, own_kernels) = (Arc::new(launches), OwnKernels::new());
        Ok(Self {
            instance,
            kernels: recorded.kernels,
            launches,
            loans,
            own_kernels,
            _sweep: Sweep,
        })
    }

    /// Queues a replay. `buffers` are those that the recording was lent, in the same order.
    ///
    /// It is ordered among other streams like one [safe launch](crate::SafeKernel::launch) of them all.
    ///
    /// # Errors
    ///
    /// [`Error::Graph`] for other buffers, for a `&` where the recording had a `&mut`, and for a stream
    /// that is of another context, is per-thread, or is being captured. Nothing has run then.
    pub fn launch(&mut self, stream: &CudaStream, mut buffers: impl Buffers) -> Result<()> {
        let mut lent = Lent::with_tracking(tracks_events(stream));
        // SAFETY: we hold `buffers` until we return.
        unsafe { buffers.__lend(&mut lent) };
        self.replay(stream, &mut lent)
    }

    fn replay(&mut self, stream: &CudaStream, lent: &mut Lent) -> Result<()> {
        let refusing = &Refusing::REPLAY;
        stream.context().bind_to_thread()?;
        if stream.context() != self.instance.context() {
            return Err(refusing.error(
                "the stream is of another context than the recording",
                "record a graph for each context",
            ));
        }
        if is_capturing(stream)? {
            return Err(refusing.error(
                "the stream is being captured, and a graph cannot hold another",
                "make the first graph's calls again in the second recording",
            ));
        }
        refuse_staged(refusing, &lent.launch)?;
        let mut findings = Vec::new();
        let owners = Owners::judge(refusing, stream, &lent.launch, &mut findings)?;
        refusing.act_on(findings)?;
        let ordering = Ordering::begin(refusing, stream, &mut lent.launch)?;
        self.loans.check_same(lent)?;
        ordering.wait_for_rest(&lent.launch, &self.own_kernels)?;
        owners.before_launch(&ordering, refusing, &lent.launch)?;
        // SAFETY: the nodes reach only their temporaries and the loans, which are lent again, and which
        // `owners` will keep until the replay has ended. The loans have the recorded element types, so
        // what the nodes write is valid for them. `self.kernels` keeps the modules loaded, and unloading
        // one waits. For any other node the user has vouched.
        unsafe { self.instance.launch(stream) }?;
        owners.after_launch(&ordering, &lent.launch)
    }

    /// Gives recorded launches other values or another geometry, from the next replay on.
    ///
    /// `work` makes those launches again, on the stream that it is given, and they are checked as before.
    /// None runs. Each replaces the recorded launch that has the same kernel, buffers and options. Where
    /// several have, `work` makes as many, and they pair up in order. In place of a temporary, it
    /// allocates one of the same size. It leaves out the step's copies, fills and calls of libraries.
    ///
    /// To change a value in a library's call, keep it in a buffer and refill that.
    ///
    /// # Errors
    ///
    /// What `work` returns, which is a refusal for a launch that was never recorded. [`Error::Graph`] if
    /// it has made too few of a launch, or queued anything else. The graph is unchanged then.
    pub fn update<E: From<Error> + Display>(
        &mut self,
        work: impl FnOnce(&Arc<CudaStream>) -> Result<(), E>,
    ) -> Result<(), E> {
        let _beside = BesideCaptures::begin();
        let (context, earlier) = (self.instance.context(), Some(&self.launches));
        let recorded = Recording::run(context, &self.loans, earlier, |stage| work(&stage.stream))?;
        Ok(self.replace(recorded)?)
    }

    fn replace(&mut self, recorded: Recorded) -> Result<()> {
        let Recorded { topology: _models, steps, launches, .. } = recorded;
        reach::check_only_launches(&steps, &launches)?;
        let pairs = self.launches.pair_with(&launches)?;
        self.kernels.add_all(recorded.kernels);
        for (node, model) in pairs {
            // SAFETY: `node` is of our graph and `model` of `_models`. The two reach the same memory in
            // the same way, and the model's module is now kept.
            unsafe { self.instance.set_like(node, model) }?;
        }
        Ok(())
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Graph").field("buffers", &self.loans).finish_non_exhaustive()
    }
}
