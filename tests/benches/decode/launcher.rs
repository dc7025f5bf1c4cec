//! The ways to launch the model's kernels.

use std::sync::Arc;

use cudarc::driver::CudaStream;
use device_repr::{Kernel, ModuleOptions};
use device_repr_tests::fixtures::DECODE;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Contender {
    Cudarc,
    WithoutDryRun,
    Default,
}

macro_rules! kernels {
    ($($name:ident)*) => {
        pub struct Kernels {
            $(pub $name: Kernel,)*
        }

        impl Kernels {
            fn load(options: ModuleOptions, stream: &CudaStream) -> Self {
                let module = options.load(stream.context(), DECODE).unwrap();
                Self { $($name: module.kernel(stringify!($name)).unwrap(),)* }
            }
        }
    };
}

kernels! {
    random_weights embed rms_norm mat_vec rotate store_kv attention_scores softmax weigh_values
    add_residual swiglu argmax
}

/// The host's time for one launch.
#[derive(Clone, Copy)]
pub struct LaunchTime {
    pub kernel: &'static str,
    pub seconds: f64,
}

/// A contender with a freshly loaded module.
pub struct Launcher {
    pub contender: Contender,
    pub stream: Arc<CudaStream>,
    pub kernels: Kernels,
    /// If there is a list, each launch is timed and added to it.
    pub times: Option<Vec<LaunchTime>>,
}

impl Launcher {
    pub fn new(contender: Contender, stream: &Arc<CudaStream>) -> Self {
        let options = match contender {
            Contender::Cudarc | Contender::Default => ModuleOptions::new(),
            Contender::WithoutDryRun => ModuleOptions::new().dry_run(false),
        };
        let kernels = Kernels::load(options, stream);
        Self { contender, stream: stream.clone(), kernels, times: None }
    }
}

/// Launches a kernel in the way of the launcher's contender. Every argument is a reference.
macro_rules! launch {
    ($launcher:ident, $kernel:ident, $config:expr, $($argument:expr),*) => {{
        use cudarc::driver::PushKernelArg;
        use $crate::launcher::{Contender, LaunchTime};

        let (stream, kernel, config) = (&$launcher.stream, &$launcher.kernels.$kernel, $config);
        let start = $launcher.times.is_some().then(std::time::Instant::now);
        if $launcher.contender == Contender::Cudarc {
            // SAFETY: `model.rs` gives each buffer the size that the kernel reaches, on one stream.
            unsafe { stream.launch_builder(kernel.function())$(.arg($argument))*.launch(config) }.unwrap();
        } else {
            // SAFETY: the same buffers, on the same stream.
            unsafe { kernel.launch(stream, config, ($($argument,)*)) }.unwrap();
        }
        if let (Some(times), Some(start)) = (&mut $launcher.times, start) {
            let seconds = start.elapsed().as_secs_f64();
            times.push(LaunchTime { kernel: stringify!($kernel), seconds });
        }
    }};
}
pub(crate) use launch;
