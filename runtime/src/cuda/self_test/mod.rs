//! Tests that a type arrives whole, with the user's own device, compiler and driver.

mod reading;

use std::ffi::c_void;
use std::path::Path;
use std::sync::Arc;

use cudarc::driver::{CudaContext, result};
use cudarc::nvrtc::CompileOptions;
use device_repr_core::{DeviceLayout, DevicePointer, Layout};

use crate::cuda::{Kernel, Module};
use crate::error::{Error, Result};
use crate::generate::header::{Header, spelling};
use crate::toolchain;

/// The elements of the array that is passed beside the value.
const ELEMENTS: usize = 3;

/// The most launches for one type. Each shows other variants.
const MAX_ROUNDS: usize = 256;

const SENTINELS: [i32; 2] = [0x1234_5678, 0x0fed_cba9];

/// Shows that a kernel on this device reads every field of a `T` as Rust wrote it.
///
/// It compiles a kernel with NVRTC against `T`'s [`Header`], passes a `T` between two `int`s and
/// three more in an array, and has the kernel read each field by name. It does so for each variant
/// of an enum in turn, in at most 256 launches. Half types need CUDA's headers, which are looked
/// for under `CUDA_HOME`, `CUDA_PATH` and `/usr/local/cuda`.
///
/// # Errors
///
/// [`Error::SelfTest`] names the first field that came back wrong. Other errors say why the test
/// could not run.
pub fn self_test<T: DeviceLayout>(context: &Arc<CudaContext>) -> Result<()> {
    run(context, T::LAYOUT, &Header::definitions().with::<T>().generate()?)
}

/// [`self_test`] against the text of a header of your own, which names the types and their fields
/// as [`Header`] does.
///
/// # Safety
///
/// `header` is compiled into a kernel, which runs. The caller ensures that reading its types' fields
/// and calling their `is_` methods has no other effect.
///
/// # Errors
///
/// As for [`self_test`].
pub unsafe fn self_test_against<T: DeviceLayout>(
    context: &Arc<CudaContext>,
    header: &str,
) -> Result<()> {
    run(context, T::LAYOUT, header.trim_end_matches('\0'))
}

fn source(layout: &'static Layout, header: &str) -> Result<String> {
    let subject = spelling::declare(if layout.size() == 0 { u8::LAYOUT } else { layout }, "", &[])?;
    let reads = reading::statements(layout, "it.self", false)?;
    Ok(format!(
        r#"{header}
namespace device_repr_test {{
template <class T> struct Holder {{ T self; }};
struct Out {{
    unsigned char *next, *end;
    __device__ void bytes(const void* from, size_t len) {{
        for (size_t i = 0; i < len && next < end; i++) *next++ = ((const unsigned char*)from)[i];
    }}
    template <class T> __device__ void value(T value) {{ bytes(&value, sizeof value); }}
}};
}}
typedef device_repr_test::Holder<{subject}> device_repr_subject;
__device__ __forceinline__ void device_repr_read(device_repr_test::Out& out, const device_repr_subject& it) {{
{reads}}}
extern "C" __global__ void device_repr_self_test(int before, device_repr_subject value, int after,
        const device_repr_subject* array, unsigned char* next, unsigned char* end) {{
    device_repr_test::Out out = {{next, end}};
    out.value(before);
    device_repr_read(out, value);
    out.value(after);
    for (int i = 0; i < {ELEMENTS}; i++) device_repr_read(out, array[i]);
}}
"#
    ))
}

fn run(context: &Arc<CudaContext>, layout: &'static Layout, header: &str) -> Result<()> {
    let source = source(layout, header)?;
    let (major, minor) = context.compute_capability()?;
    let homes = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(|name| std::env::var(name).ok());
    let homes = homes.chain(["/usr/local/cuda".to_owned()]);
    let mut options = CompileOptions {
        options: vec![
            format!("--gpu-architecture=compute_{major}{minor}"),
            "--std=c++14".to_owned(),
        ],
        include_paths: homes
            .map(|home| Path::new(&home).join("include").display().to_string())
            .collect(),
        ..CompileOptions::default()
    };
    if source.contains("__int128") {
        options.options.push("--device-int128".to_owned());
    }
    let module = Module::load(context, toolchain::compile(&source, options)?)?;
    let kernel = module.kernel("device_repr_self_test")?;
    for round in 0..reading::choices(layout).clamp(2, MAX_ROUNDS) {
        run_round(context, &kernel, layout, round)?;
    }
    Ok(())
}

/// One launch. It skips our own check of the types, which is not what is being tested.
fn run_round(
    context: &Arc<CudaContext>,
    kernel: &Kernel,
    layout: &'static Layout,
    round: usize,
) -> Result<()> {
    // The value and then the array, with room for a wrong header's larger type.
    let room =
        kernel.signature().parameters().get(1).map_or(0, |value| value.size()).max(layout.size());
    let mut bytes: Vec<_> = (0..room * (1 + ELEMENTS)).map(|at| noise(at, round)).collect();
    let starts = (0..ELEMENTS).map(|index| (format!("[{index}]"), room + index * layout.size()));
    let mut expected = vec![("the `int` before".to_owned(), SENTINELS[0].to_le_bytes().to_vec())];
    for (copy, (index, at)) in [(String::new(), 0)].into_iter().chain(starts).enumerate() {
        reading::make_valid(layout, &mut bytes[at..], round + copy);
        expected.extend(reading::leaves(layout, &bytes[at..], layout.name() + &index, false));
        if copy == 0 {
            expected.push(("the `int` after".to_owned(), SENTINELS[1].to_le_bytes().to_vec()));
        }
    }

    let stream = context.default_stream();
    let array = stream.clone_htod(&bytes[room..])?;
    let out = stream.alloc_zeros::<u8>(expected.iter().map(|(_, bytes)| bytes.len()).sum())?;
    let [array_at, next] = [&array, &out].map(|buffer| DevicePointer::new(buffer).address());
    let end = next + out.len() as u64;
    let mut parameters = [
        erased(&SENTINELS[0]),
        erased(&bytes[..]),
        erased(&SENTINELS[1]),
        erased(&array_at),
        erased(&next),
        erased(&end),
    ];
    // SAFETY: these are the six parameters of `source`, the value and the array are as large as the
    // kernel's type, and the kernel writes only from `next` to `end`.
    unsafe {
        result::launch_kernel(
            kernel.function().cu_function(),
            (1, 1, 1),
            (1, 1, 1),
            0,
            stream.cu_stream(),
            &mut parameters,
        )
    }?;
    stream.synchronize()?;

    let mut received = stream.clone_dtoh(&out)?.into_iter();
    for (field, sent) in expected {
        let received: Vec<_> = received.by_ref().take(sent.len()).collect();
        if received != sent {
            return Err(Error::SelfTest { field, sent, received });
        }
    }
    Ok(())
}

fn erased<T: ?Sized>(value: &T) -> *mut c_void {
    std::ptr::from_ref(value).cast_mut().cast()
}

/// A byte that varies with its place and the round, is never 0, and makes no `f32` or `f64` a NaN.
fn noise(at: usize, round: usize) -> u8 {
    let mixed = ((at + (round << 20)) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    1 + (((mixed >> 32) * 0x7e) >> 32) as u8
}

#[cfg(test)]
mod tests {
    use super::*;
    use device_repr_core::{DeviceOption, Float2, best_aligned};

    type Subject = [DeviceOption<best_aligned!([Float2; 3])>; 2];

    #[test]
    fn the_rounds_show_every_variant_and_only_the_selected_fields() {
        let paths = |round| {
            let mut bytes = vec![0; size_of::<Subject>()];
            reading::make_valid(Subject::LAYOUT, &mut bytes, round);
            let leaves = reading::leaves(Subject::LAYOUT, &bytes, String::new(), false);
            leaves.into_iter().map(|(path, _)| path).collect::<Vec<_>>()
        };
        assert_eq!(reading::choices(Subject::LAYOUT), 2);
        assert_eq!(paths(0)[..3], ["[0].tag", "[1].tag", "[1].Some.0.value[0].x"]);
        assert_eq!(paths(1)[6..], ["[0].Some.0.value[2].y", "[1].tag"]);
    }

    #[test]
    #[ignore = "needs NVRTC"]
    fn tools_compile_the_generated_kernel() {
        let header = Header::definitions().with::<Subject>().generate().unwrap();
        let ptx = toolchain::compile(
            &source(Subject::LAYOUT, &header).unwrap(),
            CompileOptions::default(),
        );
        let signatures = crate::image::Signatures::from_ptx(ptx.unwrap()).unwrap();
        assert_eq!(signatures.kernels()[0].parameters()[1].size(), size_of::<Subject>());
    }
}
