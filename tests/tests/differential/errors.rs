//! Plants errors in a program's run, and collects those that it leaves behind.

use std::sync::Arc;

use cudarc::driver::sys::CUresult::CUDA_ERROR_UNKNOWN;
use cudarc::driver::{CudaContext, DriverError};
use device_repr::{Error, Result};
use device_repr_simulator::Simulator;

use crate::program::Sabotage;

/// The places where an error can be planted or left.
pub struct Errors<'a> {
    pub simulator: &'a Simulator,
    pub contexts: Vec<Arc<CudaContext>>,
    is_sabotaged: bool,
}

impl<'a> Errors<'a> {
    pub fn new(simulator: &'a Simulator, contexts: Vec<Arc<CudaContext>>) -> Self {
        Self { simulator, contexts, is_sabotaged: false }
    }

    pub fn plant(&mut self, sabotage: Sabotage) {
        self.is_sabotaged = true;
        match sabotage {
            Sabotage::LeftInContext(context) => {
                self.contexts[context].record_err::<()>(Err(DriverError(CUDA_ERROR_UNKNOWN)));
            }
            Sabotage::Fail { call, skip } => self.simulator.fail(call, skip, CUDA_ERROR_UNKNOWN),
        }
    }

    /// Ends the sabotage, and returns whether there was one.
    pub fn disarm(&mut self) -> bool {
        self.simulator.cancel_failure();
        std::mem::take(&mut self.is_sabotaged)
    }

    /// Clears every context, and returns `result` or else an error that was in one.
    pub fn gather(&self, mut result: Result<()>) -> Result<()> {
        for context in &self.contexts {
            result = result.and(context.check_err().map_err(Error::from));
        }
        result
    }

    /// Runs `operation`, and once more if it has failed under sabotage.
    pub fn attempt(&mut self, mut operation: impl FnMut() -> Result<()>) -> Result<()> {
        let result = self.gather(operation());
        if result.is_err() && self.disarm() { self.gather(operation()) } else { result }
    }
}
