//! A library's calls in a recording. cuBLAS is loaded by hand, so that no other test needs it.

use std::ffi::c_void;
use std::ptr::null_mut;

use cudarc::driver::sys::CUstream;
use cudarc::driver::{DevicePtr, DevicePtrMut, DeviceRepr};
use device_repr::Graph;
use device_repr_tests::gpu::Gpu;
use half::bf16;
use libloading::Library;

use super::{add, download, slow_fill, untracked_and_tracked, upload};

type Handle = *mut c_void;

#[rustfmt::skip]
type Sgemm = unsafe extern "C" fn(
    Handle, i32, i32, i32, i32, i32, &f32, u64, i32, u64, i32, &f32, u64, i32,
) -> i32;

#[rustfmt::skip]
type GemmEx = unsafe extern "C" fn(
    Handle, i32, i32, i32, i32, i32, &f32, u64, i32, i32, u64, i32, i32, &f32, u64, i32, i32, i32, i32,
) -> i32;

// For so long a sum cuBLAS allocates in the graph, and for `bf16` it also makes programmatic edges.
const N: i32 = 32;
const K: i32 = 65536;

/// Replays `gemm`, which is `c += a * a`, between two launches of ours. All of `a` is `one`.
fn assert_product<T: DeviceRepr + Copy + 'static>(
    gpu: &Gpu,
    cublas: &Library,
    one: T,
    gemm: impl Fn(Handle, u64, u64) -> i32,
) {
    type Create = unsafe extern "C" fn(&mut Handle) -> i32;
    type SetStream = unsafe extern "C" fn(Handle, CUstream) -> i32;
    type Destroy = unsafe extern "C" fn(Handle) -> i32;
    untracked_and_tracked(gpu, |outer| unsafe {
        let mut handle = null_mut();
        assert_eq!(cublas.get::<Create>("cublasCreate_v2").unwrap()(&mut handle), 0);
        let set_stream = cublas.get::<SetStream>("cublasSetStream_v2").unwrap();
        let a = upload(gpu, &vec![one; (N * K) as usize]);
        let (mut c, mut y) = (upload(gpu, &[0.0_f32; (N * N) as usize]), upload(gpu, &[0.0_f32]));
        let mut graph = Graph::record(outer, (&mut y, &mut c, &a), |stream, (mut y, mut c, a)| {
            slow_fill(gpu, stream, &mut c, 1.0)?;
            assert_eq!(set_stream(handle, stream.cu_stream()), 0);
            let (from, to) = (a.device_ptr(stream), c.device_ptr_mut(stream));
            assert_eq!(gemm(handle, from.0, to.0), 0);
            drop((from, to));
            add(gpu, stream, &mut y, &c, 1.0)
        })
        .unwrap();
        assert_eq!(set_stream(handle, outer.cu_stream()), 0);
        graph.launch(outer, (&mut y, &mut c, &a)).unwrap();
        graph.update(|stream| add(gpu, stream, &mut y, &c, 2.0)).unwrap();
        graph.launch(outer, (&mut y, &mut c, &a)).unwrap();
        assert_eq!(download(gpu, &y), [3.0 * (K + 1) as f32]);
        assert!(download(gpu, &c)[1..].iter().all(|&sum| sum == 2.0 * K as f32));
        assert_eq!(cublas.get::<Destroy>("cublasDestroy_v2").unwrap()(handle), 0);
    });
}

#[test]
#[ignore = "needs a GPU and cuBLAS"]
fn a_product_by_cublas_is_replayed_between_two_launches() {
    // `CUDA_R_32F`, `CUDA_R_16BF`, `CUBLAS_COMPUTE_32F` and `CUBLAS_GEMM_DEFAULT`.
    let (float, brain, compute, any) = (0, 14, 68, -1);
    let gpu = &Gpu::real();
    unsafe {
        let cublas = Library::new("libcublas.so.13").or_else(|_| Library::new("libcublas.so.12"));
        // The driver keeps the library's modules, so it is never unloaded.
        let cublas = &*Box::leak(Box::new(cublas.unwrap()));
        let sgemm = cublas.get::<Sgemm>("cublasSgemm_v2").unwrap();
        assert_product(gpu, cublas, 1.0_f32, |handle, a, c| {
            sgemm(handle, 0, 0, N, N, K, &1.0, a, N, a, K, &1.0, c, N)
        });
        let gemm = cublas.get::<GemmEx>("cublasGemmEx").unwrap();
        assert_product(gpu, cublas, bf16::ONE, |it, a, c| {
            gemm(it, 0, 0, N, N, K, &1.0, a, brain, N, a, brain, K, &1.0, c, float, N, compute, any)
        });
    }
}
