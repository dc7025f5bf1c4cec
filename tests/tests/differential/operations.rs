//! One launch or copy, in each of the ways that a program can write it.

use std::sync::Arc;

use cudarc::driver::{CudaStream, LaunchArgs, LaunchConfig, PushKernelArg};
use device_repr::{Builder, Copier, Kernel, Result};
use device_repr_tests::gpu::shape;

use crate::buffers::{Source, Target, with_source, with_target};
use crate::program::{Form, LEN, Route};

/// The simulator needs only a kernel's declaration, and `device.ptx` is slow to load for every run.
pub const PTX: &str = "
.version 8.0
.entry shift(.param .u64 y, .param .u64 x, .param .f32 a, .param .u32 n) { ret; }
";

const CONFIG: LaunchConfig = shape((1, 1, 1), (LEN as u32, 1, 1));

/// The arguments of the kernel `shift`.
pub struct Shift<'a> {
    pub to: Target<'a>,
    pub from: Source<'a>,
    pub by: f32,
    pub len: u32,
}

/// A launch that has its arguments, and can be made any number of times.
pub enum Ready<'a, 'b> {
    Cudarc(LaunchArgs<'a>),
    Builder(Box<Builder<'a>>),
    Tuple(&'a Kernel, &'a CudaStream, &'a mut Shift<'b>),
}

impl<'b> Shift<'b> {
    pub fn ready<'a>(
        &'a mut self,
        form: Form,
        kernel: &'a Kernel,
        stream: &'a CudaStream,
    ) -> Ready<'a, 'b> {
        match form {
            Form::Cudarc => {
                let mut builder = stream.launch_builder(kernel.function());
                with_target!(&mut self.to, |to| builder.arg(to));
                with_source!(&self.from, |from| builder.arg(from));
                builder.arg(&self.by).arg(&self.len);
                Ready::Cudarc(builder)
            }
            Form::Builder => {
                let mut builder = kernel.builder(stream);
                with_target!(&mut self.to, |to| builder.arg(to));
                with_source!(&self.from, |from| builder.arg(from));
                builder.arg(&self.by).arg(&self.len);
                Ready::Builder(Box::new(builder))
            }
            Form::Tuple => Ready::Tuple(kernel, stream, self),
        }
    }
}

impl Ready<'_, '_> {
    pub fn launch(&mut self) -> Result<()> {
        // SAFETY: both buffers have `len` elements. A race is only recorded by the simulator.
        unsafe {
            match self {
                Self::Cudarc(builder) => Ok(builder.launch(CONFIG).map(drop)?),
                Self::Builder(builder) => builder.launch(CONFIG).map(drop),
                Self::Tuple(kernel, stream, Shift { to, from, by, len }) => {
                    with_target!(to, |to| with_source!(&*from, |from| {
                        kernel.launch(stream, CONFIG, (to, from, *by, *len))
                    }))
                }
            }
        }
    }
}

/// A stream with its copier.
pub struct Lane {
    pub stream: Arc<CudaStream>,
    copier: Copier,
}

impl Lane {
    pub fn new(stream: Arc<CudaStream>) -> Self {
        Self { copier: Copier::new(&stream), stream }
    }

    pub fn upload(&self, route: Route, to: &mut Target, values: &[f32]) -> Result<()> {
        with_target!(to, |to| match route {
            Route::Cudarc => Ok(self.stream.memcpy_htod(values, to)?),
            Route::Copier => self.copier.upload_into(values, to),
            Route::Staged => self.copier.upload_iter_into(values.iter().copied(), to),
        })
    }

    pub fn download(&self, route: Route, values: &mut [f32], from: &Source) -> Result<()> {
        with_source!(from, |from| match route {
            Route::Cudarc => Ok(self.stream.memcpy_dtoh(from, values)?),
            Route::Copier => self.copier.download_into(from, values),
            Route::Staged => self.copier.download_iter_into(from, values),
        })
    }

    pub fn copy(&self, route: Route, to: &mut Target, from: &Source) -> Result<()> {
        with_target!(to, |to| with_source!(from, |from| match route {
            Route::Cudarc => Ok(self.stream.memcpy_dtod(from, to)?),
            Route::Copier | Route::Staged => self.copier.copy_into(from, to),
        }))
    }
}
