//! Reading cubins, fatbins and libraries.

mod architectures;
mod damage;
mod forms;
mod limits;

use device_repr::{Parameter, Signature, Signatures};

fn sizes(kernel: &Signature) -> Vec<usize> {
    kernel.parameters().iter().map(Parameter::size).collect()
}

fn kernel_names(signatures: &Signatures) -> Vec<&str> {
    let mut names: Vec<_> = signatures.kernels().iter().map(Signature::name).collect();
    names.sort_unstable();
    names
}
