//! The calls that load a module.

use std::ffi::{CStr, c_char};

use cudarc::driver::sys::CUresult;

use super::{Out, answer, call};
use crate::image::{FATBIN, Image};
use crate::table::Handle;

/// The bytes of the image at `start`. Of a cubin, which cannot be run, they are only the first few.
///
/// # Safety
///
/// `start` points to PTX that ends in a NUL, or to a whole binary.
unsafe fn bytes_at<'a>(start: *const c_char) -> &'a [u8] {
    // SAFETY: a binary has a NUL within its header, so each kind of image begins with a C string.
    let text = unsafe { CStr::from_ptr(start) }.to_bytes();
    if !text.starts_with(&FATBIN) {
        return text;
    }
    // SAFETY: the fatbin is whole. It gives the size of its header at byte 6, and of the rest at 8.
    unsafe {
        let header = start.add(6).cast::<u16>().read_unaligned();
        let entries = start.add(8).cast::<usize>().read_unaligned();
        std::slice::from_raw_parts(start.cast(), usize::from(header) + entries)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuModuleLoadData(module: Out<Handle>, image: *const c_char) -> CUresult {
    // SAFETY: the driver's API demands PTX that ends in a NUL, or a whole binary.
    let bytes = unsafe { bytes_at(image) };
    call("cuModuleLoadData", |machine| {
        let image = Image::new(bytes, 90).map_err(|(error, _)| error)?;
        answer(module, machine.load(image)?)
    })
}

/// The options that follow the image are ignored, so the log of errors stays empty.
#[unsafe(no_mangle)]
unsafe extern "C" fn cuModuleLoadDataEx(module: Out<Handle>, image: *const c_char) -> CUresult {
    // SAFETY: the driver's API demands PTX that ends in a NUL, or a whole binary.
    unsafe { cuModuleLoadData(module, image) }
}
