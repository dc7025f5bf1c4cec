//! Runs a kernel on views in host memory, which can still be read after a stop has lost the context.

use std::mem::ManuallyDrop;

use cudarc::driver::{CudaSlice, LaunchConfig, result, sys};
use device_repr::{Error, LaunchOptions, Level, ModuleOptions, Policy, Report, UInt4};
use device_repr_tests::gpu::Gpu;

const CANARY: u8 = 0xa5;

pub struct Launch<'a> {
    pub ptx: &'a str,
    pub kernel: &'a str,
    pub config: LaunchConfig,
    pub options: LaunchOptions,
    /// The kernel's first parameters.
    pub views: Vec<View>,
    /// Its last two, which are structs.
    pub scalars: [u64; 16],
    pub record: [UInt4; 16],
    /// A `__device__` variable that counts among the results.
    pub variable: Option<&'a str>,
}

#[derive(Clone, Debug)]
pub struct View {
    pub contents: Vec<u8>,
    pub loan: Loan,
    /// The bytes of its allocation before it and after it. Where there are none, the simulator sees a
    /// stray read.
    pub margins: [usize; 2],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Loan {
    Shared,
    Mutable,
    Null,
}

#[derive(Clone, Copy, Debug)]
pub enum Form {
    Unchecked,
    Safe,
}

#[derive(Debug)]
pub enum Outcome {
    /// The contents of each view, and then of the variable.
    Finished(Vec<Vec<u8>>),
    Stopped(Report),
    /// Any other error, or what else the simulator has found.
    Failed(String),
}

impl Launch<'_> {
    /// The dry run is off, since it would refuse many launches that the checks are to stop.
    pub fn run(&self, gpu: &Gpu, form: Form) -> Outcome {
        let mut allocations =
            Vec::from_iter(self.views.iter().map(|view| Allocation::new(gpu, view)));
        let outcome =
            self.run_on(gpu, form, &mut allocations).unwrap_or_else(|error| match error {
                Error::Stopped(report) => Outcome::Stopped(report),
                other => Outcome::Failed(other.to_string()),
            });
        match allocations.iter().position(Allocation::is_damaged) {
            Some(at) => {
                Outcome::Failed(format!("argument {} has changed where it was not lent", at + 1))
            }
            None => outcome,
        }
    }

    fn run_on(
        &self,
        gpu: &Gpu,
        form: Form,
        allocations: &mut [Allocation],
    ) -> Result<Outcome, Error> {
        let module = ModuleOptions::new().dry_run(false).load(&gpu.context, self.ptx)?;
        // One Rust type stands for every kernel's scalars.
        let module = module.with_policy(Policy::default().with("signedness", Level::Allow)?);
        macro_rules! launch {
            ($kernel:expr) => {{
                let kernel = $kernel;
                let mut builder = kernel.builder(&gpu.stream);
                for Allocation { slice, view, .. } in allocations.iter_mut() {
                    match view.loan {
                        Loan::Shared => builder.arg(&**slice),
                        Loan::Mutable => builder.arg(&mut **slice),
                        Loan::Null => builder.arg(None::<&mut CudaSlice<u8>>),
                    };
                }
                builder
                    .arg(&self.scalars)
                    .arg(&self.record)
                    .launch_with(self.config, self.options)?;
            }};
        }
        match form {
            Form::Unchecked => unsafe { launch!(module.kernel(self.kernel)?) },
            Form::Safe => launch!(module.safe_kernel(self.kernel)?),
        }
        gpu.stream.synchronize()?;
        let faults = if gpu.is_simulated() { gpu.simulator().take_faults() } else { Vec::new() };
        if let Some(other) = faults.iter().find(|fault| fault.stop().is_none()) {
            return Ok(Outcome::Failed(other.to_string()));
        }
        if let Some(report) = faults.iter().find_map(|fault| fault.stop()) {
            return Ok(Outcome::Stopped(report.clone()));
        }
        let mut results = Vec::from_iter(allocations.iter().map(|one| one.parts()[1].to_vec()));
        if let Some(name) = self.variable {
            results
                .push(gpu.stream.clone_dtoh(&module.cuda_module().get_global(name, &gpu.stream)?)?);
        }
        Ok(Outcome::Finished(results))
    }
}

/// A view between its canaries.
struct Allocation<'a> {
    view: &'a View,
    start: *mut u8,
    /// It does not own its memory.
    slice: ManuallyDrop<CudaSlice<u8>>,
}

impl<'a> Allocation<'a> {
    fn new(gpu: &Gpu, view: &'a View) -> Self {
        let [before, after] = view.margins.map(|len| vec![CANARY; len]);
        let bytes = [&before[..], &view.contents, &after].concat();
        gpu.context.bind_to_thread().unwrap();
        unsafe {
            let start = result::malloc_host(bytes.len().max(1), sys::CU_MEMHOSTALLOC_DEVICEMAP);
            let start = start.unwrap().cast::<u8>();
            start.copy_from(bytes.as_ptr(), bytes.len());
            let address = (start.addr() + before.len()) as u64;
            let slice = gpu.stream.upgrade_device_ptr(address, view.contents.len());
            Self { view, start, slice: ManuallyDrop::new(slice) }
        }
    }

    /// The view and its two margins, in order.
    fn parts(&self) -> [&[u8]; 3] {
        let ([before, after], len) = (self.view.margins, self.view.contents.len());
        let bytes = unsafe { std::slice::from_raw_parts(self.start, before + len + after) };
        [&bytes[..before], &bytes[before..before + len], &bytes[before + len..]]
    }

    fn is_damaged(&self) -> bool {
        let [before, contents, after] = self.parts();
        before.iter().chain(after).any(|&byte| byte != CANARY)
            || self.view.loan != Loan::Mutable && contents != self.view.contents
    }
}

impl Drop for Allocation<'_> {
    fn drop(&mut self) {
        unsafe {
            ManuallyDrop::take(&mut self.slice).leak();
            // It fails if the context is lost.
            _ = result::free_host(self.start.cast());
        }
    }
}
