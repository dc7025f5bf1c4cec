//! Calls, and their frames.

use super::doubt::{Cause, Doubt};
use super::runner::Runner;
use super::warp::Frame;
use super::{Result, cost};
use crate::address;
use crate::code::slots::{FLAGS, FRAME};
use crate::code::step::{Action, Call, CallTarget, Callee, Passed, Slot, Source};
use crate::fault::Rule;
use crate::lanes::{Lanes, WARP};
use crate::memory::contents::UNWRITTEN;

const DEEPEST_CALL: usize = 1024;
/// As on a device.
const MOST_LOCAL_BYTES: usize = 512 << 10;

impl<'a> Runner<'_, 'a> {
    pub fn call(&mut self, call: &Call) -> Result {
        let callee = match call.target {
            CallTarget::Direct(callee) => callee,
            CallTarget::Indirect(pointer) => self.pointed_to(pointer)?,
            CallTarget::Provided(function) => return self.call_provided(function, call),
        };
        let (code, caller) = (self.grid.job.code, self.strand.frame);
        self.strand.callers.push(caller);
        self.strand.frame = Frame {
            function: callee,
            at: 0,
            first_site: self.grid.sites.first(code, callee, Some(caller.site())),
            registers: caller.registers + code.functions[caller.function].slots,
            stack_start: caller.stack_start + caller.stack_bytes,
            stack_bytes: 0,
        };
        self.enter_frame()?;
        let own = self.strand.frame;
        self.pass(&call.arguments, &caller, &code.functions[callee].parameters, &own);
        Ok(())
    }

    fn pointed_to(&mut self, pointer: Source) -> Result<Callee> {
        self.require(pointer, self.strand.lanes, u64::MAX, "which function is called")?;
        let address = self.keep_lanes_that_agree(pointer, u64::MAX);
        self.grid.job.code.by_address.get(&address).copied().ok_or_else(|| {
            let rule = if address == 0 { Rule::NullAccess } else { Rule::UnknownAddress };
            let fault = self
                .fault(rule, self.strand.lanes)
                .saying(format!(
                    "the kernel calls {address:#x}, which is no function of its module"
                ))
                .advising("take a function's address on the device, in the module that calls it");
            self.grid.stop(fault)
        })
    }

    /// Gives the running strand's new frame its registers and its local memory.
    pub fn enter_frame(&mut self) -> Result {
        let (frame, lanes) = (self.strand.frame, self.strand.lanes);
        let function = &self.grid.job.code.functions[frame.function];
        if self.warp.registers.len() < frame.registers + function.slots {
            self.warp.registers.resize_with(frame.registers + function.slots, Default::default);
        }
        let garbage = u64::from_le_bytes([UNWRITTEN; 8]);
        for flag in FLAGS {
            self.slot(flag).fill(lanes, garbage);
        }
        for &slot in &function.read_unwritten {
            self.slot(slot).forget(lanes, garbage);
        }
        let depth = self.strand.callers.len() + 1;
        self.slot(FRAME).fill(lanes, address::frame(depth));
        self.strand.frame.stack_bytes = function.addressable_from;
        self.grow_frame(function.frame_bytes)
    }

    fn grow_frame(&mut self, bytes: usize) -> Result {
        let Frame { stack_start, stack_bytes, .. } = self.strand.frame;
        let end = stack_start.saturating_add(bytes);
        if end > MOST_LOCAL_BYTES || self.strand.callers.len() >= DEEPEST_CALL {
            let message = format!(
                "a thread's calls are {DEEPEST_CALL} deep or take {MOST_LOCAL_BYTES} bytes, which is the simulator's limit"
            );
            let fault = self.fault(Rule::SimulatorLimit, self.strand.lanes).saying(message);
            return Err(self.grid.stop(fault.advising("see that the recursion ends")));
        }
        let stack = &mut self.grid.regions.all[self.warp.stack];
        if end * WARP > stack.contents.len() {
            stack.widen(WARP, end.next_power_of_two());
        }
        let each = stack.contents.len() / WARP;
        for lane in self.strand.lanes.filter(|_| bytes > stack_bytes) {
            stack.forget(lane * each + stack_start + stack_bytes, bytes - stack_bytes);
        }
        self.strand.frame.stack_bytes = bytes;
        self.spend(
            self.strand.lanes,
            (bytes.saturating_sub(stack_bytes) / cost::FRAME_BYTES) as u64,
        );
        Ok(())
    }

    /// `alloca`. Every lane gets as much as the one that asks for most.
    pub fn reserve(&mut self, to: Slot, bytes: Source, align: usize, lanes: Lanes) -> Result {
        self.require(bytes, lanes, u32::MAX.into(), "the size of a local array")?;
        let most = lanes.map(|lane| self.get(bytes).values[lane] as u32).max().unwrap_or(0);
        let start = self.strand.frame.stack_bytes.next_multiple_of(align);
        let depth = self.strand.callers.len() + 1;
        self.slot(to).fill(lanes, address::frame(depth) + start as u64);
        self.grow_frame(start + most as usize)
    }

    pub fn release(&mut self, end: Source, lanes: Lanes) {
        let start = address::frame(self.strand.callers.len() + 1);
        let ends =
            lanes.map(|lane| u64::from(self.get(end).values[lane] as u32).wrapping_sub(start));
        let least = self.grid.job.code.functions[self.strand.frame.function].frame_bytes;
        if let Some(end) = ends.max().filter(|_| lanes == self.strand.lanes) {
            self.strand.frame.stack_bytes =
                (end as usize).clamp(least, self.strand.frame.stack_bytes);
        }
    }

    pub fn leave_frame(&mut self) {
        let (own, Some(caller)) = (self.strand.frame, self.strand.callers.pop()) else { return };
        if let Action::Call(call) = self.action_of(&caller) {
            let results = &self.grid.job.code.functions[own.function].results;
            self.pass(results, &own, &call.results, &caller);
        }
        self.strand.frame = Frame { at: caller.at + 1, ..caller };
    }

    /// Copies arguments or results from one frame to another.
    fn pass(&mut self, from: &[Passed], from_frame: &Frame, to: &[Passed], to_frame: &Frame) {
        for (&from, &to) in from.iter().zip(to) {
            for lane in self.strand.lanes {
                let (source, target) =
                    (self.stack_offset(from_frame, lane), self.stack_offset(to_frame, lane));
                if let (
                    Passed::InFrame { offset, bytes },
                    Passed::InFrame { offset: to, bytes: room },
                ) = (from, to)
                {
                    let stack = &mut self.grid.regions.all[self.warp.stack];
                    stack.copy_within(source + offset, target + to, bytes.min(room));
                } else {
                    let (value, doubt) = self.passed_value(from, from_frame, lane);
                    self.set_passed(to, to_frame, lane, value, doubt);
                }
            }
        }
    }

    pub fn passed_value(&self, passed: Passed, frame: &Frame, lane: usize) -> (u64, Option<Doubt>) {
        match passed {
            Passed::Value(source) => {
                let register = self.get_in(frame, source);
                (register.values[lane], register.doubt(lane))
            }
            Passed::InFrame { offset, bytes } => {
                let (stack, bytes) = (&self.grid.regions.all[self.warp.stack], bytes.min(8));
                let at = self.stack_offset(frame, lane) + offset;
                let here =
                    || self.origin(Cause::Unwritten, address::LOCAL + address::frame(1), bytes);
                (stack.contents.bytes.number(at, bytes), stack.doubt(at, bytes, here))
            }
        }
    }

    pub fn set_passed(
        &mut self,
        passed: Passed,
        frame: &Frame,
        lane: usize,
        value: u64,
        doubt: Option<Doubt>,
    ) {
        match passed {
            Passed::Value(Source::Slot(slot)) => {
                self.warp.registers[frame.registers + slot.index()].set_lane(lane, value, doubt);
            }
            Passed::Value(Source::Constant(_)) => {}
            Passed::InFrame { offset, bytes } => {
                let at = self.stack_offset(frame, lane) + offset;
                self.grid.regions.all[self.warp.stack].store(at, bytes.min(8), value, doubt);
            }
        }
    }

    fn stack_offset(&self, frame: &Frame, lane: usize) -> usize {
        self.grid.regions.all[self.warp.stack].contents.len() / WARP * lane + frame.stack_start
    }
}
