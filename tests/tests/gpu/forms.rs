//! The same two launches through cudarc and in each of our forms, so that a scenario can show that
//! cudarc gets it right too.

use std::sync::Arc;

use cudarc::driver::{CudaSlice, CudaStream, PushKernelArg};
use device_repr::{Kernel, KernelArgument, LaunchOptions, Result};
use device_repr_tests::gpu::{Gpu, ONE, queue};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Cudarc,
    Tuple,
    Builder,
    /// The buffers are fields of one argument.
    Struct,
    /// With an option that takes `cuLaunchKernelEx`.
    Extended,
    Raw,
}

pub const FORMS: [Form; 6] =
    [Form::Cudarc, Form::Tuple, Form::Builder, Form::Struct, Form::Extended, Form::Raw];

const EXTENDED: LaunchOptions = LaunchOptions::new().priority(0);

#[derive(KernelArgument)]
pub struct Fill<'a> {
    pub y: &'a mut CudaSlice<f32>,
    pub value: f32,
}

#[derive(KernelArgument)]
pub struct Shift<'a> {
    pub y: &'a mut CudaSlice<f32>,
    pub x: &'a CudaSlice<f32>,
    pub a: f32,
    pub n: u32,
}

/// The kernels, loaded ahead, since loading one may wait for the device and so hide a race.
pub struct Kernels {
    pub slow_fill: Kernel,
    pub shift: Kernel,
    slow_fill_struct: Kernel,
    shift_struct: Kernel,
}

impl Kernels {
    pub fn new(gpu: &Gpu) -> Self {
        Self {
            slow_fill: gpu.kernel("slow_fill"),
            shift: gpu.kernel("shift"),
            slow_fill_struct: gpu.kernel("slow_fill_struct"),
            shift_struct: gpu.kernel("shift_struct"),
        }
    }

    /// Queues `y[0] = value`, which takes long enough for unordered work to overtake it on a GPU.
    pub fn fill(
        &self,
        form: Form,
        stream: &CudaStream,
        y: &mut CudaSlice<f32>,
        value: f32,
    ) -> Result<()> {
        let kernel = &self.slow_fill;
        unsafe {
            match form {
                Form::Cudarc => {
                    stream.launch_builder(kernel.function()).arg(y).arg(&value).launch(ONE)?;
                }
                Form::Tuple => kernel.launch(stream, ONE, (y, value))?,
                Form::Builder => {
                    kernel.builder(stream).arg(y).arg(&value).launch(ONE)?;
                }
                Form::Struct => self.slow_fill_struct.launch(stream, ONE, (Fill { y, value },))?,
                Form::Extended => kernel.launch_with(stream, ONE, EXTENDED, (y, value))?,
                Form::Raw => kernel.launch_raw(stream, ONE, (y, value), queue)??,
            }
        }
        Ok(())
    }

    /// Queues `y[0] = x[0]`.
    pub fn copy(
        &self,
        form: Form,
        stream: &CudaStream,
        y: &mut CudaSlice<f32>,
        x: &CudaSlice<f32>,
    ) -> Result<()> {
        let (kernel, a, n) = (&self.shift, 0.0_f32, 1_u32);
        unsafe {
            match form {
                Form::Cudarc => {
                    let mut builder = stream.launch_builder(kernel.function());
                    builder.arg(y).arg(x).arg(&a).arg(&n).launch(ONE)?;
                }
                Form::Tuple => kernel.launch(stream, ONE, (y, x, a, n))?,
                Form::Builder => {
                    kernel.builder(stream).arg(y).arg(x).arg(&a).arg(&n).launch(ONE)?;
                }
                Form::Struct => self.shift_struct.launch(stream, ONE, (Shift { y, x, a, n },))?,
                Form::Extended => kernel.launch_with(stream, ONE, EXTENDED, (y, x, a, n))?,
                Form::Raw => kernel.launch_raw(stream, ONE, (y, x, a, n), queue)??,
            }
        }
        Ok(())
    }
}

/// A buffer whose zeros are there already.
pub fn zeros(stream: &Arc<CudaStream>, len: usize) -> CudaSlice<f32> {
    let buffer = stream.alloc_zeros(len).unwrap();
    stream.synchronize().unwrap();
    buffer
}

/// The default stream of a second `CudaContext` value for the same context. That value has one
/// stream, so it tracks nothing by itself, though its buffers have events.
pub fn stream_of_second_value() -> Arc<CudaStream> {
    device_repr::context(0).unwrap().default_stream()
}
