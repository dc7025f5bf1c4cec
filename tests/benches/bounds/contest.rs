//! Times each kernel's safe launch against its `unsafe` one, and compares their results.

use std::sync::Arc;
use std::time::Instant;

use bytemuck::{Pod, bytes_of};
use cudarc::driver::sys::CUevent_flags::CU_EVENT_DEFAULT;
use cudarc::driver::{CudaSlice, CudaStream, DeviceRepr, ValidAsZeroBits};
use device_repr::{Kernel, Module, Result, SafeKernel};
use device_repr_tests::timing::interleaved;

const ROUNDS: usize = 41;

pub enum Form {
    Unchecked(Kernel),
    Safe(SafeKernel),
}

pub struct Contest {
    stream: Arc<CudaStream>,
    /// The kernels that the command line names. If there are none, all are run.
    chosen: Vec<String>,
    ratios: Vec<f64>,
    /// What is wrong with the results so far.
    faults: Vec<String>,
}

impl Contest {
    pub fn new(stream: &Arc<CudaStream>) -> Self {
        println!("kernel,unsafe_us,safe_us,ratio,first_unsafe_ms,first_safe_ms");
        let chosen = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
        Self { stream: stream.clone(), chosen, ratios: Vec::new(), faults: Vec::new() }
    }

    /// `launch` queues one form of the kernel `name`, with an output of `len` elements.
    pub fn run<T: Pod + DeviceRepr + ValidAsZeroBits>(
        &mut self,
        module: &Module,
        name: &str,
        len: usize,
        launch: impl Fn(&Form, &CudaStream, &mut CudaSlice<T>) -> Result<()>,
    ) -> Result<()> {
        if !self.chosen.is_empty() && !self.chosen.iter().any(|chosen| chosen == name) {
            return Ok(());
        }
        let stream = &self.stream;
        let mut y = stream.alloc_zeros::<T>(len)?;
        let mut first = |look_up: &dyn Fn() -> Result<Form>| -> Result<_> {
            stream.memset_zeros(&mut y)?;
            stream.synchronize()?;
            let start = Instant::now();
            let form = look_up()?;
            launch(&form, stream, &mut y)?;
            Ok((form, start.elapsed().as_secs_f64() * 1e3, stream.clone_dtoh(&y)?))
        };
        let (unchecked, first_unsafe, expected) =
            first(&|| module.kernel(name).map(Form::Unchecked))?;
        let (safe, first_safe, found) = first(&|| module.safe_kernel(name).map(Form::Safe))?;
        let differing = expected.iter().zip(&found).filter(|(a, b)| bytes_of(*a) != bytes_of(*b));
        match differing.count() {
            0 => assert!(bytemuck::cast_slice::<T, u8>(&found).iter().any(|&byte| byte != 0)),
            count => self.faults.push(format!("{count} elements of {len} differ in `{name}`")),
        }

        let mut microseconds = |form: &Form| -> Result<f64> {
            // This keeps the device busy while the host queues the launch that is timed.
            launch(form, stream, &mut y)?;
            let start = stream.record_event(Some(CU_EVENT_DEFAULT))?;
            launch(form, stream, &mut y)?;
            let end = stream.record_event(Some(CU_EVENT_DEFAULT))?;
            Ok(f64::from(start.elapsed_ms(&end)?) * 1e3)
        };
        let forms = [unchecked, safe];
        let [unchecked, safe] = interleaved(ROUNDS, |form| microseconds(&forms[form]).unwrap());
        let ratio = safe / unchecked;
        println!("{name},{unchecked:.1},{safe:.1},{ratio:.3},{first_unsafe:.1},{first_safe:.1}");
        self.ratios.push(ratio);
        Ok(())
    }

    pub fn finish(self) {
        assert!(!self.ratios.is_empty(), "no kernel is called any of {:?}", self.chosen);
        let logarithms: f64 = self.ratios.iter().map(|ratio| ratio.ln()).sum();
        println!("geometric mean,,,{:.3},,", (logarithms / self.ratios.len() as f64).exp());
        assert!(self.faults.is_empty(), "{}", self.faults.join("\n"));
    }
}
