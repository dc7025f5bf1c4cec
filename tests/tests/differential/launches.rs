//! One launch, in each of the ways that a program can write it.

use std::sync::{Arc, LazyLock};

use cudarc::driver::{CudaContext, CudaStream, LaunchConfig, PushKernelArg};
use device_repr::{Kernel, KernelArgument, LaunchOptions, Module, Result, SafeKernel};
use device_repr_tests::gpu::{queue, shape};

use crate::buffers::{Source, Target, with_source, with_target};
use crate::program::{Form, LEN};

/// `device.ptx` has these kernels too, but is slow to load for every run.
static PTX: LazyLock<String> = LazyLock::new(|| {
    let body = |y, x, a, n| {
        format!(
            "{{
            .reg .b64 %y, %x;
            .reg .b32 %i, %n, %a, %sum;
            .reg .pred %is_past;
            ld.param.u64 %y, [{y}];
            ld.param.u64 %x, [{x}];
            ld.param.f32 %a, [{a}];
            ld.param.u32 %n, [{n}];
            mov.u32 %i, %tid.x;
            setp.ge.u32 %is_past, %i, %n;
            @%is_past ret;
            mad.wide.u32 %y, %i, 4, %y;
            mad.wide.u32 %x, %i, 4, %x;
            ld.f32 %sum, [%x];
            add.f32 %sum, %sum, %a;
            st.f32 [%y], %sum;
            ret;
            }}"
        )
    };
    format!(
        ".version 8.0
        .target sm_90
        .address_size 64
        .entry shift(.param .u64 y, .param .u64 x, .param .f32 a, .param .u32 n) {}
        .entry shift_struct(.param .align 8 .b8 s[24]) {}
        .entry idle(.param .u64 buffer) {{ ret; }}",
        body("y", "x", "a", "n"),
        body("s", "s+8", "s+16", "s+20"),
    )
});

const CONFIG: LaunchConfig = shape((1, 1, 1), (LEN as u32, 1, 1));

/// `y = x + a`, with the arguments loose and in a struct.
pub struct Kernels {
    loose: Kernel,
    whole: Kernel,
    safe_loose: SafeKernel,
    safe_whole: SafeKernel,
    /// Takes one buffer, and does nothing.
    pub idle: SafeKernel,
}

impl Kernels {
    pub fn load(context: &Arc<CudaContext>) -> Result<Self> {
        let module = Module::load(context, &*PTX)?;
        Ok(Self {
            loose: module.kernel("shift")?,
            whole: module.kernel("shift_struct")?,
            safe_loose: module.safe_kernel("shift")?,
            safe_whole: module.safe_kernel("shift_struct")?,
            idle: module.safe_kernel("idle")?,
        })
    }
}

/// What one launch is given.
pub struct Shift<'a> {
    pub to: Target<'a>,
    pub from: Source<'a>,
    pub by: f32,
    pub len: u32,
}

#[derive(KernelArgument)]
struct Whole<Y, X> {
    y: Y,
    x: X,
    a: f32,
    n: u32,
}

/// A launch that can be made any number of times.
pub type Ready<'a> = Box<dyn FnMut() -> Result<()> + 'a>;

impl Shift<'_> {
    /// A builder gets its arguments now, and the other forms at each launch.
    // Every launch has `len` elements in both buffers. A race is only recorded by the simulator.
    #[allow(clippy::undocumented_unsafe_blocks)]
    pub fn ready<'a>(
        &'a mut self,
        form: Form,
        kernels: &'a Kernels,
        stream: &'a CudaStream,
    ) -> Ready<'a> {
        let Kernels { loose, whole, safe_loose, safe_whole, .. } = kernels;
        let (a, n) = (&self.by, &self.len);
        with_target!(&mut self.to, |y| with_source!(&self.from, |x| match form {
            Form::Cudarc => {
                let mut builder = stream.launch_builder(loose.function());
                builder.arg(y).arg(x).arg(a).arg(n);
                Box::new(move || Ok(unsafe { builder.launch(CONFIG) }.map(drop)?))
            }
            Form::Builder => {
                let mut builder = loose.builder(stream);
                builder.arg(y).arg(x).arg(a).arg(n);
                Box::new(move || unsafe { builder.launch(CONFIG) }.map(drop))
            }
            Form::StructInBuilder => {
                let mut builder = whole.builder(stream);
                builder.arg(Whole { y, x, a: *a, n: *n });
                Box::new(move || unsafe { builder.launch(CONFIG) }.map(drop))
            }
            Form::StructInTuple => {
                let mut arguments = Whole { y, x, a: *a, n: *n };
                Box::new(move || unsafe { whole.launch(stream, CONFIG, (&mut arguments,)) })
            }
            Form::Tuple => {
                Box::new(move || unsafe { loose.launch(stream, CONFIG, (&mut *y, x, a, n)) })
            }
            Form::Extended => Box::new(move || {
                let options = LaunchOptions::new().priority(0);
                unsafe { loose.launch_with(stream, CONFIG, options, (&mut *y, x, a, n)) }
            }),
            Form::SafeTuple => {
                Box::new(move || safe_loose.launch(stream, CONFIG, (&mut *y, x, a, n)))
            }
            Form::SafeStructInBuilder => {
                let mut builder = safe_whole.builder(stream);
                builder.arg(Whole { y, x, a: *a, n: *n });
                Box::new(move || builder.launch(CONFIG).map(drop))
            }
            Form::Raw => Box::new(move || {
                Ok(unsafe { loose.launch_raw(stream, CONFIG, (&mut *y, x, a, n), queue) }??)
            }),
        }))
    }
}
