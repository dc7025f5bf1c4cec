use device_repr::cudarc::driver::{CudaSlice, CudaStream, LaunchConfig};
use device_repr::Null;

#[path = "../../../tests/kernels/bindings/shapes.rs"]
mod shapes;
use shapes::*;

mod shared_types {
    #[derive(Clone, Copy, Debug, device_repr::DeviceRepr)]
    #[repr(C)]
    pub struct Physics(f32, u32);
}

// Each error names the cast to write.
fn floats_for_vectors(kernels: &SafeKernels, stream: &CudaStream, config: LaunchConfig, y: &mut CudaSlice<f32>, slope: Slope) {
    let quads = || QuadsBorrowed { sums: Null };
    kernels.conv2d(stream, config, Conv2dArgs { dl_dmean2d: &mut *y, means2d: Null, q4k: Null, quads: quads(), slope });
    unsafe { kernels.unchecked.conv2d(stream, config, Conv2dArgs { dl_dmean2d: Null, means2d: &*y, q4k: Null, quads: quads(), slope }) };
    kernels.conv2d(stream, config, Conv2dArgs { dl_dmean2d: Null, means2d: Null, q4k: Null, quads: QuadsBorrowed { sums: y }, slope });
}

// Each error gives the name that the bindings have.
fn a_break_at_every_capital(kernels: &SafeKernels, slope: Slope) {
    kernels.conv2_d();
    SafeKernels::CONV2_D;
    Conv2DArgs {};
    Conv2dArgs { d_l_dmean2_d: Null, means2_d: Null, q4_k: Null, quads: Null, slope };
    slope.d_x;
}

fn through_the_union(point: Point<f32>) {
    point.anonymous_y.y;
}

// A struct is `Pod` only without padding, and with the fields that are listed.
#[derive(Clone, Copy)]
struct Padded { a: u8, b: u32 }
device_repr::bindings::pod!(Padded { a: u8, b: u32 });

#[derive(Clone, Copy)]
struct Reference { a: &'static &'static u64 }
device_repr::bindings::pod!(Reference { a: u64 });

#[derive(Clone, Copy)]
union Partial { a: u32, b: u8 }
device_repr::bindings::pod!(Partial { a: u32 });

trait Returns { type Output; }
impl<T> Returns for fn() -> T { type Output = T; }
#[derive(Clone, Copy)]
struct Uninhabited { a: u32, never: <fn() -> ! as Returns>::Output }
device_repr::bindings::pod!(Uninhabited { a: u32, never: () });

fn main() {}
