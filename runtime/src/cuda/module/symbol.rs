//! Checked access to `__device__` and `__constant__` variables.

use std::mem::MaybeUninit;
use std::ptr;
use std::sync::{Arc, PoisonError};

use cudarc::driver::sys::CUresult;
use cudarc::driver::{CudaContext, CudaModule, CudaStream, DriverError};
use device_repr_core::{DeviceLayout, DevicePointer};

use super::Module;
use crate::check::symbol::WriteCheck;
use crate::cuda::driver::stream::{begin_host_copy, to_device, to_host, wait};
use crate::error::{Error, Result};
use crate::image::SymbolSignature;
use crate::image::ptx::{Class, Declared};
use crate::model::validity::validate;
use crate::warning::warn;

/// A `__device__` or `__constant__` variable whose type has been checked against `T`, as far as the
/// module describes it.
///
/// It takes no part in cudarc's event tracking: use it on the stream of the kernels that use it.
#[derive(Clone, Debug)]
pub struct Symbol<T> {
    address: u64,
    /// The variable's name, if it is `const`.
    const_name: Option<Arc<str>>,
    context: Arc<CudaContext>,
    _module: Arc<CudaModule>,
    write_check: Arc<WriteCheck<T>>,
}

/// A `const` variable of generated bindings. It has no `write`, since the compiler may have copied
/// its value into the kernels.
#[derive(Clone, Debug)]
pub struct ConstSymbol<T>(pub(crate) Symbol<T>);

impl<T: DeviceLayout> ConstSymbol<T> {
    /// Reads the variable after the work that is queued on `stream`.
    ///
    /// # Errors
    ///
    /// As for [`Symbol::read`].
    pub fn read(&self, stream: &CudaStream) -> Result<T> {
        self.0.read(stream)
    }
}

impl Module {
    /// The variable called `name`, if it matches `T`.
    ///
    /// # Errors
    ///
    /// If there is no such variable, or [`Error::Refused`] if it does not match.
    pub fn symbol<T: DeviceLayout>(&self, name: &str) -> Result<Symbol<T>> {
        // The driver may still know a variable whose declaration we could not size.
        let lookup = self.signatures().map(|all| all.symbol(name)).transpose();
        let declared = lookup.as_ref().ok().copied().flatten();
        let symbol = declared.map_or(name, |declared| &declared.symbol);
        self.context.bind_to_thread()?;
        let stream = self.context.default_stream();
        let bytes = match self.module.get_global(symbol, &stream) {
            Ok(bytes) => bytes,
            Err(DriverError(
                CUresult::CUDA_ERROR_NOT_FOUND | CUresult::CUDA_ERROR_INVALID_VALUE,
            )) => return Err(lookup.err().unwrap_or_else(|| not_loaded(symbol))),
            Err(error) => return Err(error.into()),
        };
        let size = bytes.len();
        let (report, write_check) = match declared.filter(|declared| declared.size() == size) {
            Some(declared) => declared.judge::<T>(&self.policy),
            None => {
                let declared = Declared { size, align: None, class: Class::Aggregate };
                SymbolSignature::new(symbol, declared, None).judge::<T>(&self.policy)
            }
        };
        if report.is_refused() {
            return Err(Error::Refused(report));
        }
        let warned = || self.symbol_warnings.lock().unwrap_or_else(PoisonError::into_inner);
        if !report.findings().is_empty() && warned().insert(report.to_string()) {
            warn(report);
        }
        Ok(Symbol {
            address: DevicePointer::new(&bytes).address(),
            const_name: declared.filter(|declared| declared.is_const).map(|one| one.name().into()),
            context: self.context.clone(),
            _module: self.module.clone(),
            write_check: Arc::new(write_check),
        })
    }
}

fn not_loaded(symbol: &str) -> Error {
    let problem = format!(
        "the loaded module has no symbol `{symbol}`; check that a kernel uses it, since an unused \
         variable may be dropped, and for a binary that cannot be read, give its mangled name"
    );
    Error::Load { problem }
}

impl<T: DeviceLayout> Symbol<T> {
    /// Writes the variable after the work that is queued on `stream`, and waits for that.
    ///
    /// # Errors
    ///
    /// If the module's types say that the variable is `const`, if an integer of the other sign would
    /// arrive as another number, and as for [`read`](Self::read).
    pub fn write(&self, stream: &CudaStream, value: &T) -> Result<()> {
        if let Some(name) = &self.const_name {
            let problem = format!(
                "`{name}` is `const`, so the compiler may have copied its value into the kernels, \
                 and they would not see a write; declare it without `const` or `constexpr`"
            );
            return Err(Error::Copy { problem });
        }
        if let Some(report) = self.write_check.refusal(value) {
            return Err(Error::Refused(report));
        }
        self.begin_copy(stream)?;
        // SAFETY: both ends are `size_of::<T>()` bytes, and we wait while `value` is borrowed.
        unsafe { to_device(stream, ptr::from_ref(value).cast(), self.address, size_of::<T>()) }?;
        wait(stream)
    }

    /// Reads the variable after the work that is queued on `stream`.
    ///
    /// # Errors
    ///
    /// If the stream is being captured or is of another context, if the driver fails, or if the
    /// value that was read has an invalid `bool` or enum.
    pub fn read(&self, stream: &CudaStream) -> Result<T> {
        let mut value = [MaybeUninit::<T>::uninit()];
        self.begin_copy(stream)?;
        // SAFETY: both ends are `size_of::<T>()` bytes, and we wait while `value` lives.
        unsafe { to_host(stream, self.address, value.as_mut_ptr().cast(), size_of::<T>()) }?;
        wait(stream)?;
        // SAFETY: the driver has written every byte, as `validate` needs. What it returns is a valid
        // `T`, and `value` never drops it, so reading it out makes the only copy.
        unsafe { Ok(validate(&value, 0)?.as_ptr().read()) }
    }

    fn begin_copy(&self, stream: &CudaStream) -> Result<()> {
        if *stream.context() != self.context {
            let problem = "the stream and the symbol belong to different contexts; use a stream of \
                           the context that loaded the module";
            return Err(Error::Copy { problem: problem.to_owned() });
        }
        begin_host_copy(stream)
    }
}
