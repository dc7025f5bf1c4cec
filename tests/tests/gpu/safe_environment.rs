//! `DEVICE_REPR_BOUNDS_CHECKS` gives `unsafe` launches the checks, and breaks no correct program.

use std::sync::Arc;

use cudarc::driver::sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
use cudarc::driver::{CudaStream, LaunchConfig};
use device_repr::{DevicePointer, Error, Module, Null, Policy, Result};
use device_repr_tests::child::{Process, outcome};
use device_repr_tests::fixtures::SAFE;
use device_repr_tests::gpu::{ONE, queue};
use device_repr_tests::in_child_processes;

use crate::safe_refusals::while_capturing;
use crate::safe_stops::STOPPED;

in_child_processes! {
    the_variable_finds_the_kernel_that_overruns,
    what_only_an_unsafe_launch_may_do_still_works,
    a_launch_that_cannot_be_checked_runs_with_one_warning,
}

const VARIABLE: &str = "DEVICE_REPR_BOUNDS_CHECKS";

fn the_variable_finds_the_kernel_that_overruns(process: &Process) {
    if let Some((case, stream)) = process.as_child() {
        let embedding = Module::load(stream.context(), SAFE).unwrap().kernel("embedding").unwrap();
        let [mut y, table] = [(); 2].map(|()| stream.alloc_zeros::<f32>(8).unwrap());
        let (ids, view) = (stream.clone_htod(&[4]).unwrap(), table.slice(..4));
        let mut builder = embedding.builder(&stream);
        builder.arg(&mut y);
        if case == "null" {
            builder.arg(Null)
        } else {
            builder.arg(&view)
        };
        unsafe { builder.arg(&ids).launch(ONE) }.unwrap();
        let outcome = stream.synchronize().map_err(Error::from);
        return assert!(matches!(outcome, Ok(()) | Err(Error::Stopped(_))), "{outcome:?}");
    }
    for (value, case, words) in [
        ("1", "view", Some("`table`: the kernel reads element 4, and the buffer has 4")),
        ("1", "null", Some("`table`: it is null")),
        ("0", "view", None),
        ("", "view", None),
    ] {
        let (is_ok, said) = outcome(process.child(case).env(VARIABLE, value));
        assert!(is_ok && said.contains(STOPPED) == words.is_some(), "{value}: {said}");
        assert!(said.contains(words.unwrap_or("")), "{value}: {said}");
    }
    let (is_ok, said) = outcome(process.child("view").env(VARIABLE, "perhaps"));
    assert!(!is_ok && said.contains("BOUNDS_CHECKS is \"perhaps\"; set it to 1"), "{said}");
}

fn correct_program(stream: &Arc<CudaStream>) -> Result<()> {
    let module = Module::load(stream.context(), SAFE)?;
    let (y, table) = (stream.alloc_zeros::<f32>(2)?, stream.clone_htod(&[1.0_f32, 2.0])?);
    let (ids, raw) = (stream.clone_htod(&[1])?, DevicePointer::new(&table));
    let (pointers, mut flags) = (stream.clone_htod(&[raw])?, stream.clone_htod(&[false])?);
    let (mut out, dynamic) = (stream.alloc_zeros::<i32>(1)?, module.kernel("dynamic_shared")?);
    let shared = |shared_mem_bytes| LaunchConfig { shared_mem_bytes, ..ONE };
    unsafe {
        module.kernel("embedding")?.launch(stream, ONE, (&y, raw, &ids))?;
        module.kernel("chase")?.launch(stream, ONE, (&y.slice(1..), &pointers))?;
        module.kernel("any_bytes")?.launch(stream, ONE, (&mut flags,))?;
        module.kernel("count")?.with_policy(Policy::strict()).launch(stream, ONE, (&ids,))?;
        module.kernel("count")?.launch(&stream.context().per_thread_stream(), ONE, (&ids,))?;
        dynamic.launch(stream, shared(4), (&mut out, 0))?;
        dynamic
            .function()
            .set_attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 60_000)?;
        dynamic.launch(stream, shared(60_000), (&mut out, 14_999))?;
    }
    assert_eq!(stream.clone_dtoh(&y)?, [2.0, 1.0]);
    assert_eq!(module.symbol::<[i32; 4]>("counts")?.read(stream)?, [0, 2, 0, 0]);
    Ok(())
}

fn what_only_an_unsafe_launch_may_do_still_works(process: &Process) {
    if let Some((_, stream)) = process.as_child() {
        return correct_program(&stream).unwrap();
    }
    assert_eq!(outcome(process.child("").env(VARIABLE, "1")), (true, String::new()));
}

fn unchecked_launches(default_stream: &Arc<CudaStream>) -> Result<()> {
    let context = default_stream.context();
    unsafe { context.disable_event_tracking() };
    let (module, stream) = (Module::load(context, SAFE)?, context.new_stream()?);
    let (count, mut which) = (module.kernel("count")?, stream.alloc_zeros::<i32>(1)?);
    for _ in 0..2 {
        unsafe {
            module.kernel("allocates")?.launch(&stream, ONE, (&mut which,))?;
            count.launch_raw(&stream, ONE, (&which,), queue)??;
            while_capturing(&stream, || count.launch(&stream, ONE, (&which,)))?;
        }
    }
    assert_eq!(module.symbol::<[i32; 4]>("counts")?.read(&stream)?, [0, 0, 0, 4]);
    Ok(())
}

fn a_launch_that_cannot_be_checked_runs_with_one_warning(process: &Process) {
    if let Some((_, stream)) = process.as_child() {
        return unchecked_launches(&stream).unwrap();
    }
    let (is_ok, said) = outcome(process.child("").env(VARIABLE, "1"));
    assert!(is_ok && said.lines().count() == 3, "{said}");
    for (line, words) in said.lines().zip(["`malloc`", "`launch_raw`", "into a graph"]) {
        assert!(line.contains("cannot be bounds-checked") && line.contains(words), "{said}");
    }
}
