//! Checked access to `__device__` and `__constant__` variables.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::sync::Arc;

use cudarc::driver::sys::{self, CUresult};
use cudarc::driver::{CudaContext, CudaModule, CudaStream, DriverError};
use device_repr_core::{DeviceLayout, DevicePointer};

use super::Module;
use super::stream::{begin_host_copy, wait};
use crate::error::{Error, Result};
use crate::image::SymbolSignature;
use crate::image::ptx::{Class, Declared};
use crate::model::validity::validate;

/// A `__device__` or `__constant__` variable that has been checked to hold a `T`.
///
/// It takes no part in cudarc's event tracking: use it on the stream of the kernels that use it.
#[derive(Clone, Debug)]
pub struct Symbol<T> {
    address: u64,
    context: Arc<CudaContext>,
    _module: Arc<CudaModule>,
    value: PhantomData<fn(T) -> T>,
}

impl Module {
    /// The variable called `name`, if it matches `T`.
    ///
    /// # Errors
    ///
    /// If there is no such variable, or [`Error::Refused`] if it does not match.
    pub fn symbol<T: DeviceLayout>(&self, name: &str) -> Result<Symbol<T>> {
        // The driver may still know a variable whose declaration we could not size.
        let (declared, unknown) = match self.signatures().map(|all| all.symbol(name)) {
            Some(Err(error)) => (None, Some(error)),
            found => (found.transpose()?, None),
        };
        let symbol = declared.map_or(name, |declared| &declared.symbol);
        self.context.bind_to_thread()?;
        let stream = self.context.default_stream();
        let bytes = self.module.get_global(symbol, &stream).map_err(|error| match error {
            DriverError(CUresult::CUDA_ERROR_NOT_FOUND | CUresult::CUDA_ERROR_INVALID_VALUE) => unknown.unwrap_or_else(|| Error::Load {
                problem: format!(
                    "the loaded module has no symbol `{symbol}`; a binary that cannot be read needs \
                     the mangled name, and an unused variable may have been dropped"
                ),
            }),
            error => error.into(),
        })?;
        let size = bytes.len();
        let report = match declared.filter(|declared| declared.size() == size) {
            Some(declared) => declared.check_with::<T>(&self.policy),
            None => {
                let declared = Declared { size, align: None, class: Class::Aggregate };
                SymbolSignature::new(symbol, declared, None).check_with::<T>(&self.policy)
            }
        };
        if report.is_refused() {
            return Err(Error::Refused(report));
        }
        if !report.findings().is_empty() {
            log::warn!("{report}");
        }
        Ok(Symbol {
            address: DevicePointer::new(&bytes).address(),
            context: self.context.clone(),
            _module: self.module.clone(),
            value: PhantomData,
        })
    }
}

impl<T: DeviceLayout> Symbol<T> {
    /// Writes the variable after the work that is queued on `stream`, and waits for that.
    ///
    /// # Errors
    ///
    /// If the stream is being captured, or the driver fails.
    pub fn write(&self, stream: &CudaStream, value: &T) -> Result<()> {
        self.copy(stream, |queue| {
            // SAFETY: both ends are `size_of::<T>()` bytes, and `copy` waits while `value` is borrowed.
            unsafe {
                sys::cuMemcpyHtoDAsync_v2(
                    self.address,
                    std::ptr::from_ref(value).cast(),
                    size_of::<T>(),
                    queue,
                )
            }
        })
    }

    /// Reads the variable after the work that is queued on `stream`.
    ///
    /// # Errors
    ///
    /// As for [`write`](Self::write), or if it holds an invalid `bool` or enum.
    pub fn read(&self, stream: &CudaStream) -> Result<T> {
        let mut value = [MaybeUninit::<T>::uninit()];
        self.copy(stream, |queue| {
            // SAFETY: both ends are `size_of::<T>()` bytes, and `copy` waits while `value` lives.
            unsafe {
                sys::cuMemcpyDtoHAsync_v2(
                    value.as_mut_ptr().cast(),
                    self.address,
                    size_of::<T>(),
                    queue,
                )
            }
        })?;
        // SAFETY: the driver wrote every byte, and the valid value is read once.
        unsafe { Ok(validate(&value, 0)?.as_ptr().read()) }
    }

    fn copy(
        &self,
        stream: &CudaStream,
        queue: impl FnOnce(sys::CUstream) -> CUresult,
    ) -> Result<()> {
        if *stream.context() != self.context {
            let problem =
                "the stream belongs to another context than the symbol; use one of the module's"
                    .to_owned();
            return Err(Error::Copy { problem });
        }
        begin_host_copy(stream)?;
        queue(stream.cu_stream()).result()?;
        wait(stream)
    }
}
