//! The names and the texts of errors. These calls never fail, and never change the simulator's state.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::ffi::{CStr, CString, c_char};
use std::sync::{Mutex, PoisonError};

use cudarc::driver::sys::CUresult;

use super::{Call, Out};

thread_local! {
    /// The last error that had a reason. cudarc asks for the text only when the error is printed.
    static EXPLAINED: Cell<Option<(CUresult, &'static CStr)>> = const { Cell::new(None) };
}

pub(super) const CALLS: &[Call] = &[
    Call { name: "cuGetErrorName", parameters: 2, function: cuGetErrorName as *const () },
    Call { name: "cuGetErrorString", parameters: 2, function: cuGetErrorString as *const () },
];

/// Makes `reason` the text of `error` on this thread.
pub fn explain(error: CUresult, reason: &str) {
    EXPLAINED.set(Some((error, keep(reason))));
}

/// Begins a call, and returns what [`end_call`] needs.
pub(super) fn begin_call() -> Option<(CUresult, &'static CStr)> {
    EXPLAINED.take()
}

/// The `earlier` reason still holds, unless this call has given one or has failed in the same way.
pub(super) fn end_call(earlier: Option<(CUresult, &'static CStr)>, result: CUresult) {
    EXPLAINED.set(EXPLAINED.get().or(earlier.filter(|&(error, _)| error != result)));
}

/// A copy of `text` that is never freed, as the driver's texts are not.
fn keep(text: &str) -> &'static CStr {
    static KEPT: Mutex<BTreeSet<&CStr>> = Mutex::new(BTreeSet::new());
    let mut kept = KEPT.lock().unwrap_or_else(PoisonError::into_inner);
    let text = CString::new(text.replace('\0', " ")).unwrap_or_default();
    let found = kept.get(&*text).copied();
    let text = found.unwrap_or_else(|| Box::leak(text.into_boxed_c_str()));
    kept.insert(text);
    text
}

extern "C" fn cuGetErrorName(error: CUresult, name: Out<*const c_char>) -> CUresult {
    name.write(keep(&format!("{error:?}")).as_ptr());
    CUresult::CUDA_SUCCESS
}

extern "C" fn cuGetErrorString(error: CUresult, text: Out<*const c_char>) -> CUresult {
    let Some((_, reason)) = EXPLAINED.get().filter(|&(explained, _)| explained == error) else {
        return cuGetErrorName(error, text);
    };
    text.write(reason.as_ptr());
    CUresult::CUDA_SUCCESS
}
