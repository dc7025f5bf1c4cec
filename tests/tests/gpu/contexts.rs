//! Several contexts, and which of them is current.

use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaSlice, CudaStream, HostSlice, SyncOnDrop, result, sys};
use device_repr::Copier;
use device_repr_tests::gpu::{Gpu, ONE};
use device_repr_tests::on_both_drivers;

use crate::forms::{FORMS, Kernels, zeros};

on_both_drivers! {
    a_buffer_of_another_context_is_taken_only_where_the_kernel_reaches_it,
    a_launch_goes_to_its_stream_whichever_context_is_current,
    a_stream_of_another_context_is_explained,
    a_launch_leaves_its_context_current_for_a_later_drop,
    an_iterator_may_switch_contexts_during_an_upload,
    a_conversion_may_switch_contexts_during_an_upload,
    a_host_slice_may_switch_contexts_during_a_copy,
    a_collection_may_switch_contexts_during_a_download,
}

/// A second context on the same device.
pub fn other_context(gpu: &Gpu) -> Arc<CudaContext> {
    let (mut raw, device) = (std::ptr::null_mut(), gpu.context.cu_device());
    unsafe { sys::cuCtxCreate_v4(&mut raw, std::ptr::null_mut(), 0, device) }.result().unwrap();
    unsafe { CudaContext::from_raw_context(0, device, raw) }.unwrap()
}

fn a_buffer_of_another_context_is_taken_only_where_the_kernel_reaches_it(gpu: &Gpu) {
    let other = other_context(gpu);
    let stream = other.new_stream().unwrap();

    // A device's pool serves all of its contexts.
    let mut pooled = stream.alloc_zeros::<i32>(1).unwrap();
    unsafe { gpu.kernel("narrow").launch(&gpu.stream, ONE, (&mut pooled, 7)) }.unwrap();
    assert_eq!(stream.clone_dtoh(&pooled).unwrap(), [7]);

    // With one GPU, only memory that is mapped without access is out of reach.
    other.bind_to_thread().unwrap();
    let plain: CudaSlice<i32> =
        unsafe { stream.upgrade_device_ptr(result::malloc_sync(4).unwrap(), 1) };
    gpu.run("narrow", (&plain, 8)).unwrap();
    assert_eq!(stream.clone_dtoh(&plain).unwrap(), [8]);

    const SIZE: usize = 2 << 20;
    let (mut handle, mut address) = (0, 0);
    let mut properties: sys::CUmemAllocationProp = unsafe { std::mem::zeroed() };
    properties.type_ = sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location.type_ = sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE;
    let mapped = unsafe {
        sys::cuMemCreate(&mut handle, SIZE, &properties, 0).result().unwrap();
        sys::cuMemAddressReserve(&mut address, SIZE, 0, 0, 0).result().unwrap();
        sys::cuMemMap(address, SIZE, 0, handle, 0).result().unwrap();
        std::mem::ManuallyDrop::new(stream.upgrade_device_ptr::<i32>(address, 1))
    };
    gpu.refused(gpu.run("narrow", (&*mapped, 9)), &["unreachable-buffer"]);
    let flags = sys::CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
    let access = sys::CUmemAccessDesc { location: properties.location, flags };
    unsafe { sys::cuMemSetAccess(address, SIZE, &access, 1) }.result().unwrap();
    gpu.run("narrow", (&*mapped, 9)).unwrap();
    assert_eq!(stream.clone_dtoh(&*mapped).unwrap(), [9]);
}

fn a_launch_goes_to_its_stream_whichever_context_is_current(gpu: &Gpu) {
    let (other, slow_fill) = (other_context(gpu), gpu.kernel("slow_fill"));
    unsafe { gpu.context.disable_event_tracking() };
    for stream in
        [gpu.stream.clone(), gpu.context.per_thread_stream(), gpu.context.new_stream().unwrap()]
    {
        for (current, value) in [(other.cu_ctx(), 1.0_f32), (std::ptr::null_mut(), 2.0)] {
            let mut y = stream.alloc_zeros::<f32>(1).unwrap();
            unsafe { result::ctx::set_current(current) }.unwrap();
            unsafe { slow_fill.launch(&stream, ONE, (&mut y, value)) }.unwrap();
            assert_eq!(stream.clone_dtoh(&y).unwrap(), [value]);
        }
    }
}

fn a_stream_of_another_context_is_explained(gpu: &Gpu) {
    let other = other_context(gpu);
    for stream in [other.default_stream(), other.new_stream().unwrap()] {
        let mut out = stream.alloc_zeros::<i32>(1).unwrap();
        gpu.refused(
            unsafe { gpu.kernel("narrow").launch(&stream, ONE, (&mut out, 1)) },
            &["foreign-stream"],
        );
    }
}

/// cudarc's `CudaSlice` frees itself in whichever context is current.
fn a_launch_leaves_its_context_current_for_a_later_drop(gpu: &Gpu) {
    gpu.stop_tracking();
    let (kernels, stream) = (Kernels::new(gpu), gpu.new_stream());
    for form in FORMS {
        let (mut x, spare) = (zeros(&stream, 1), zeros(&gpu.stream, 1));
        kernels.fill(form, &stream, &mut x, 1.0).unwrap();
        std::thread::scope(|scope| {
            scope.spawn(|| {
                kernels.fill(form, &stream, &mut x, 2.0).unwrap();
                drop(spare);
            });
        });
        assert_eq!(gpu.context.check_err(), Ok(()), "{form:?}");
        assert_eq!(stream.clone_dtoh(&x).unwrap(), [2.0]);
    }
}

/// One that reads from a second GPU would.
fn an_iterator_may_switch_contexts_during_an_upload(gpu: &Gpu) {
    const LEN: u32 = 1 << 20;
    let (other, copier) = (other_context(gpu), Copier::new(&gpu.stream));
    let items = || {
        (0..LEN).inspect(|item| {
            if item % 1000 == 0 {
                other.bind_to_thread().unwrap();
            }
        })
    };
    let plain = copier.upload_iter::<u32, _>(items()).unwrap();
    assert!(gpu.stream.clone_dtoh(&plain).unwrap().into_iter().eq(0..LEN));

    let mut unified = unsafe { gpu.context.alloc_unified::<u32>(LEN as usize, true) }.unwrap();
    copier.upload_iter_into(items(), &mut unified).unwrap();
    assert!(unified.as_slice().unwrap().iter().copied().eq(0..LEN));
}

/// The default stream has one handle in all contexts, and the driver takes the current one's.
fn a_conversion_may_switch_contexts_during_an_upload(gpu: &Gpu) {
    #[derive(Clone)]
    struct Elsewhere(Arc<CudaContext>);

    impl From<Elsewhere> for f32 {
        fn from(Elsewhere(context): Elsewhere) -> Self {
            context.bind_to_thread().unwrap();
            2.0
        }
    }
    let (source, slow_fill) = ([Elsewhere(other_context(gpu))], gpu.kernel("slow_fill"));
    let mut y = zeros(&gpu.stream, 1);
    unsafe { slow_fill.launch(&gpu.stream, ONE, (&mut y, 1.0_f32)) }.unwrap();
    Copier::new(&gpu.stream).upload_into(&source, &mut y).unwrap();
    assert_eq!(gpu.stream.clone_dtoh(&y).unwrap(), [2.0]);
}

/// A number on the host, which makes another context current whenever a copy looks at it.
struct Switching(Arc<CudaContext>, [f32; 1]);

impl HostSlice<f32> for Switching {
    fn len(&self) -> usize {
        self.0.bind_to_thread().unwrap();
        1
    }

    unsafe fn stream_synced_slice<'a>(&'a self, _: &'a CudaStream) -> (&'a [f32], SyncOnDrop<'a>) {
        (&self.1, SyncOnDrop::Sync(None))
    }

    unsafe fn stream_synced_mut_slice<'a>(
        &'a mut self,
        _: &'a CudaStream,
    ) -> (&'a mut [f32], SyncOnDrop<'a>) {
        (&mut self.1, SyncOnDrop::Sync(None))
    }
}

impl<'a> IntoIterator for &'a mut Switching {
    type Item = &'a mut f32;
    type IntoIter = std::slice::IterMut<'a, f32>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.bind_to_thread().unwrap();
        self.1.iter_mut()
    }
}

fn a_host_slice_may_switch_contexts_during_a_copy(gpu: &Gpu) {
    let (mut host, slow_fill) = (Switching(other_context(gpu), [2.0]), gpu.kernel("slow_fill"));
    let (copier, mut y) = (Copier::new(&gpu.stream), zeros(&gpu.stream, 1));
    unsafe { slow_fill.launch(&gpu.stream, ONE, (&mut y, 1.0_f32)) }.unwrap();
    copier.upload_into(&host, &mut y).unwrap();
    assert_eq!(gpu.stream.clone_dtoh(&y).unwrap(), [2.0]);

    unsafe { slow_fill.launch(&gpu.stream, ONE, (&mut y, 3.0_f32)) }.unwrap();
    copier.download_into(&y, &mut host).unwrap();
    assert_eq!(host.1, [3.0]);
}

fn a_collection_may_switch_contexts_during_a_download(gpu: &Gpu) {
    let (mut host, slow_fill) = (Switching(other_context(gpu), [2.0]), gpu.kernel("slow_fill"));
    let (copier, mut y) = (Copier::new(&gpu.stream), zeros(&gpu.stream, 1));
    // The first download makes the staging, which would restore the context by the way.
    for value in [1.0_f32, 3.0] {
        unsafe { slow_fill.launch(&gpu.stream, ONE, (&mut y, value)) }.unwrap();
        copier.download_iter_into(&y, &mut host).unwrap();
        assert_eq!(host.1, [value]);
    }
}

#[test]
fn a_second_device_has_its_own_buffers_and_streams() {
    let gpu = Gpu::simulated();
    let far = device_repr::context(1).unwrap().default_stream();
    let mut out = far.alloc_zeros::<i32>(1).unwrap();
    let refusal = gpu.refused(gpu.run("narrow", (&mut out, 1)), &["unreachable-buffer"]);
    assert!(refusal.finding().message().contains("device 1"), "{refusal:?}");
    let launch = unsafe { gpu.kernel("narrow").launch(&far, ONE, (0_u64, 1)) };
    gpu.refused(launch, &["foreign-stream"]);
    assert_eq!(far.clone_dtoh(&out).unwrap(), [0]);
}
