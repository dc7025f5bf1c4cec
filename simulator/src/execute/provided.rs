//! Calls of the functions that the driver provides.

use device_repr_ptx::module::file_name;

use super::runner::Runner;
use super::{Result, cost};
use crate::code::step::{Call, Passed, Provided};
use crate::fault::{Rule, Trap};
use crate::printf;

impl Runner<'_, '_> {
    pub fn call_provided(&mut self, function: Provided, call: &Call) -> Result {
        self.spend(self.strand.lanes, cost::PROVIDED_CALL);
        match function {
            Provided::Printf => self.print(call)?,
            Provided::AssertFail => self.fail_assertion(call)?,
            Provided::Malloc => self.malloc(call),
            Provided::Free => self.free(call)?,
        }
        self.strand.frame.at += 1;
        Ok(())
    }

    pub fn give_result(&mut self, call: &Call, lane: usize, value: u64) {
        let frame = self.strand.frame;
        call.results.iter().for_each(|&passed| self.set_passed(passed, &frame, lane, value, None));
    }

    /// The first arguments of a call, in one lane. Those that it lacks are zero.
    pub fn arguments<const COUNT: usize>(&self, call: &Call, lane: usize) -> [u64; COUNT] {
        let value = |&passed: &Passed| self.passed_value(passed, &self.strand.frame, lane).0;
        std::array::from_fn(|position| call.arguments.get(position).map_or(0, value))
    }

    fn print(&mut self, call: &Call) -> Result {
        for lane in self.strand.lanes {
            let [format, arguments] = self.arguments(call, lane);
            let (text, result) =
                self.reading_bytes(lane, |read| printf::format(format, arguments, read))?;
            // The macro, so that a test's harness captures it.
            print!("{text}");
            self.give_result(call, lane, result.into());
        }
        Ok(())
    }

    fn fail_assertion(&mut self, call: &Call) -> Result {
        let lane = self.strand.lanes.lowest().unwrap_or(0);
        let [condition, file, line] = self.arguments(call, lane);
        let condition = self.reading_bytes(lane, |read| printf::string(condition, read))?;
        let file = self.reading_bytes(lane, |read| printf::string(file, read))?;
        let file = file_name(&file);
        let thread = self.grid.job.thread(self.number(), lane);
        let fault = self
            .grid
            .fault(Rule::FailedAssert)
            .saying(format!("the kernel's assertion `{condition}` fails"))
            .witness(format!("in {thread}, at {file}:{}", line as u32));
        Err(self.grid.stop(fault))
    }

    /// Lets `work` read bytes as `lane` would. It gives `None` only after a read has.
    fn reading_bytes<T>(
        &mut self,
        lane: usize,
        work: impl FnOnce(&mut dyn FnMut(u64) -> Option<u8>) -> Option<T>,
    ) -> Result<T> {
        work(&mut |address| self.peek(lane, address).ok()).ok_or(Trap)
    }
}
