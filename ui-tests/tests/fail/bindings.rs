use device_repr::cudarc::driver::{CudaSlice, CudaStream, LaunchConfig};
use device_repr::{DevicePointer, Null, Span};

#[path = "../../../tests/kernels/bindings/shapes.rs"]
mod shapes;
use shapes::*;

mod shared_types {
    #[derive(Clone, Copy, Debug, device_repr::DeviceRepr)]
    #[repr(C)]
    pub struct Physics(f32, u32);
}

fn launches(kernels: &Kernels, stream: &std::sync::Arc<CudaStream>, config: LaunchConfig) {
    let mut y: CudaSlice<f32> = stream.alloc_zeros(1).unwrap();
    let mut x: CudaSlice<f32> = stream.alloc_zeros(1).unwrap();
    let mut doubles: CudaSlice<f64> = stream.alloc_zeros(1).unwrap();
    let (a, n) = (1.0, 1);
    unsafe {
        // Not a `&mut`, not a `&`, the wrong element, an address of the wrong element, and a number.
        kernels.saxpy(stream, config, SaxpyArgs { y: &y, x: &x, a, n });
        kernels.saxpy(stream, config, SaxpyArgs { y: &mut y, x: &mut x, a, n });
        kernels.saxpy(stream, config, SaxpyArgs { y: &mut y, x: &doubles, a, n });
        kernels.saxpy(stream, config, SaxpyArgs { y: DevicePointer::new(&doubles), x: &x, a, n });
        kernels.saxpy(stream, config, SaxpyArgs { y: &mut y, x: 0_u64, a, n });

        // The wrong width, and a parameter that is left out.
        kernels.saxpy(stream, config, SaxpyArgs { y: &mut y, x: &x, a, n: 1_usize });
        kernels.saxpy(stream, config, SaxpyArgs { y: &mut y, x: &x, n });

        // The same rules hold inside a struct that borrows buffers.
        let mut mix = MixBorrowed { inputs: [Span::new(&x), Span::new(&x)], out: &y, gain: a };
        kernels.mix(stream, config, MixArgs { mix: &mut mix });
        kernels.mix(stream, config, MixArgs { mix: &y });

        // The family has no kernel for this element.
        kernels.offset(stream, config, OffsetArgs { y: &mut doubles, by: 1.0_f64 });

        // The feature `half` is off here.
        kernels.offset_f16(stream, config, OffsetF16Args { y: Null, by: 1.0 });
    }

    // The variable is `const`.
    kernels.weights().unwrap().write(stream, &[1.0; 2]);
}

fn main() {}
