//! An ordinary build script. The types come from the nvcc that cudaforge is given:
//!
//!     ln -s "$(command -v device-repr)" ~/typed/nvcc
//!     NVCC=~/typed/nvcc cargo run

fn main() -> Result<(), Box<dyn std::error::Error>> {
    cudaforge::KernelBuilder::new().source_dir("src").compute_cap(80).build_ptx()?;
    Ok(())
}
