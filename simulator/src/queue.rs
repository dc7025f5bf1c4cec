//! Work that has been submitted. It runs when the host waits for it, and no sooner.

use std::sync::Arc;
use std::thread::JoinHandle;

use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::sys::CUlimit::CU_LIMIT_MALLOC_HEAP_SIZE;
use cudarc::driver::sys::CUmemorytype;

use crate::clock::{Clock, Stamp, Timeline};
use crate::execute::{self, Job};
use crate::fault::Rule;
use crate::machine::Machine;
use crate::memory::{Actor, Attachment};
use crate::table::Handle;
use crate::{Fault, Launch, Operation, Trap};

/// How much may be queued before it runs, so that a program that never waits does not fill the memory.
const MOST_TASKS: usize = 4096;
const MOST_BYTES: usize = 256 << 20;

#[derive(Clone)]
pub enum Work {
    Kernel {
        function: Handle,
        launch: Launch,
    },
    Copy {
        from: u64,
        to: u64,
        len: usize,
        /// What the call takes `from` and `to` for, whatever memory is there.
        types: [CUmemorytype; 2],
    },
    /// A memset.
    Fill {
        to: u64,
        len: usize,
        element: Vec<u8>,
    },
    /// A copy from pageable memory, which the driver reads before it returns.
    Write {
        to: u64,
        bytes: Vec<u8>,
    },
    /// A copy to pageable memory, which ends in [`Queue::downloaded`].
    Download {
        from: u64,
        len: usize,
    },
    Allocate {
        address: u64,
        /// Keeps a graph's allocation from being forgotten between two launches.
        _claim: Option<Arc<()>>,
    },
    Free(u64),
}

impl Work {
    pub fn name(&self) -> &str {
        match self {
            Self::Kernel { launch, .. } => &launch.name,
            Self::Copy { .. } => "copy",
            Self::Fill { .. } => "memset",
            Self::Write { .. } => "upload",
            Self::Download { .. } => "download",
            Self::Allocate { .. } => "allocation",
            Self::Free(_) => "free",
        }
    }
}

struct Task {
    work: Work,
    stream: Handle,
    actor: Actor,
}

#[derive(Default)]
pub struct Queue {
    /// All that the host has waited for.
    pub host: Clock,
    pub downloaded: Vec<u8>,
    /// In the order of submission, which no ordering between tasks can contradict.
    pending: Vec<Task>,
    pending_bytes: usize,
    /// All that has run because the queue was full.
    overflowed: Clock,
    /// It comes before all that is pending on its stream.
    pub host_function: Option<JoinHandle<()>>,
    timelines: usize,
    /// The last operation of each timeline that has ended.
    pub retired: Vec<Stamp>,
}

impl Queue {
    /// A timeline for work after `clock`. One that has ended by then is used again, which keeps clocks
    /// short.
    fn new_timeline(&mut self, clock: &Clock) -> Timeline {
        if let Some(at) = self.retired.iter().rposition(|&last| clock.includes(last)) {
            return self.retired.swap_remove(at).timeline;
        }
        self.timelines += 1;
        Timeline(self.timelines)
    }

    /// Queues `work` after `clock`, and adds it to `clock`. It continues the timeline that ends in
    /// `previous`, or begins one.
    pub fn push(
        &mut self,
        work: Work,
        label: Option<usize>,
        stream: Handle,
        previous: Option<Stamp>,
        clock: &mut Clock,
    ) -> Stamp {
        clock.join(&self.host);
        let timeline = previous.map_or_else(|| self.new_timeline(clock), |stamp| stamp.timeline);
        let (stamp, is_kernel) = (clock.tick(timeline), matches!(work, Work::Kernel { .. }));
        let operation = Operation { name: work.name().to_owned(), is_kernel, label };
        let actor = Actor { operation, stamp, clock: clock.clone() };
        if let Work::Write { bytes, .. } = &work {
            self.pending_bytes += bytes.len();
        }
        self.pending.push(Task { work, stream, actor });
        stamp
    }

    /// The point at which all the work so far is done.
    pub fn end(&self) -> Clock {
        let mut end = self.overflowed.clone();
        self.pending.iter().for_each(|task| end.join(&task.actor.clock));
        end
    }

    /// Whether a kernel is under way that may use unified memory of `device` with `attachment`.
    fn may_use(&self, device: usize, attachment: Attachment) -> bool {
        self.pending.iter().any(|task| {
            let Work::Kernel { launch, .. } = &task.work else { return false };
            match attachment {
                Attachment::Global => launch.device == device,
                Attachment::Stream(stream) => task.stream == stream,
                Attachment::Host => false,
            }
        })
    }
}

impl Machine {
    /// Makes the host wait for `clock`, which runs the work up to there.
    pub fn wait_for(&mut self, clock: &Clock) {
        self.queue.host.join(clock);
        self.run_up_to(&self.queue.host.clone());
        if self.queue.pending.is_empty() && self.queue.host.includes_all(&self.queue.overflowed) {
            self.memory.forget_history();
        }
        self.move_unified_memory();
    }

    /// The host does not count as having waited for this work.
    pub fn run_if_queue_is_full(&mut self) {
        if self.queue.pending.len() > MOST_TASKS || self.queue.pending_bytes > MOST_BYTES {
            self.queue.overflowed = self.queue.end();
            self.run_up_to(&self.queue.overflowed.clone());
        }
    }

    fn run_up_to(&mut self, clock: &Clock) {
        if let Some(function) = self.queue.host_function.take() {
            // A panic cannot leave an `extern "C"` function.
            let _ = function.join();
        }
        for task in std::mem::take(&mut self.queue.pending) {
            if !clock.includes(task.actor.stamp) {
                self.queue.pending.push(task);
            } else if !task.actor.operation.is_kernel || self.fatal_fault().is_none() {
                // A trap has been reported as a fault.
                let _ = self.run(&task);
            }
        }
        if self.queue.pending.is_empty() {
            self.queue.pending_bytes = 0;
        }
    }

    /// The host as the actor of one operation, now.
    pub fn host_actor(&mut self, name: &str) -> Actor {
        let stamp = self.queue.host.tick(Timeline::HOST);
        let operation = Operation { name: name.to_owned(), is_kernel: false, label: self.label };
        Actor { operation, stamp, clock: self.queue.host.clone() }
    }

    /// A device without concurrent access holds unified memory for as long as any kernel runs.
    pub fn move_unified_memory(&mut self) {
        if self.attribute(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS) == 0 {
            self.memory.move_unified(|device, attachment| self.queue.may_use(device, attachment));
        }
    }

    fn run(&mut self, task: &Task) -> Result<(), Trap> {
        let (memory, actor) = (&mut self.memory, &task.actor);
        match &task.work {
            Work::Kernel { function, launch } => self.run_kernel(*function, launch, actor),
            Work::Copy { from, to, len, .. } => self.copy(actor, *from, *to, *len),
            Work::Fill { to, len, element } => self.fill(actor, *to, *len, element),
            Work::Write { to, bytes } => memory.write(actor, *to, bytes),
            Work::Download { from, len } => {
                self.queue.downloaded = memory.read(actor, *from, *len)?.bytes;
                Ok(())
            }
            Work::Allocate { address, .. } => memory.begin_life(actor, *address),
            Work::Free(address) => {
                memory.end_life(actor, *address)?;
                self.remember_freed(*address);
                Ok(())
            }
        }
    }

    fn run_kernel(&mut self, function: Handle, launch: &Launch, actor: &Actor) -> Result<(), Trap> {
        // An unload waits for the work that is queued, so only a graph can get here without one.
        let Ok(function) = self.functions.get(function) else {
            let fault = Fault::new(Rule::DanglingGraph)
                .of(&actor.operation)
                .saying("a graph runs the kernel after its module was unloaded")
                .advising("keep the module for as long as the graph");
            return Err(self.memory.faults.stop(fault));
        };
        let entry = &function.entry;
        let code = entry.code().map_err(|error| {
            let fault = Fault::new(Rule::NotSimulated).of(&actor.operation);
            self.memory.faults.stop(fault.saying(format!("the kernel cannot be read: {error}")))
        })?;
        let context = self.modules.get(function.module).map_err(|_| Trap)?.context;
        let heap_bytes =
            self.contexts.get(context).map_err(|_| Trap)?.limit(CU_LIMIT_MALLOC_HEAP_SIZE as u32);
        let job = Job {
            context,
            heap_bytes: heap_bytes.min(self.settings.memory_limit),
            launch,
            code,
            image: &entry.image,
            variables: &entry.variables,
            actor,
            cluster: entry.cluster_of(launch),
            processors: self.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
            resident_blocks: self.resident(function, launch),
            step_limit: self.settings.step_limit,
        };
        execute::run(&job, &mut self.memory).inspect_err(|Trap| self.explain_trap(launch))
    }
}
