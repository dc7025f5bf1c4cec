//! A recorded launch keeps its bounds checks.

use std::sync::Arc;

use cudarc::driver::CudaStream;
use device_repr::{Graph, Module, Result};
use device_repr_tests::child::{Process, outcome};
use device_repr_tests::fixtures::SAFE;
use device_repr_tests::gpu::ONE;
use device_repr_tests::in_child_processes;

use crate::safe_stops::STOPPED;

in_child_processes!(a_fault_in_a_replay_names_its_kernel);

/// The module and the kernel are gone before the first replay, and only the second has a wrong index.
fn overrun(case: &str, stream: &Arc<CudaStream>) -> Result<()> {
    let (mut y, table) = (stream.alloc_zeros::<f32>(1)?, stream.clone_htod(&[5.0_f32; 8])?);
    let (mut ids, table) = (stream.clone_htod(&[3])?, table.slice(..4));
    let mut graph =
        Graph::record(stream, (&mut y, &table, &ids), |stream, (mut y, table, ids)| {
            let (module, arguments) =
                (Module::load(stream.context(), SAFE)?, (&mut y, &table, &ids));
            match case {
                "safe" => module.safe_kernel("embedding")?.launch(stream, ONE, arguments),
                _ => unsafe { module.kernel("embedding")?.launch(stream, ONE, arguments) },
            }
        })?;
    graph.launch(stream, (&mut y, &table, &ids))?;
    assert_eq!(stream.clone_dtoh(&y)?, [5.0]);
    stream.memcpy_htod(&[4], &mut ids)?;
    graph.launch(stream, (&mut y, &table, &ids))?;
    Ok(stream.synchronize()?)
}

fn a_fault_in_a_replay_names_its_kernel(process: &Process) {
    if let Some((case, stream)) = process.as_child() {
        let error = overrun(&case, &stream).unwrap_err().to_string();
        assert!(error.starts_with(&format!("kernel `embedding` {STOPPED}")), "{error}");
        return;
    }
    for (case, variable) in [("safe", "0"), ("unsafe", "1")] {
        let (is_ok, said) = outcome(process.child(case).env("DEVICE_REPR_BOUNDS_CHECKS", variable));
        assert!(is_ok && said.matches(STOPPED).count() == 1, "{case}: {said}");
        assert!(
            said.contains("`table`: the kernel reads element 4, and the buffer has 4"),
            "{said}"
        );
    }
}
