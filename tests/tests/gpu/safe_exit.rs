//! The driver's handlers at exit may unmap the records of stops, so none is read after our own handler.

use std::ffi::c_int;
use std::sync::{Arc, OnceLock};

use cudarc::driver::CudaStream;
use device_repr::{Module, SafeKernel};
use device_repr_tests::child::{Process, outcome};
use device_repr_tests::fixtures::SAFE;
use device_repr_tests::gpu::ONE;
use device_repr_tests::in_child_processes;

in_child_processes! {
    no_record_is_read_once_the_process_is_ending,
}

unsafe extern "C" {
    safe fn atexit(function: extern "C" fn()) -> c_int;
}

static KEPT: OnceLock<(SafeKernel, Arc<CudaStream>)> = OnceLock::new();

fn scatter(place: i32) -> bool {
    let (kernel, stream) = KEPT.get().unwrap();
    let (mut y, places) = (stream.alloc_zeros::<f32>(1).unwrap(), stream.clone_htod(&[place]));
    kernel.launch(stream, ONE, (&mut y, &places.unwrap())).unwrap();
    stream.synchronize().is_ok()
}

/// Stands for a handler of the driver's. A record that is filled in now shows whether it is still read.
extern "C" fn after_our_handler() {
    // This thread's own variables are gone.
    let work = || (scatter(1), device_repr::stopped(KEPT.get().unwrap().1.context()).is_some());
    let (is_ok, is_read) = std::thread::spawn(work).join().unwrap();
    eprintln!("is_ok: {is_ok}, is_read: {is_read}");
}

fn no_record_is_read_once_the_process_is_ending(process: &Process) {
    let Some((_, stream)) = process.as_child() else {
        let (is_ok, said) = outcome(&mut process.child(""));
        return assert!(is_ok && said.ends_with("is_ok: false, is_read: false\n"), "{said}");
    };
    let kernel = Module::load(stream.context(), SAFE).unwrap().safe_kernel("scatter").unwrap();
    KEPT.set((kernel, stream)).unwrap();
    atexit(after_our_handler);
    assert!(scatter(0));
}
