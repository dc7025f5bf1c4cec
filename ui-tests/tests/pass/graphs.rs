//! A struct can hold a graph beside its buffers, since the graph borrows nothing.

#![forbid(unsafe_code)]

use device_repr::cudarc::driver::{CudaSlice, CudaStream, LaunchConfig};
use device_repr::{Graph, Result, SafeKernel};

pub struct Model {
    step: Graph,
    descend: SafeKernel,
    weights: CudaSlice<f32>,
    gradients: CudaSlice<f32>,
}

const CONFIG: LaunchConfig =
    LaunchConfig { grid_dim: (1, 1, 1), block_dim: (256, 1, 1), shared_mem_bytes: 0 };

impl Model {
    pub fn new(
        stream: &CudaStream,
        descend: SafeKernel,
        mut weights: CudaSlice<f32>,
        gradients: CudaSlice<f32>,
    ) -> Result<Self> {
        let step = Graph::record(stream, (&mut weights, &gradients), |stream, (mut y, x)| {
            descend.launch(stream, CONFIG, (&mut y, &x, 0.1_f32))
        })?;
        Ok(Self { step, descend, weights, gradients })
    }

    pub fn train(&mut self, stream: &CudaStream, rate: f32) -> Result<()> {
        self.step.update(|stream| {
            self.descend.launch(stream, CONFIG, (&mut self.weights, &self.gradients, rate))
        })?;
        self.step.launch(stream, (&mut self.weights, &self.gradients))
    }
}

fn main() {
    fn can_be_shared<T: Send + Sync + 'static>() {}
    can_be_shared::<Model>();
}
