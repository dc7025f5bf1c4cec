//! What a program is told when a kernel fails a bounds check.

#![forbid(unsafe_code)]

use std::io::{BufRead, BufReader};
use std::process::{self, Stdio};
use std::sync::Arc;
use std::time::Duration;

use cudarc::driver::{CudaSlice, CudaStream};
use device_repr::{AssumeConst, Copier, DevicePointer, Error, Module, Null, Result, SafeKernel};
use device_repr_tests::child::{Process, outcome};
use device_repr_tests::fixtures::SAFE;
use device_repr_tests::gpu::{ONE, shape};
use device_repr_tests::in_child_processes;

use crate::safe_forms::Lookup;

in_child_processes! {
    each_fault_is_named_with_its_place,
    the_report_is_printed_once_however_the_program_ends,
    the_report_is_printed_while_the_program_goes_on,
    our_own_calls_return_the_report,
}

pub const STOPPED: &str = "was stopped by its bounds checks";

const REPORT: &str = "\
kernel `embedding` was stopped by its bounds checks

  error: argument 2, `table`: the kernel reads element 10, and the buffer has 10 [out-of-bounds]
    in thread (2, 0, 0) of block (0, 0, 0), at safe.cu:5

  help: check the index into `table`, and the data that it comes from";

/// Launches `embedding` with an index just past a view, and returns its kernel and its output.
fn overrun(stream: &Arc<CudaStream>) -> Result<(SafeKernel, CudaSlice<f32>)> {
    let kernel = Module::load(stream.context(), SAFE)?.safe_kernel("embedding")?;
    let (mut y, table) = (stream.alloc_zeros(4)?, stream.alloc_zeros::<f32>(20)?);
    let ids = stream.clone_htod(&[1, 9, 10, 0])?;
    kernel.launch(stream, shape((1, 1, 1), (4, 1, 1)), (&mut y, &table.slice(5..15), &ids))?;
    // On a device, their frees could meet the lost context before the test does.
    std::mem::forget((table, ids));
    Ok((kernel, y))
}

/// Each case, and what its report says.
const FAULTS: &[(&str, &str)] = &[
    (
        "before",
        "argument 1, `y`: the kernel writes element -1, before the start of the buffer [out-of-bounds]",
    ),
    ("empty", "argument 1, `y`: the kernel writes element 4, and the buffer has 0 [out-of-bounds]"),
    (
        "field",
        "argument 1, `lookup.tables[1]`: the kernel reads element 4, and the buffer has 4 [out-of-bounds]",
    ),
    (
        "none",
        "argument 1, `lookup.tables[0]`: it is null, and the kernel reads through it [null-access]",
    ),
    ("null", "argument 2, `table`: it is null, and the kernel reads through it [null-access]"),
    (
        "shared",
        "argument 1, `y`: the kernel writes element 0, and the buffer is borrowed with `&` [write-through-shared-borrow]",
    ),
    ("variable", "`counts`: the kernel reads byte 19, and the variable has 16 [out-of-bounds]"),
    ("local", "the kernel writes byte 403 of its local frame, which has 32 bytes [local-overrun]"),
    (
        "stray",
        "the kernel reads address 0x7000000, which is in no buffer that it was given [unknown-address]",
    ),
    ("loaded null", "the kernel reads address 0x0, through a null pointer [null-access]"),
];

fn commit(fault: &str, stream: &Arc<CudaStream>) -> Result<()> {
    let module = Module::load(stream.context(), SAFE)?;
    let kernel = |name| module.safe_kernel(name).unwrap();
    let (mut y, x) = (stream.alloc_zeros::<f32>(4)?, stream.alloc_zeros::<f32>(4)?);
    let all_ids = stream.clone_htod(&[0, 4, -1, 100])?;
    let [zero, four, negative, hundred] = [0, 1, 2, 3].map(|at| all_ids.slice(at..));
    let pointers = stream.clone_htod(&[0x700_0000, 0].map(DevicePointer::<f32>::from_address))?;
    match fault {
        "before" => kernel("scatter").launch(stream, ONE, (&mut y.slice_mut(1..), &negative)),
        "empty" => kernel("scatter").launch(stream, ONE, (&mut y.slice_mut(..0), &four)),
        "field" | "none" => {
            let (first, second) = if fault == "none" { (None, &y.clone()) } else { (Some(&x), &x) };
            let ids = if fault == "none" { &stream.alloc_zeros(2)? } else { &all_ids };
            let lookup = Lookup { ids, tables: [first, Some(second)], y: &mut y };
            kernel("look_up").launch(stream, ONE, (lookup,))
        }
        "null" => kernel("embedding").launch(stream, ONE, (&mut y, Null, &four)),
        "shared" => kernel("scatter").launch(stream, ONE, (AssumeConst(&x), &zero)),
        "variable" => kernel("count").launch(stream, ONE, (&four,)),
        "local" => kernel("local_array").launch(stream, ONE, (&mut y, &hundred)),
        "stray" => kernel("chase").launch(stream, ONE, (&mut y, &pointers)),
        _ => kernel("chase").launch(stream, ONE, (&mut y, &pointers.slice(1..))),
    }?;
    Ok(stream.synchronize()?)
}

fn each_fault_is_named_with_its_place(process: &Process) {
    if let Some((fault, stream)) = process.as_child() {
        let outcome = commit(&fault, &stream);
        return assert!(matches!(outcome, Err(Error::Stopped(_))), "{outcome:?}");
    }
    let is_wrong = |&(fault, words): &(&str, &str)| {
        let (is_ok, said) = outcome(&mut process.child(fault));
        let is_right = is_ok && said.matches(STOPPED).count() == 1 && said.contains(words);
        (!is_right).then(|| format!("{fault}: {said}"))
    };
    let wrong = Vec::from_iter(FAULTS.iter().filter_map(is_wrong));
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

fn the_report_is_printed_once_however_the_program_ends(process: &Process) {
    if let Some((ending, stream)) = process.as_child() {
        let (kernel, y) = overrun(&stream).unwrap();
        match ending.as_str() {
            "unwrap" => _ = stream.clone_dtoh(&y).unwrap(),
            "exit" => process::exit(i32::from(stream.synchronize().is_ok())),
            "leak" => std::mem::forget((kernel, stream.synchronize().unwrap_err())),
            // Nothing has waited for the kernel. An abort runs no handler, so the drop has to report.
            "drop" => {
                drop(kernel);
                process::abort()
            }
            _ => {}
        }
        return;
    }
    for ending in ["return", "unwrap", "exit", "leak", "drop"] {
        let (is_ok, said) = outcome(&mut process.child(ending));
        assert_eq!(is_ok, !matches!(ending, "unwrap" | "drop"), "{ending}: {said}");
        assert!(said.contains(REPORT) && said.matches(STOPPED).count() == 1, "{ending}: {said}");
    }
}

fn the_report_is_printed_while_the_program_goes_on(process: &Process) {
    if let Some((_, stream)) = process.as_child() {
        let _kept = overrun(&stream).unwrap();
        stream.synchronize().unwrap_err();
        // The parent ends this process as soon as it has read the report.
        std::thread::sleep(Duration::from_secs(120));
        process::abort();
    }
    let mut child = process.child("").stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines =
        BufReader::new(child.stderr.take().unwrap()).lines().map_while(|line| line.ok());
    let is_reported = lines.any(|line| line.contains(STOPPED));
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(is_reported);
}

fn our_own_calls_return_the_report(process: &Process) {
    let Some((_, stream)) = process.as_child() else {
        let (is_ok, said) = outcome(&mut process.child(""));
        return assert!(is_ok && said.matches(STOPPED).count() == 1, "{said}");
    };
    let (context, x) = (stream.context(), stream.alloc_zeros::<f32>(1).unwrap());
    let (ids, copier) = (stream.alloc_zeros::<i32>(1).unwrap(), Copier::new(&stream));
    assert!(device_repr::stopped(context).is_none());
    let (kernel, mut y) = overrun(&stream).unwrap();
    stream.synchronize().unwrap_err();
    let report = device_repr::stopped(context).unwrap();
    assert_eq!((report.to_string().as_str(), report.kernel()), (REPORT, Some("embedding")));

    let launch = kernel.launch(&stream, ONE, (&mut y, &x, &ids));
    drop(kernel);
    for result in [launch, copier.download::<f32, _>(&y).map(drop)] {
        assert!(matches!(&result, Err(Error::Stopped(same)) if *same == report), "{result:?}");
    }
}

#[test]
fn on_the_simulator_a_stop_is_one_fault_and_the_test_can_go_on() {
    let simulator = device_repr_tests::gpu::simulator();
    let stream = device_repr::context(0).unwrap().default_stream();
    let (kernel, mut y) = overrun(&stream).unwrap();
    let [fault] = &simulator.take_faults()[..] else { panic!("there is not one fault") };
    assert_eq!((fault.name(), fault.to_string().as_str()), ("out-of-bounds", REPORT));
    assert_eq!(fault.stop().unwrap().findings()[0].path(), Some("table"));
    assert!(device_repr::stopped(stream.context()).is_none());

    let table = stream.clone_htod(&[5.0_f32]).unwrap();
    for (id, faults) in [(1, 1), (0, 0)] {
        let ids = stream.clone_htod(&[id]).unwrap();
        kernel.launch(&stream, ONE, (&mut y, &table, &ids)).unwrap();
        let stops =
            simulator.take_faults().iter().map(|it| it.stop().is_some()).collect::<Vec<_>>();
        assert_eq!(stops, vec![true; faults]);
    }
    assert_eq!(stream.clone_dtoh(&y).unwrap()[0], 5.0);
}

#[test]
fn on_the_simulator_the_report_is_printed_once_and_returned() {
    let process =
        Process::new(module_path!(), "on_the_simulator_the_report_is_printed_once_and_returned");
    if std::env::var_os("IS_CHILD").is_none() {
        let (is_ok, said) = outcome(process.child("").env("IS_CHILD", "1"));
        return assert!(is_ok && said.trim() == REPORT, "{said}");
    }
    let _simulator = device_repr_simulator::start().unwrap();
    let stream = device_repr::context(0).unwrap().default_stream();
    let (_kernel, y) = overrun(&stream).unwrap();
    let error = Error::from(stream.clone_dtoh(&y).unwrap_err());
    assert_eq!(error.to_string(), REPORT);
}
