//! The driver's version, and the names of its errors.

use std::collections::BTreeMap;
use std::ffi::{CString, c_char};
use std::sync::{Mutex, PoisonError};

use cudarc::driver::sys::CUresult;

use super::{Out, answer, exports};
use crate::Result;

/// The version of CUDA that brought the call `name`, or 0 if every driver that cudarc takes has it.
pub fn introduced(name: &str) -> i32 {
    match name {
        "cuLaunchKernelEx" | "cuOccupancyMaxActiveClusters" => 11080,
        "cuFuncGetName" => 12030,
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
);

/// It does not go through `call`, so that printing an error cannot fail or change the state.
#[unsafe(no_mangle)]
extern "C" fn cuGetErrorName(error: CUresult, name: Out<*const c_char>) -> CUresult {
    static NAMES: Mutex<BTreeMap<CUresult, CString>> = Mutex::new(BTreeMap::new());
    let mut names = NAMES.lock().unwrap_or_else(PoisonError::into_inner);
    let spell = || CString::new(format!("{error:?}")).expect("a variant's name has no NUL");
    name.write(names.entry(error).or_insert_with(spell).as_ptr());
    CUresult::CUDA_SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn cuGetErrorString(error: CUresult, text: Out<*const c_char>) -> CUresult {
    cuGetErrorName(error, text)
}
