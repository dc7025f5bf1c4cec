//! From a source string to a typed module in one line. It needs NVRTC.

use device_repr::Module;
use device_repr::cudarc::driver::LaunchConfig;
use device_repr::cudarc::nvrtc::CompileOptions;

const SOURCE: &str = r#"
extern "C" __global__ void count(float* out, unsigned n) {
    if (threadIdx.x < n) out[threadIdx.x] = threadIdx.x;
}"#;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let _simulator = device_repr_simulator::start_if_no_gpu()?;
    let context = device_repr::context(0)?;
    let count =
        Module::compile(&context, SOURCE, CompileOptions::default())?.safe_kernel("count")?;

    let (stream, config) = (context.default_stream(), LaunchConfig::for_num_elems(4));
    let (mut doubles, mut floats) = (stream.alloc_zeros::<f64>(4)?, stream.alloc_zeros::<f32>(4)?);
    let refusal = count.launch(&stream, config, (&mut doubles, 4_u32)).unwrap_err();
    println!("{refusal}\n");
    count.launch(&stream, config, (&mut floats, 4_u32))?;
    let floats = stream.clone_dtoh(&floats)?;
    assert_eq!(floats, [0.0, 1.0, 2.0, 3.0]);
    println!("With an `f32` buffer: {floats:?}");
    Ok(())
}
