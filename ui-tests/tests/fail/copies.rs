use device_repr::{Copier, Float2, cudarc::driver::CudaSlice};

fn copies(copier: &Copier, floats: &CudaSlice<f32>, pairs: &CudaSlice<Float2>, bytes: &CudaSlice<u8>) {
    // Lossy, and not asked for.
    let _ = copier.upload::<f32, _>(&[1.0_f64]);
    let _ = copier.download::<u32, _>(floats);
    let _ = copier.copy::<i8, _>(floats);
    // Of one size, and no conversion.
    let _ = copier.lossy().download::<u64, _>(pairs);
    // Only the host runs a user's `From`.
    let _ = copier.copy::<[f32; 2], _>(pairs);
    // Not every byte is a `bool`.
    let _ = copier.lossy().download::<bool, _>(bytes);
}

fn main() {}
