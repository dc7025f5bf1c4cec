//! From a source string to a typed module in one line. It needs a GPU and NVRTC.

use device_repr::cudarc::driver::LaunchConfig;
use device_repr::cudarc::nvrtc::CompileOptions;
use device_repr::{Module, Result};

const SOURCE: &str = r#"
extern "C" __global__ void count(float* out, unsigned n) {
    if (threadIdx.x < n) out[threadIdx.x] = threadIdx.x;
}"#;

fn main() -> Result<()> {
    let context = device_repr::context(0)?;
    let count = Module::compile(&context, SOURCE, CompileOptions::default())?.kernel("count")?;

    let (stream, config) = (context.default_stream(), LaunchConfig::for_num_elems(4));
    let (mut doubles, mut floats) = (stream.alloc_zeros::<f64>(4)?, stream.alloc_zeros::<f32>(4)?);
    // SAFETY: the buffer holds 4 elements.
    let refusal = unsafe { count.launch(&stream, config, (&mut doubles, 4_u32)) }.unwrap_err();
    println!("{refusal}\n");
    // SAFETY: as above.
    unsafe { count.launch(&stream, config, (&mut floats, 4_u32)) }?;
    println!("With an `f32` buffer: {:?}", stream.clone_dtoh(&floats)?);
    Ok(())
}
