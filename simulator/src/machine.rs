//! All of the simulator's state, and how much of it lasts from one test to the next.

use std::collections::HashMap;

use crate::driver::Thread;
use crate::driver::capture::Capture;
use crate::driver::context::Context;
use crate::driver::device::Model;
use crate::driver::event::Event;
use crate::driver::function::Function;
use crate::driver::graph::{Graph, Node};
use crate::driver::instance::Instance;
use crate::driver::module::Module;
use crate::driver::stream::{Kind, Stream};
use crate::freed::Freed;
use crate::hooks::Hooks;
use crate::memory::Memory;
use crate::queue::Queue;
use crate::reporting::{Reporting, summary};
use crate::table::Table;

#[derive(Default)]
pub struct Machine {
    /// The thread whose call is under way.
    pub caller: Thread,
    pub calls_so_far: u64,
    pub is_between_turns: bool,

    pub contexts: Table<Context>,
    pub streams: Table<Stream>,
    pub events: Table<Event>,
    pub captures: Table<Capture>,
    pub graphs: Table<Graph>,
    pub nodes: Table<Node>,
    pub instances: Table<Instance>,
    pub modules: Table<Module>,
    pub functions: Table<Function>,
    pub memory: Memory,
    /// At least the bytes that are allocated. Frees are taken off only when that matters.
    pub allocated: usize,
    pub freed: Freed,
    pub queue: Queue,

    // The rest belongs to one test.
    pub settings: Settings,
    pub reporting: Reporting,
    pub hooks: Hooks,
    /// What the work that is queued from now on is labelled with.
    pub label: Option<usize>,
}

/// What a test has chosen.
pub struct Settings {
    pub step_limit: u64,
    pub memory_limit: usize,
    pub model: Option<Model>,
    pub driver_version: i32,
    /// Attributes of the devices that differ from their model's, by their numbers.
    pub attributes: HashMap<u32, i32>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            step_limit: 100_000_000,
            memory_limit: 4 << 30,
            model: None,
            driver_version: 13000,
            attributes: HashMap::new(),
        }
    }
}

impl Machine {
    pub fn begin_turn(&mut self) {
        // This is for what was done outside any turn, or in one that was leaked.
        self.end_turn();
        if !self.contexts.values().any(Context::is_active) {
            *self = Self::default();
        }
        self.is_between_turns = false;
        device_repr::__private::stops::set_reported_by_driver(true);
    }

    /// Finishes a test's work and forgets its choices. Sums up a fault that the test has not seen.
    pub fn end_turn(&mut self) -> Option<String> {
        let is_unseen = !(self.reporting.has_told || self.hooks.keeps_going);
        let unseen = self.take_faults().first().filter(|_| is_unseen).map(summary);
        for capture in self.captures.select(|_| true) {
            let _ = self.abandon_capture(capture);
        }
        // A thread's own stream is made again if the thread goes on.
        for stream in self.streams.select(|stream| matches!(stream.kind, Kind::PerThread { .. })) {
            let _ = self.remove_stream(stream);
        }
        self.memory.forget_freed();
        self.memory.faults = Default::default();
        (self.settings, self.reporting, self.hooks, self.label) = Default::default();
        self.is_between_turns = true;
        unseen
    }
}
