use device_repr::cudarc::driver::{CudaSlice, CudaStream, LaunchConfig};
use device_repr::{Buffers, Graph, Result, SafeKernel};

type Floats = CudaSlice<f32>;

fn writes_what_it_may_only_read(stream: &CudaStream, kernel: SafeKernel, x: Floats) -> Result<Graph> {
    let config = LaunchConfig::for_num_elems(1);
    Graph::record(stream, &x, |stream, mut x| kernel.launch(stream, config, (&mut x,)))
}

fn lends_by_value(stream: &CudaStream, y: Floats) -> Result<Graph> {
    Graph::record(stream, y, |_, _| Ok(()))
}

fn lends_a_number(stream: &CudaStream, graph: &mut Graph, mut y: Floats) -> Result<()> {
    graph.launch(stream, (&mut y, 0.1_f32))
}

struct Weights(Floats);

impl Buffers for Weights {
    type Views<'v> = ();
}

fn main() {}
