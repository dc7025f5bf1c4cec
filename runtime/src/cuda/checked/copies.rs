//! The checked copies of one kernel, each loaded when a launch first needs it.

use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_NUM_REGS;
use cudarc::driver::sys::CUresult;
use cudarc::driver::{CudaContext, CudaFunction, CudaModule, DriverError};
use device_repr_core::DevicePointer;

use super::attributes::Attributes;
use super::stops::Record;
use super::{pointer, uncheckable};
use crate::bounds::{Checkable, CheckedCopy, Pointer, Terms};
use crate::check::loans::Loan;
use crate::cuda::driver::capture::BesideCaptures;
use crate::cuda::driver::context::make_current;
use crate::cuda::driver::introspection::{device_attribute, function_attribute};
use crate::cuda::launch::call::Call;
use crate::cuda::module::loading::load_ptx;
use crate::dry_run::body::Bodies;
use crate::error::{Error, Result};
use crate::image::Signature;
use crate::warning::warn;

/// A kernel as the user has loaded it.
#[derive(Clone)]
pub(in crate::cuda) struct Original {
    pub context: Arc<CudaContext>,
    pub function: CudaFunction,
    pub signature: Signature,
    /// Whether the user has been given cudarc's module or any of its functions, and so may have set
    /// attributes.
    pub is_exposed: Arc<AtomicBool>,
}

pub(in crate::cuda) struct Copies {
    made: Mutex<Made>,
    original: Original,
    /// The original's, which has the variables that the copies use.
    module: Arc<CudaModule>,
    checkable: Checkable,
    pub is_safe: bool,
    /// The reasons for unchecked launches that have been warned of.
    warned: Mutex<HashSet<String>>,
}

#[derive(Default)]
struct Made {
    /// Unloading one waits for its kernels. So these go first, and the records are then complete.
    copies: HashMap<Vec<Pointer>, Result<Arc<LoadedCopy>, String>>,
    records: Vec<Arc<Record>>,
}

pub(super) struct LoadedCopy {
    pub function: CudaFunction,
    /// The addresses of the variables that it shares with the original.
    pub variables: Vec<u64>,
    attributes: Attributes,
    /// Without its PTX.
    pub written: Arc<CheckedCopy>,
}

/// All that the launches with one list of loans need.
pub(super) struct Ready {
    pub copy: Arc<LoadedCopy>,
    pub record: Arc<Record>,
}

impl Copies {
    /// Reads the kernel in `bodies`, which is the PTX of the code that runs, if that is known.
    pub fn new(
        original: Original,
        module: Arc<CudaModule>,
        bodies: Option<&Bodies>,
        is_safe: bool,
    ) -> Result<Self> {
        let signature = &original.signature;
        let Some(bodies) = bodies else {
            let reason = "the binary lacks the PTX of the code that this device runs (nvcc's \
                          `-arch=sm_NN` embeds it, and `Module::load_with_ptx` takes it beside the \
                          binary; PTX for another architecture than that code's does not count)";
            return Err(uncheckable(signature, reason));
        };
        let checkable = bodies
            .with_module(|module| Checkable::read(module, signature.mangled_name()))
            .map_err(|problem| uncheckable(signature, problem))?
            .map_err(|reason| uncheckable(signature, reason))?;
        let (made, warned) = Default::default();
        Ok(Self { made, original, module, checkable, is_safe, warned })
    }

    #[inline]
    pub(super) fn parameter_sizes(&self) -> &[usize] {
        &self.checkable.parameter_sizes
    }

    /// It may leave the kernel's context current.
    #[cold]
    pub(super) fn for_loans(&self, loans: Vec<Loan>) -> Result<Ready> {
        let Original { context, signature, .. } = &self.original;
        let pointers: Vec<_> = loans.iter().map(pointer).collect();
        let mut made = self.made.lock().unwrap_or_else(PoisonError::into_inner);
        let _beside = BesideCaptures::begin();
        make_current(context)?;
        if !made.copies.contains_key(&pointers) {
            let copy = match self.load(&pointers) {
                Err(Error::Uncheckable { problem }) => Err(problem),
                // The driver may do better next time.
                other => Ok(Arc::new(other?)),
            };
            made.copies.insert(pointers.clone(), copy);
        }
        let copy =
            made.copies[&pointers].clone().map_err(|problem| Error::Uncheckable { problem })?;
        if let Some(record) = made.records.iter().find(|record| record.loans() == loans) {
            return Ok(Ready { copy, record: record.clone() });
        }
        let record = Arc::new(Record::new(context, signature, copy.written.clone(), loans)?);
        made.records.push(record.clone());
        Ok(Ready { copy, record })
    }

    fn load(&self, pointers: &[Pointer]) -> Result<LoadedCopy> {
        let Original { context, signature, .. } = &self.original;
        let failure = Cell::new(None);
        let has_variable = |name: &str| {
            self.variable(name).inspect_err(|&error| failure.set(Some(error))) != Ok(None)
        };
        let written = self.checkable.copy(Terms {
            pointers,
            allows_other_memory: !self.is_safe,
            max_registers: Some(self.max_registers()?),
            has_variable: &has_variable,
        });
        failure.get().map_or(Ok(()), Err)?;
        let mut written = written.map_err(|reason| uncheckable(signature, reason))?;

        let mut variables = Vec::new();
        for (name, used) in &written.variables {
            let found = self.variable(name)?.filter(|(_, size)| size >= used);
            let Some((address, _)) = found else {
                let reason =
                    format!("`{name}` has {used} bytes in the PTX, and fewer in the binary");
                return Err(uncheckable(signature, reason));
            };
            variables.push(address);
        }
        let module = match load_ptx(context, std::mem::take(&mut written.ptx).as_bytes()) {
            Err(error @ Error::Load { .. }) => {
                return Err(uncheckable(signature, format!("its checked copy fails: {error}")));
            }
            other => other?,
        };
        let function = module.load_function(signature.mangled_name())?;
        Ok(LoadedCopy {
            function,
            variables,
            attributes: Attributes::new(),
            written: written.into(),
        })
    }

    /// The address and the size of one of the original's variables.
    fn variable(&self, name: &str) -> Result<Option<(u64, usize)>, DriverError> {
        match self.module.get_global(name, &self.original.context.default_stream()) {
            Ok(bytes) => Ok(Some((DevicePointer::new(&bytes).address(), bytes.len()))),
            Err(DriverError(CUresult::CUDA_ERROR_NOT_FOUND)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn max_registers(&self) -> Result<u32, DriverError> {
        let device = |attribute| device_attribute(&self.original.context, attribute);
        Ok(max_registers(
            function_attribute(&self.original.function, CU_FUNC_ATTRIBUTE_NUM_REGS)?,
            device(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR)?,
            device(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?,
        ))
    }

    /// Gives `copy` those of the original's attributes that matter to `call`. The stream's context is
    /// current, and stays so.
    #[inline]
    pub(super) fn update_attributes(&self, copy: &LoadedCopy, call: &Call) -> Result<()> {
        let Original { context, function, is_exposed, .. } = &self.original;
        if !is_exposed.load(Ordering::Relaxed) {
            return Ok(());
        }
        let update = || copy.attributes.update(function, &copy.function, call);
        if call.stream.context().cu_ctx() == context.cu_ctx() {
            return Ok(update()?);
        }
        let updated = make_current(context).and_then(|()| update());
        Ok(updated.and(make_current(call.stream.context()))?)
    }

    /// Says why an `unsafe` launch runs unchecked.
    #[cold]
    pub fn warn_once(&self, problem: String) {
        if self.warned.lock().unwrap_or_else(PoisonError::into_inner).insert(problem.clone()) {
            warn(problem);
        }
    }
}

impl Drop for Copies {
    fn drop(&mut self) {
        let made = std::mem::take(self.made.get_mut().unwrap_or_else(PoisonError::into_inner));
        if made.copies.is_empty() {
            return;
        }
        let (context, _beside) = (&self.original.context, BesideCaptures::begin());
        // With an error pending, cudarc would unload them from whichever context is current.
        context.record_err(make_current(context));
        drop(made);
    }
}

/// The most registers that a thread can have while a multiprocessor holds as many warps as it does with
/// `original` of them. So the copy takes every block and every cooperative grid that the original does.
fn max_registers(original: u32, registers_per_processor: u32, threads_per_processor: u32) -> u32 {
    // A processor has four quarters with registers of their own, which a thread gets in eights.
    const THREADS_PER_ROUND: u32 = 4 * 32;
    let for_each_lane = registers_per_processor / THREADS_PER_ROUND;
    let warps_per_quarter = (for_each_lane / original.max(1).next_multiple_of(8))
        .min(threads_per_processor.div_ceil(THREADS_PER_ROUND));
    (for_each_lane / warps_per_quarter.max(1) / 8 * 8).min(255)
}

#[cfg(test)]
mod tests {
    use super::max_registers;

    #[test]
    fn a_copy_gets_the_registers_that_cost_no_warp() {
        let on_h100 = [(10, 32), (32, 32), (33, 40), (65, 72), (81, 96), (108, 128), (169, 255)];
        for (original, most) in on_h100 {
            assert_eq!(max_registers(original, 65536, 2048), most, "for {original}");
        }
        assert_eq!(max_registers(10, 65536, 1536), 40);
    }
}
