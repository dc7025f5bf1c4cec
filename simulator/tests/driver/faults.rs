//! How a fault reaches a test.

use std::panic::catch_unwind;

use cudarc::driver::sys::CUresult::*;
use cudarc::driver::{DevicePtr, PushKernelArg};
use device_repr_simulator::start;

use crate::{Device, FOUR_THREADS, alone};

#[test]
fn a_fault_is_printed_once_and_fails_each_call_that_waits_or_queues() {
    let printed = alone(&[], || {
        let (simulator, device) = (start().unwrap(), Device::open());
        let out = device.launch("count", 3).unwrap();
        let error = device.stream.clone_dtoh(&out).unwrap_err();
        assert_eq!(error.0, CUDA_ERROR_ILLEGAL_ADDRESS);
        assert!(error.to_string().contains("`out-of-bounds` in kernel `count`"), "{error}");
        assert_eq!(device.stream.synchronize(), Err(error));
        assert_eq!(device.context.synchronize(), Err(error));
        assert_eq!(device.stream.clone_dtoh(&out), Err(error));
        assert_eq!(device.launch("count", 4).err(), Some(error));
        assert_eq!(device.stream.record_event(None).unwrap().synchronize(), Err(error));
        assert_eq!(simulator.take_faults().len(), 1);
    });
    assert!(printed.is_none_or(|text| text.matches("[out-of-bounds]").count() == 1));
}

#[test]
fn a_test_that_expects_the_error_passes_as_on_a_gpu() {
    let (_simulator, device) = (start().unwrap(), Device::open());
    assert_eq!(device.run("count", 3).unwrap_err().0, CUDA_ERROR_ILLEGAL_ADDRESS);
}

#[test]
fn a_fault_that_no_call_has_returned_fails_its_own_test_and_no_other() {
    let never_waits = |device: &Device| drop(device.launch("count", 3));
    // cudarc waits when it drops pinned memory, and would keep an error in the context.
    let waits_in_a_drop = |device: &Device| {
        let _second = device.context.new_stream().unwrap();
        let mut pinned = unsafe { device.context.alloc_pinned::<u32>(3) }.unwrap();
        device.stream.memcpy_dtoh(&device.launch("count", 3).unwrap(), &mut pinned).unwrap();
    };
    let shared = start().map(|_simulator| Device::open()).unwrap();
    for test in [never_waits, waits_in_a_drop] {
        let panic = catch_unwind(|| start().map(|_simulator| test(&shared))).unwrap_err();
        assert!(panic.downcast::<String>().unwrap().contains("`out-of-bounds`"));
        start().map(|_simulator| shared.assert_works()).unwrap();
    }
}

#[test]
fn a_test_goes_on_once_it_has_taken_the_faults() {
    let (simulator, device) = (start().unwrap(), Device::open());
    for waits_first in [false, true] {
        device.launch("race", 1).unwrap();
        device.launch("count", 3).unwrap();
        if waits_first {
            device.stream.synchronize().unwrap_err();
        }
        let faults = simulator.take_faults();
        let found: Vec<_> = faults.iter().map(|fault| (fault.name(), fault.kernel())).collect();
        assert_eq!(found, [("global-race", Some("race"))]);
        device.assert_works();
    }
}

#[test]
fn a_finding_that_cannot_be_allowed_is_an_error() {
    let simulator = start().unwrap();
    for (name, problem) in [("shared_race", "has no finding"), ("deadlock", "cannot be allowed")] {
        let error = simulator.allow(name).unwrap_err().to_string();
        assert!(error.contains(problem) && error.contains("shared-race"), "{error}");
    }
}

#[test]
fn an_endless_kernel_ends_at_the_step_limit() {
    let (simulator, device) = (start().unwrap(), Device::open());
    simulator.set_step_limit(10_000);
    assert_eq!(device.run("endless", 1).unwrap_err().0, CUDA_ERROR_LAUNCH_TIMEOUT);
    assert_eq!(simulator.take_faults()[0].name(), "simulator-limit");
}

#[test]
fn work_that_has_run_because_the_queue_was_full_can_still_race() {
    let (simulator, device) = (start().unwrap(), Device::open());
    unsafe { device.context.disable_event_tracking() };
    let [first, second] = [(); 2].map(|()| device.context.new_stream().unwrap());
    let mut shared = first.alloc_zeros::<u8>(1).unwrap();
    let mut other = first.alloc_zeros::<u8>(1).unwrap();
    (0..10_000).for_each(|_| first.memset_zeros(&mut other).unwrap());
    second.synchronize().unwrap();
    second.memset_zeros(&mut shared).unwrap();
    assert_eq!(simulator.take_faults()[0].name(), "stream-race");
}

#[test]
fn a_use_long_after_the_free_is_still_a_fault() {
    let (simulator, Device { context, stream, module }) = (start().unwrap(), Device::open());
    let count = module.load_function("count").unwrap();
    let on_device = || stream.alloc_zeros::<u32>(4).unwrap().device_ptr(&stream).0;
    let pinned = || unsafe { context.alloc_pinned::<u8>(40 << 20) }.unwrap().as_ptr().unwrap();
    let finding = |address: u64| {
        unsafe { stream.launch_builder(&count).arg(&address).launch(FOUR_THREADS) }.unwrap();
        simulator.take_faults()[0].name()
    };
    let freed: Vec<_> = (0..10_001).map(|_| on_device()).collect();
    assert_eq!([freed[0], freed[1]].map(finding), ["unknown-address", "use-after-free"]);
    // Pinned memory is forgotten much sooner, since it holds the host's pages until then.
    let freed = [(); 3].map(|()| pinned().addr() as u64);
    assert_eq!([freed[0], freed[2]].map(finding), ["unknown-address", "use-after-free"]);
}
