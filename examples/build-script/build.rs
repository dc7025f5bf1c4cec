fn main() -> device_repr::Result<()> {
    let bindings = device_repr::Bindings::new().files(["src/blur.cu", "src/threshold.cu"]);
    bindings.nvcc_args(["--use_fast_math"]).build("image")
}
