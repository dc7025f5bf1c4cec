//! Tests side by side do not fail each other.

use std::panic::catch_unwind;
use std::thread;
use std::time::Duration;

use cudarc::driver::sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL;
use device_repr_simulator::start;

use crate::{Device, alone};

/// Runs `body` as the test harness would.
fn as_a_test(body: impl FnOnce() + Send) {
    let builder = thread::Builder::new().name("some::test".to_owned());
    thread::scope(|scope| builder.spawn_scoped(scope, body).unwrap().join().unwrap());
}

#[test]
fn faults_and_allowed_findings_stay_with_their_test() {
    let test = |number: usize| {
        let (simulator, device) = (start().unwrap(), Device::open());
        device.assert_works();
        if number.is_multiple_of(2) {
            simulator.allow("global-race").unwrap();
        }
        assert_eq!(device.run("race", 1).is_ok(), number.is_multiple_of(2));
        assert_eq!(simulator.take_faults().len(), number % 2);
    };
    thread::scope(|scope| {
        for number in 0..16 {
            let builder = thread::Builder::new().name(format!("test_{number}"));
            builder.spawn_scoped(scope, move || test(number)).unwrap();
        }
    });
}

#[test]
fn what_tests_share_survives_a_fault() {
    let simulator = start().unwrap();
    let device = Device::open();
    let kept = device.launch("count", 4).unwrap();
    // Each of these makes a call when it is dropped, whose error would stay in the context.
    let pinned = unsafe { device.context.alloc_pinned::<u32>(1) }.unwrap();
    let (stream, event) = (device.context.new_stream().unwrap(), device.context.new_event(None));
    device.run("count", 3).unwrap_err();
    drop((pinned, stream, event));
    assert_eq!(simulator.take_faults().len(), 1);
    drop(simulator);

    as_a_test(|| {
        let _simulator = start().unwrap();
        assert_eq!(device.stream.clone_dtoh(&kept).unwrap(), [0, 1, 2, 3]);
        device.assert_works();
    });
}

#[test]
fn a_second_start_on_a_thread_shares_the_turn() {
    let (simulator, device) = (start().unwrap(), Device::open());
    simulator.allow("global-race").unwrap();
    drop(start().unwrap());
    device.run("race", 1).unwrap();
}

#[test]
fn a_spawned_thread_belongs_to_its_test() {
    let (simulator, device) = (start().unwrap(), Device::open());
    thread::scope(|scope| drop(scope.spawn(|| drop(device.launch("count", 3).unwrap()))));
    assert_eq!(simulator.take_faults()[0].name(), "out-of-bounds");
}

#[test]
fn spawned_threads_may_start_too() {
    alone(&[], || {
        let _simulator = start().unwrap();
        for _ in 0..3 {
            let work = || start().map(|_simulator| Device::open().assert_works());
            thread::spawn(work).join().unwrap().unwrap();
        }
    });
}

#[test]
fn tests_on_threads_without_names_do_not_share_a_turn() {
    alone(&[], || {
        let second = || {
            let simulator = start().unwrap();
            Device::open().launch("race", 1).unwrap();
            simulator.take_faults().len()
        };
        let first = move || {
            let simulator = start().unwrap();
            simulator.allow("global-race").unwrap();
            let second = thread::spawn(second);
            // This is longer than a thread waits that a test has spawned.
            thread::sleep(Duration::from_secs(4));
            second
        };
        assert_eq!(thread::spawn(first).join().unwrap().join().unwrap(), 1);
    });
}

#[test]
fn a_leaked_turn_ends_with_its_thread() {
    as_a_test(|| {
        let simulator = start().unwrap();
        simulator.allow("global-race").unwrap();
        std::mem::forget(simulator);
    });
    let simulator = start().unwrap();
    Device::open().launch("race", 1).unwrap();
    assert_eq!(simulator.take_faults().len(), 1);
}

#[test]
fn a_launch_after_the_turn_has_ended_is_refused() {
    alone(&[], || {
        let _ = start().unwrap();
        let error = Device::open().launch("race", 1).unwrap_err();
        assert!(error.to_string().contains("keep its result to the end"), "{error}");
    });
}

#[test]
fn a_panic_within_a_capture_leaves_a_shared_context_usable() {
    let shared = start().map(|_simulator| Device::open()).unwrap();
    let panic = catch_unwind(|| {
        let (_simulator, stream) = (start().unwrap(), shared.context.new_stream().unwrap());
        let _buffer = stream.alloc_zeros::<u32>(1).unwrap();
        stream.begin_capture(CU_STREAM_CAPTURE_MODE_GLOBAL).unwrap();
        panic!("in the capture");
    });
    assert_eq!(panic.unwrap_err().downcast_ref(), Some(&"in the capture"));
    start().map(|_simulator| shared.assert_works()).unwrap();
}
