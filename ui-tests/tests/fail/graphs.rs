use device_repr::cudarc::driver::{CudaSlice, CudaStream};
use device_repr::{Graph, Result};

type Floats = CudaSlice<f32>;

fn keeps_a_view(stream: &CudaStream, mut y: Floats) -> Result<Graph> {
    let mut kept = None;
    Graph::record(stream, &mut y, |_, y| Ok(kept = Some(y)))
}

fn keeps_the_stream(stream: &CudaStream) -> Result<Graph> {
    let mut kept = None;
    Graph::record(stream, (), |stream, ()| Ok(kept = Some(stream)))
}

fn uses_what_it_lends_for_writing(stream: &CudaStream, mut y: Floats) -> Result<Graph> {
    Graph::record(stream, &mut y, |stream, mut view| Ok(stream.memcpy_dtod(&y, &mut view)?))
}

fn drops_it(stream: &CudaStream, mut y: Floats) -> Result<Graph> {
    Graph::record(stream, &mut y, |_, _| Ok(drop(y)))
}

fn moves_it(stream: &CudaStream, mut y: Floats, all: &mut Vec<Floats>) -> Result<Graph> {
    Graph::record(stream, &mut y, |_, _| Ok(all.push(y)))
}

fn swaps_it(stream: &CudaStream, mut y: Floats, mut other: Floats) -> Result<Graph> {
    Graph::record(stream, &mut y, |_, _| Ok(std::mem::swap(&mut y, &mut other)))
}

fn drops_what_it_lends_for_reading(stream: &CudaStream, x: Floats) -> Result<Graph> {
    Graph::record(stream, &x, |_, _| Ok(drop(x)))
}

fn lends_twice(stream: &CudaStream, mut y: Floats) -> Result<Graph> {
    Graph::record(stream, (&mut y, &mut y), |_, _| Ok(()))
}

fn replays_after_a_drop(stream: &CudaStream, graph: &mut Graph, mut y: Floats) -> Result<()> {
    drop(y);
    graph.launch(stream, &mut y)
}

fn main() {}
