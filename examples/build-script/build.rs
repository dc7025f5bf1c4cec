use std::path::Path;
use std::process::Command;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let out = Path::new(&std::env::var("OUT_DIR")?).join("blur.ptx");
    let mut nvcc = Command::new("nvcc");
    nvcc.args(["-ptx", "-arch=sm_80", "--use_fast_math", "src/blur.cu", "-o"]).arg(out);
    // In place of `nvcc.status()`.
    device_repr::toolchain::nvcc(&nvcc)?;
    Ok(())
}
