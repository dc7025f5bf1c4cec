//! The driver's version, its calls by name, and the names of its errors.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char};
use std::sync::{Mutex, PoisonError};

use cudarc::driver::sys::CUresult;
use libloading::Library;

use super::{Out, call};
use crate::machine::Machine;

/// The version of CUDA that brought the call `name`, or 0 if every driver that cudarc takes has it.
pub fn introduced(name: &str) -> i32 {
    match name {
        "cuLaunchKernelEx" | "cuOccupancyMaxActiveClusters" => 11080,
        "cuCtxGetId" | "cuStreamGetId" => 12000,
        "cuFuncGetName" => 12030,
        "cuFuncGetParamInfo" | "cuModuleGetFunctionCount" | "cuModuleEnumerateFunctions" => 12040,
        _ => 0,
    }
}

impl Machine {
    /// The address of the call `name` for a caller that was written for `version`.
    fn look_up(&self, name: &str, version: i32) -> Option<usize> {
        if introduced(name) > version.min(self.settings.driver_version) {
            return None;
        }
        // SAFETY: this library is loaded under that name, so nothing is loaded or initialised.
        let library = unsafe { Library::new("libcuda.so") }.ok()?;
        [format!("{name}_v2"), name.to_owned()].iter().find_map(|symbol| {
            // SAFETY: the symbol is only taken as an address.
            let address = unsafe { library.get::<usize>(symbol.as_str()) }.ok()?;
            Some(*address)
        })
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuInit(_flags: u32) -> CUresult {
    call("cuInit", |_| Ok(()))
}

#[unsafe(no_mangle)]
extern "C" fn cuDriverGetVersion(version: Out<i32>) -> CUresult {
    call("cuDriverGetVersion", |machine| {
        version.write(machine.settings.driver_version);
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuGetProcAddress(
    name: *const c_char,
    address: Out<usize>,
    version: i32,
    _flags: u64,
) -> CUresult {
    // SAFETY: the caller passes a C string.
    let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
    call("cuGetProcAddress", |machine| {
        address.write(machine.look_up(&name, version).ok_or(CUresult::CUDA_ERROR_NOT_FOUND)?);
        Ok(())
    })
}

/// Unlike the first version, this one succeeds with a null address if there is no such call.
#[unsafe(no_mangle)]
unsafe extern "C" fn cuGetProcAddress_v2(
    name: *const c_char,
    address: Out<usize>,
    version: i32,
    _flags: u64,
    is_missing: Option<Out<u32>>,
) -> CUresult {
    // SAFETY: the caller passes a C string.
    let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
    call("cuGetProcAddress", |machine| {
        let found = machine.look_up(&name, version);
        address.write(found.unwrap_or(0));
        if let Some(is_missing) = is_missing {
            is_missing.write(found.is_none().into());
        }
        Ok(())
    })
}

/// It is no [`call`], so that printing an error cannot fail or change the state.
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
