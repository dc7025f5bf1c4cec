//! `device-repr doctor`: self-tests of the kinds of type that compilers and drivers have got wrong.

use std::io::Write;
use std::process::ExitCode;
use std::sync::Arc;

use device_repr::cudarc::driver::{CudaContext, CudaSlice, LaunchConfig, sys};
use device_repr::cudarc::nvrtc::CompileOptions;
use device_repr::*;

type Context = Arc<CudaContext>;
type Test = fn(&Context) -> crate::Result<()>;

fn test<T: DeviceLayout>(context: &Context) -> crate::Result<()> {
    Ok(self_test::<T>(context)?)
}

macro_rules! sizes {
    ($($tens:literal)*) => {
        [$(sizes!(@ten $tens: 0 1 2 3 4 5 6 7 8 9)),*]
    };
    (@ten $tens:literal: $($ones:literal)*) => {
        [$(test::<best_aligned!([u8; 10 * $tens + $ones])> as Test),*]
    };
}

macro_rules! types {
    ($($ty:ty),*) => { &[$(test::<$ty> as Test),*] };
}

/// By size, from 0 to 129.
const SIZES: [[Test; 10]; 13] = sizes!(0 1 2 3 4 5 6 7 8 9 10 11 12);

#[rustfmt::skip]
const VECTORS: &[Test] = types![
    Char1, Char2, Char3, Char4, UChar1, UChar2, UChar3, UChar4,
    Short1, Short2, Short3, Short4, UShort1, UShort2, UShort3, UShort4,
    Int1, Int2, Int3, Int4, UInt1, UInt2, UInt3, UInt4,
    LongLong1, LongLong2, LongLong3, LongLong4, ULongLong1, ULongLong2, ULongLong3, ULongLong4,
    Float1, Float2, Float3, Float4, Double1, Double2, Double3, Double4
];

pub fn run(device: usize, out: &mut impl Write) -> crate::Result<ExitCode> {
    let (context, compiler) = (context(device), compiler());
    if let Ok(context) = &context {
        let mut version = 0;
        // SAFETY: a context exists, so the driver is loaded. It writes one `int` to `version`.
        unsafe { sys::cuDriverGetVersion(&mut version) }.result()?;
        let (major, minor) = context.compute_capability()?;
        writeln!(out, "driver    CUDA {}.{}", version / 1000, version % 1000 / 10)?;
        writeln!(out, "device    {}, sm_{major}{minor}", context.name()?)?;
    }
    if let Ok(compiler) = &compiler {
        writeln!(out, "compiler  NVRTC, {compiler}")?;
    }
    let context = match (context, compiler) {
        (Ok(context), Ok(_)) => context,
        (Err(first), Err(second)) => return Err(format!("{first}\nerror: {second}").into()),
        (Err(error), _) | (_, Err(error)) => return Err(error.into()),
    };

    let groups: [(&str, &[Test]); 3] = [
        ("sizes 1 to 129 at their best alignment", &SIZES.as_flattened()[1..]),
        ("vector types", VECTORS),
        ("optional bytes, and their wrapping products", &[test::<DeviceOption<u8>>, products]),
    ];
    let mut all_passed = true;
    for (name, tests) in groups {
        let failures: Vec<_> = tests.iter().filter_map(|test| test(&context).err()).collect();
        let verdict = if failures.is_empty() { "ok" } else { "FAILED" };
        writeln!(out, "{verdict:8}  {name}: {} of {}", tests.len() - failures.len(), tests.len())?;
        failures.iter().try_for_each(|failure| writeln!(out, "          {failure}"))?;
        all_passed &= failures.is_empty();
    }
    Ok(if all_passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// NVRTC's version, as it writes it at the top of its output.
fn compiler() -> Result<String> {
    let ptx = toolchain::nvrtc("", CompileOptions::default())?;
    let version = ptx.lines().find_map(|line| Some(&line[line.find("release")?..]));
    Ok(version.unwrap_or("of unknown version").to_owned())
}

/// Multiplies every pair of optional bytes. Compilers have got the overflow wrong.
fn products(context: &Context) -> crate::Result<()> {
    type Byte = DeviceOption<u8>;
    const KERNEL: &str = r#"
extern "C" __global__ void multiply(const DeviceOption_u8* lefts, DeviceOption_u8 right, DeviceOption_u8* out) {
    DeviceOption_u8 left = lefts[threadIdx.x], product;
    if (left.is_Some() && right.is_Some()) product.set_Some()._0 = left.as_Some()->_0 * right.as_Some()->_0;
    else product.set_None();
    out[threadIdx.x] = product;
}"#;
    let source = Header::definitions().with::<Byte>().generate()? + KERNEL;
    let multiply =
        Module::compile(context, &source, CompileOptions::default())?.kernel("multiply")?;
    let stream = context.default_stream();
    let copier = Copier::new(&stream);
    let all: Vec<Option<u8>> = (0..=255).map(Some).chain([None]).collect();
    let lefts: CudaSlice<Byte> = copier.upload(&all)?;
    let mut out: CudaSlice<Byte> = stream.alloc_zeros(all.len())?;
    let config = LaunchConfig {
        grid_dim: (1, 1, 1),
        block_dim: (all.len() as u32, 1, 1),
        shared_mem_bytes: 0,
    };
    for &right in &all {
        // SAFETY: each thread reads and writes only its own element, and both buffers have one for
        // each thread. The generated setters write only valid values.
        unsafe { multiply.launch(&stream, config, (&lefts, Byte::from(right), &mut out)) }?;
        let products: Vec<Option<u8>> = copier.download(&out)?;
        for (&left, product) in all.iter().zip(products) {
            let expected = left.zip(right).map(|(left, right): (u8, u8)| left.wrapping_mul(right));
            if product != expected {
                return Err(
                    format!("{left:?} times {right:?} gave {product:?}, not {expected:?}").into()
                );
            }
        }
    }
    Ok(())
}
