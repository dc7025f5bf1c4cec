//! All of the simulator's state.

use std::collections::HashMap;

use cudarc::driver::sys::{CUdevice_attribute, CUresult};

use crate::driver::Thread;
use crate::driver::capture::Capture;
use crate::driver::context::Context;
use crate::driver::event::Event;
use crate::driver::function::Function;
use crate::driver::graph::Graph;
use crate::driver::module::Module;
use crate::driver::stream::Stream;
use crate::memory::Memory;
use crate::queue::Queue;
use crate::table::Table;
use crate::{HostKernel, Launch};

#[derive(Default)]
pub struct Machine {
    /// The thread whose call is under way.
    pub caller: Thread,

    pub contexts: Table<Context>,
    pub streams: Table<Stream>,
    pub events: Table<Event>,
    pub captures: Table<Capture>,
    pub graphs: Table<Graph>,
    pub modules: Table<Module>,
    pub functions: Table<Function>,
    pub memory: Memory,
    pub queue: Queue,

    pub settings: Settings,
    /// What the work that is queued from now on is labelled with.
    pub label: Option<usize>,
    pub calls: Vec<&'static str>,
    pub failed_calls: Vec<&'static str>,
    pub launches: Vec<Launch>,
}

/// What a test has chosen.
pub struct Settings {
    pub driver_version: i32,
    pub attributes: HashMap<CUdevice_attribute, i32>,
    pub kernels: fn(&str) -> HostKernel,
    pub failure: Option<Failure>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            driver_version: 13000,
            attributes: HashMap::new(),
            kernels: |_| HostKernel::IDLE,
            failure: None,
        }
    }
}

/// A call that is going to fail.
pub struct Failure {
    pub call: String,
    /// How many calls of that name succeed first.
    pub skip: usize,
    pub error: CUresult,
    /// Whether the later calls of that name fail too.
    pub repeats: bool,
}
