//! The driver's version, and the calls that concern no object.

use super::{Out, answer, exports};
use crate::Result;

/// The version of CUDA that brought the call `name`, or 0 if every driver that cudarc takes has it.
pub fn introduced(name: &str) -> i32 {
    match name {
        "cuLaunchKernelEx" | "cuOccupancyMaxActiveClusters" => 11080,
        "cuFuncGetName" | "cuGraphNodeGetDependencies_v2" => 12030,
        "cuFuncGetParamInfo" | "cuModuleGetFunctionCount" | "cuModuleEnumerateFunctions" => 12040,
        "cuFuncGetParamCount" => 13020,
        _ => 0,
    }
}

exports!(
    fn cuInit(&mut self, _flags: u32) -> Result {
        Ok(())
    }

    fn cuDriverGetVersion(&mut self, version: Out<i32>) -> Result {
        answer(version, self.settings.driver_version)
    }

    fn cuProfilerStart(&mut self) -> Result {
        Ok(())
    }

    fn cuProfilerStop(&mut self) -> Result {
        Ok(())
    }
);
