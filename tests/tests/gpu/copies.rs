//! Sources, targets and errors of copies.

use std::collections::VecDeque;

use cudarc::driver::CudaSlice;
use cudarc::driver::sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES;
use device_repr::{Copier, DeviceRepr, Error, Float2, cast, cast_mut};
use device_repr_tests::gpu::{Gpu, ONE, simulator};
use device_repr_tests::on_both_drivers;

use crate::arguments::Mode;

on_both_drivers! {
    a_round_trip_keeps_every_element,
    views_and_iterators_touch_only_their_elements,
    pinned_and_unified_memory_serve_on_either_side,
    a_download_never_returns_an_invalid_value,
    wrong_lengths_are_errors,
    copies_keep_the_order_of_the_stream,
    an_upload_has_read_its_source_when_it_returns,
    an_iterator_may_itself_copy_past_all_the_staging,
    a_cast_is_checked_and_shares_the_bytes,
}

/// Lengths for the direct path, one chunk, and many with a remainder.
const LENGTHS: [usize; 4] = [0, 1, 1000, 5_000_003];

fn ramp(len: usize) -> Vec<f32> {
    (0..len).map(|at| at as f32).collect()
}

fn a_round_trip_keeps_every_element(gpu: &Gpu) {
    let copier = Copier::new(&gpu.stream);
    for len in LENGTHS {
        let same: CudaSlice<f32> = copier.upload(&ramp(len)).unwrap();
        let copy: CudaSlice<f32> = copier.copy(&same).unwrap();
        assert!(copier.download::<f32, _>(&copy).unwrap() == ramp(len));
        let pairs: CudaSlice<Float2> =
            copier.upload_iter((0..len).map(|at| [at as f32, 1.0])).unwrap();
        let pairs: Vec<[f32; 2]> = copier.download(&pairs).unwrap();
        assert!(pairs.iter().map(|pair| pair[0]).eq(ramp(len)));
    }
}

fn views_and_iterators_touch_only_their_elements(gpu: &Gpu) {
    let copier = Copier::new(&gpu.stream);
    let mut buffer = gpu.stream.alloc_zeros::<i64>(6).unwrap();
    let mut deque = VecDeque::from([2_i32, 3]);
    deque.push_front(1);
    copier.upload_iter_into(deque.iter().copied(), &mut buffer.slice_mut(1..4)).unwrap();
    copier.upload_into(&[9_u8], &mut buffer.slice_mut(5..)).unwrap();
    let mut strided = [-1_i128; 12];
    copier.download_iter_into(&buffer, strided.iter_mut().step_by(2)).unwrap();
    assert_eq!(strided, [0, -1, 1, -1, 2, -1, 3, -1, 0, -1, 9, -1]);
}

fn pinned_and_unified_memory_serve_on_either_side(gpu: &Gpu) {
    let copier = Copier::new(&gpu.stream);
    for len in [3, 1_000_003] {
        let mut pinned = unsafe { gpu.context.alloc_pinned_with_flags::<f32>(len, 0) }.unwrap();
        let mut unified = unsafe { gpu.context.alloc_unified::<f64>(len, true) }.unwrap();
        pinned.as_mut_slice().unwrap().copy_from_slice(&ramp(len));
        let same: CudaSlice<f32> = copier.upload(&pinned).unwrap();
        copier.upload_into(&pinned, &mut unified).unwrap();
        pinned.as_mut_slice().unwrap().fill(0.0);
        assert!(unified.as_slice().unwrap().iter().map(|&value| value as f32).eq(ramp(len)));
        copier.download_into(&same, &mut pinned).unwrap();
        assert!(pinned.as_slice().unwrap() == ramp(len));
        let narrowed: CudaSlice<u32> = copier.lossy().upload(&unified).unwrap();
        unified.as_mut_slice().unwrap().fill(0.0);
        copier.download_into(&narrowed, &mut unified).unwrap();
        assert_eq!(unified.as_slice().unwrap()[len - 1], (len - 1) as f64);
    }
}

fn a_download_never_returns_an_invalid_value(gpu: &Gpu) {
    #[derive(Clone, Debug, PartialEq, DeviceRepr)]
    #[repr(C)]
    struct Job {
        id: u16,
        mode: Mode,
    }

    let (copier, len) = (Copier::new(&gpu.stream), 3_000_000);
    let mut bytes = [0, 0, 1, 0xee].repeat(len);
    let download = |bytes: &Vec<u8>, target: &mut Vec<Job>| {
        let bytes = gpu.stream.clone_htod(bytes).unwrap();
        copier.download_into(&unsafe { bytes.transmute::<Job>(len) }.unwrap(), target)
    };
    let mut jobs = vec![Job { id: 1, mode: Mode::Fast }; len];
    download(&bytes, &mut jobs).unwrap();
    assert_eq!(jobs[len - 1], Job { id: 0, mode: Mode::Exact });
    (bytes[4 * 1_234_567 + 2], bytes[4 * 2_900_000 + 2]) = (7, 9);
    let error = download(&bytes, &mut jobs).unwrap_err().to_string();
    assert!(
        error.starts_with("element 1234567 is invalid: `Job.mode`, at byte 2, holds 0x07"),
        "{error}"
    );
    // As bytes, since the compiler may assume that any `Mode` is valid.
    let mode_byte = |job: &Job| unsafe { (&raw const job.mode).cast::<u8>().read() };
    assert!(jobs.iter().all(|job| mode_byte(job) == 1));
}

fn wrong_lengths_are_errors(gpu: &Gpu) {
    struct Liar(usize);

    impl Iterator for Liar {
        type Item = f32;

        fn next(&mut self) -> Option<f32> {
            self.0 = self.0.checked_sub(1)?;
            Some(1.0)
        }
    }

    impl ExactSizeIterator for Liar {
        fn len(&self) -> usize {
            3
        }
    }

    let copier = Copier::new(&gpu.stream);
    let (mut buffer, mut host) = (gpu.stream.clone_htod(&ramp(3)).unwrap(), [7.0_f32; 2]);
    assert!(matches!(
        copier.upload_into(&host, &mut buffer),
        Err(Error::Length { source: 2, target: 3, .. })
    ));
    assert!(matches!(
        copier.download_into(&buffer, &mut host),
        Err(Error::Length { source: 3, target: 2, .. })
    ));
    assert_eq!((gpu.stream.clone_dtoh(&buffer).unwrap(), host), (ramp(3), [7.0; 2]));
    for real in [2, 4] {
        assert!(matches!(
            copier.upload_iter::<f32, _>(Liar(real)),
            Err(Error::IteratorLength { promised: 3, .. })
        ));
    }
}

fn copies_keep_the_order_of_the_stream(gpu: &Gpu) {
    let (copier, len) = (Copier::new(&gpu.stream), LENGTHS[3]);
    let mut buffer = gpu.stream.alloc_zeros::<f32>(len).unwrap();
    let slow_fill = |buffer: &mut CudaSlice<f32>, value: f32| {
        unsafe { gpu.kernel("slow_fill").launch(&gpu.stream, ONE, (buffer, value)) }.unwrap();
    };
    slow_fill(&mut buffer, 5.0);
    assert_eq!(copier.download::<f64, _>(&buffer).unwrap()[0], 5.0);
    slow_fill(&mut buffer, 6.0);
    let (host, mut buffer, result) = copier.upload_async(ramp(len), buffer).wait();
    result.unwrap();
    assert!(gpu.stream.clone_dtoh(&buffer).unwrap() == host);
    slow_fill(&mut buffer, 7.0);
    let (buffer, host, result) = copier.download_async(buffer, host).wait();
    assert_eq!((result.is_ok(), &host[..2]), (true, &[7.0, 1.0][..]));

    let (short, buffer, result) = copier.upload_async(ramp(2), buffer).wait();
    assert!(matches!(result, Err(Error::Length { .. })) && short == ramp(2));
    drop(copier.upload_async(host.clone(), buffer.clone()));
    let forgotten = copier.download_async(buffer, host);
    while !forgotten.is_done() {
        std::thread::yield_now();
    }
    std::mem::forget(forgotten);
}

fn an_upload_has_read_its_source_when_it_returns(gpu: &Gpu) {
    let (copier, slow_fill) = (Copier::new(&gpu.stream), gpu.kernel("slow_fill"));
    // The last is the most that goes to the driver in one call.
    for len in [1, 16 << 10, 2 << 20] {
        let (mut source, mut y) = (ramp(len), gpu.stream.alloc_zeros::<f32>(len).unwrap());
        unsafe { slow_fill.launch(&gpu.stream, ONE, (&mut y, 5.0_f32)) }.unwrap();
        copier.upload_into(&source, &mut y).unwrap();
        std::hint::black_box(&mut source).fill(-1.0);
        std::hint::black_box(&source);
        assert!(gpu.stream.clone_dtoh(&y).unwrap() == ramp(len), "{len}");
    }
}

#[test]
fn an_upload_waits_where_the_device_need_not_stage_pageable_memory() {
    let waits = |shares_page_tables| {
        let simulator = simulator();
        simulator.set_attribute(
            CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES,
            shares_page_tables,
        );
        let gpu = Gpu::on(simulator);
        let mut y = gpu.stream.alloc_zeros::<f32>(1).unwrap();
        gpu.simulator().take_calls();
        // The source of the copy is then a temporary, which is freed at once.
        Copier::new(&gpu.stream).upload_into(&[1_u8], &mut y).unwrap();
        gpu.simulator().take_calls().contains(&"cuStreamSynchronize")
    };
    assert_eq!([waits(0), waits(1)], [false, true]);
}

fn an_iterator_may_itself_copy_past_all_the_staging(gpu: &Gpu) {
    fn nested(copier: &Copier, depth: u32) -> u32 {
        let items = (0..1).map(|_| if depth == 0 { 0 } else { nested(copier, depth - 1) + 1 });
        copier.download::<u32, _>(&copier.upload_iter::<u32, _>(items).unwrap()).unwrap()[0]
    }
    assert_eq!(nested(&Copier::new(&gpu.stream), 14), 14);
}

fn a_cast_is_checked_and_shares_the_bytes(gpu: &Gpu) {
    let copier = Copier::new(&gpu.stream);
    let mut words = gpu.stream.alloc_zeros::<u32>(4).unwrap();
    copier
        .upload_into(&[1.0_f32; 4], &mut cast_mut::<f32, _>(words.as_view_mut()).unwrap())
        .unwrap();
    assert_eq!(gpu.stream.clone_dtoh(&words).unwrap(), [1.0_f32.to_bits(); 4]);
    let casts = [0..4, 0..3, 1..3]
        .map(|range| cast::<u64, _>(words.slice(range)).ok().map(|view| view.len()));
    assert_eq!(casts, [Some(2), None, None]);
    assert_eq!(cast::<float8::F8E4M3, _>(words.slice(..1)).unwrap().len(), 4);
}
