//! The calls that load a module.

use std::ffi::{CStr, c_char};

use cudarc::driver::sys::CUjit_option::*;
use cudarc::driver::sys::CUresult::{self, *};
use device_repr_ptx::Target;
use device_repr_ptx::module::Module;

use super::device::write_text;
use super::{Out, answer, exports};
use crate::Result;
use crate::image::{FATBIN, Image};
use crate::machine::Machine;
use crate::table::Handle;

/// An error, and the reason for it.
type Refusal = (CUresult, String);

/// The bytes of the image at `start`. Of a cubin, which cannot be run, they are only the first few.
///
/// # Safety
///
/// `start` points to PTX that ends in a NUL, or to a whole binary, or is the pointer of an empty
/// `Vec`. No call gives an image's length, so like the driver this has to trust `Ptx::from_binary`.
unsafe fn bytes_at<'a>(start: *const c_char) -> &'a [u8] {
    if start.is_null() || start == std::ptr::dangling() {
        return &[];
    }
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

impl Machine {
    fn read_image(&self, bytes: &[u8]) -> Result<Image, Refusal> {
        let is_fatbin = bytes.starts_with(&FATBIN);
        let instead = self.hooks.code_of_binaries.as_ref().filter(|_| is_fatbin);
        let image = Image::new(instead.map_or(bytes, String::as_bytes), self.model().sm)?;
        let module = Module::parse(image.ptx())
            .map_err(|error| (CUDA_ERROR_INVALID_PTX, format!("the PTX is malformed: {error}")))?;
        let target = module.target.and_then(|name| name.parse::<Target>().ok());
        if let (Some(model), Some(target)) = (self.settings.model, target)
            && !target.runs_on(model.sm)
        {
            let reason = format!(
                "the PTX is for {target}, and the test has chosen a device of compute capability {}",
                model.capability()
            );
            let error =
                if is_fatbin { CUDA_ERROR_NO_BINARY_FOR_GPU } else { CUDA_ERROR_INVALID_PTX };
            return Err((error, reason));
        }
        Ok(image)
    }

    fn load_or_refuse(&mut self, image: Result<Image, Refusal>) -> Result<Handle> {
        let image = image.map_err(|(error, reason)| self.refuse(error, reason))?;
        self.load(image)
    }
}

exports!(
    unsafe fn cuModuleLoad(&mut self, module: Out<Handle>, path: *const c_char) -> Result {
        // SAFETY: the caller passes a C string.
        let path = unsafe { CStr::from_ptr(path) }.to_string_lossy();
        let file = std::fs::read(&*path).map_err(|error| {
            (CUDA_ERROR_FILE_NOT_FOUND, format!("{path} cannot be read: {error}"))
        });
        answer(module, self.load_or_refuse(file.and_then(|bytes| self.read_image(&bytes)))?)
    }

    unsafe fn cuModuleLoadData(&mut self, module: Out<Handle>, image: *const c_char) -> Result {
        // SAFETY: the caller passes PTX that ends in a NUL, or a whole binary.
        let image = self.read_image(unsafe { bytes_at(image) });
        answer(module, self.load_or_refuse(image)?)
    }

    unsafe fn cuModuleLoadFatBinary(
        &mut self,
        module: Out<Handle>,
        image: *const c_char,
    ) -> Result {
        // SAFETY: the caller passes a whole fatbin.
        unsafe { self.cuModuleLoadData(module, image) }
    }

    /// Of the options, only the log of errors has any effect.
    unsafe fn cuModuleLoadDataEx(
        &mut self,
        module: Out<Handle>,
        image: *const c_char,
        count: u32,
        options: *const u32,
        values: *mut *mut u8,
    ) -> Result {
        // SAFETY: the caller passes PTX that ends in a NUL, or a whole binary.
        let image = self.read_image(unsafe { bytes_at(image) });
        // SAFETY: the caller passes `count` options, each with its value. The log has that many bytes.
        unsafe {
            let find = |option| (0..count as usize).find(|&at| *options.add(at) == option as u32);
            if let Some(log) = find(CU_JIT_ERROR_LOG_BUFFER)
                && let Some(size) = find(CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES)
                && let room @ 1.. = (*values.add(size)).addr() as u32
            {
                let reason = image.as_ref().err().map_or("", |(_, reason)| reason);
                let len = write_text(reason, *values.add(log), room as usize);
                *values.add(size) = std::ptr::without_provenance_mut(len);
            }
        }
        answer(module, self.load_or_refuse(image)?)
    }
);
