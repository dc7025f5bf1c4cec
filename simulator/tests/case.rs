//! One launch of a kernel that is given as text.

use std::sync::Arc;

use cudarc::driver::sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
use cudarc::driver::{CudaContext, DevicePtr, DriverError, result};
use cudarc::nvrtc::Ptx;
use device_repr_simulator::{Fault, Simulator};

/// Says what is wrong with an output, given the input and then the output.
pub type Judge = Box<dyn Fn(&[u8], &[u8]) -> Result<(), String>>;

/// A launch of a kernel whose first two parameters are the addresses of the input and the
/// output. The output begins as zeros. A kernel asks for clusters with `.reqnctapercluster`.
pub struct Case {
    /// One line, which no other case of the family has.
    pub name: String,
    pub ptx: String,
    /// It is `run` unless a compiler has named it.
    pub kernel: &'static str,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// Bytes of dynamic shared memory.
    pub shared_bytes: u32,
    pub is_cooperative: bool,
    pub input: Vec<u8>,
    pub output_size: usize,
    /// False for an output that nothing has written, which no recording can have.
    pub is_output_zeroed: bool,
    /// How often the kernel is launched on the same buffers.
    pub launches: u32,
    /// The bytes of each parameter after the first two.
    pub parameters: Vec<Vec<u8>>,
    /// Takes the place of the comparison with a GPU's bits, where the ISA leaves those open.
    pub judge: Option<Judge>,
}

/// What came of a case on the simulator.
pub struct Outcome {
    /// The output, or the error of the first call that failed.
    pub output: Result<Vec<u8>, DriverError>,
    pub faults: Vec<Fault>,
}

impl Case {
    /// One warp, with no input and no output so far.
    pub fn new(name: impl Into<String>, ptx: String) -> Self {
        Self {
            name: name.into(),
            ptx,
            kernel: "run",
            grid: [1; 3],
            block: [32, 1, 1],
            shared_bytes: 0,
            is_cooperative: false,
            input: Vec::new(),
            output_size: 0,
            is_output_zeroed: true,
            launches: 1,
            parameters: Vec::new(),
            judge: None,
        }
    }

    /// Runs the case on a fresh simulator.
    pub fn simulate(&self) -> Outcome {
        self.simulate_on(device_repr_simulator::start().unwrap())
    }

    /// The same on a simulator that the test has set up.
    pub fn simulate_on(&self, simulator: Simulator) -> Outcome {
        let output = CudaContext::new(0).and_then(|context| self.run(&context));
        Outcome { output, faults: simulator.take_faults() }
    }

    /// Runs the case on whichever driver the process has, and returns the output.
    pub fn run(&self, context: &Arc<CudaContext>) -> Result<Vec<u8>, DriverError> {
        let stream = context.default_stream();
        let function = context.load_module(Ptx::from_src(&self.ptx))?.load_function(self.kernel)?;
        let shared = self.shared_bytes;
        if shared > 0 {
            function
                .set_attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shared as i32)?;
        }
        let input =
            stream.clone_htod(if self.input.is_empty() { &[0][..] } else { &self.input })?;
        // SAFETY: any bytes are valid as `u8`.
        let mut output = unsafe { stream.alloc::<u8>(self.output_size.max(1)) }?;
        if self.is_output_zeroed {
            stream.memset_zeros(&mut output)?;
        }

        let addresses = [&input, &output].map(|buffer| buffer.device_ptr(&stream).0.to_le_bytes());
        let addresses = addresses.iter().map(|address| address.as_ptr());
        let values = addresses.chain(self.parameters.iter().map(Vec::as_ptr));
        let mut values: Vec<_> = values.map(|value| value.cast_mut().cast()).collect();
        let launch = match self.is_cooperative {
            true => result::launch_cooperative_kernel,
            false => result::launch_kernel,
        };
        let (grid, block) = (self.grid.into(), self.block.into());
        for _ in 0..self.launches {
            // SAFETY: a case has the bytes of each of its kernel's parameters, and the buffers outlive
            // the wait below. Kernels that leave their buffers run only on the simulator.
            unsafe {
                launch(function.cu_function(), grid, block, shared, stream.cu_stream(), &mut values)
            }?;
        }
        stream.synchronize()?;

        let mut bytes = stream.clone_dtoh(&output)?;
        stream.synchronize()?;
        bytes.truncate(self.output_size);
        Ok(bytes)
    }
}

/// The first lines of a module.
pub const HEADER: &str = ".version 8.7\n.target sm_90\n.address_size 64\n";

/// The first lines of a kernel's body. They set `%in` and `%out` to the buffers' global addresses,
/// `%thread` to the thread's number in its block, `%block` to the block's in the grid, `%id` to the
/// thread's in the grid, and `%lane`. Any change here makes every recording stale.
pub const PROLOGUE: &str = "\
.reg .b64 %in, %out;
.reg .b32 %thread, %block, %id, %lane;
ld.param.u64 %in, [input];
ld.param.u64 %out, [output];
cvta.to.global.u64 %in, %in;
cvta.to.global.u64 %out, %out;
mov.u32 %lane, %laneid;
{
.reg .b32 %x, %y, %z, %nx, %ny, %nz;
mov.u32 %x, %ctaid.x; mov.u32 %y, %ctaid.y; mov.u32 %z, %ctaid.z;
mov.u32 %nx, %nctaid.x; mov.u32 %ny, %nctaid.y;
mad.lo.u32 %y, %z, %ny, %y; mad.lo.u32 %block, %y, %nx, %x;
mov.u32 %x, %tid.x; mov.u32 %y, %tid.y; mov.u32 %z, %tid.z;
mov.u32 %nx, %ntid.x; mov.u32 %ny, %ntid.y; mov.u32 %nz, %ntid.z;
mad.lo.u32 %y, %z, %ny, %y; mad.lo.u32 %thread, %y, %nx, %x;
mul.lo.u32 %nx, %nx, %ny; mul.lo.u32 %nx, %nx, %nz;
mad.lo.u32 %id, %block, %nx, %thread;
}
";

/// A module with `declarations`, and a kernel that runs the [`PROLOGUE`] and then `body`.
pub fn module(declarations: &str, body: &str) -> String {
    let signature = ".visible .entry run(.param .u64 input, .param .u64 output)";
    format!("{HEADER}{declarations}\n{signature}\n{{\n{PROLOGUE}{body}\nret;\n}}\n")
}
