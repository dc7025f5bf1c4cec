//! Every pair of numbers converts as Rust's `as` does, in all three directions and on every path.

use std::fmt::Debug;

use cudarc::driver::{CudaSlice, DeviceRepr};
use device_repr::{Conversion, Copier, DeviceConversion, DeviceLayout, Lossy};
use device_repr_tests::gpu::Gpu;
use device_repr_tests::on_both_drivers;
use half::{bf16, f16};

on_both_drivers!(every_pair_agrees_with_the_host);

/// A number without loss: every `f32` and half is an `f64`, and every integer an `i128`.
#[derive(Clone, Copy, Debug)]
enum Wide {
    Integer(i128),
    Float(f64),
}

/// A number that converts as Rust's `as` does. The halves go through `f32`.
trait Number: bytemuck::Pod {
    fn widen(self) -> Wide;
    fn narrow(wide: Wide) -> Self;
}

macro_rules! numbers {
    ($($ty:ty: $kind:ident, $to_wide:expr, $via:ty, $finish:expr;)*) => {$(
        impl Number for $ty {
            fn widen(self) -> Wide {
                Wide::$kind($to_wide(self))
            }

            fn narrow(wide: Wide) -> Self {
                $finish(match wide {
                    Wide::Integer(value) => value as $via,
                    Wide::Float(value) => value as $via,
                })
            }
        }
    )*};
    ($kind:ident $wide:ty: $($ty:ty)*) => {
        numbers!($($ty: $kind, |value| value as $wide, $ty, std::convert::identity;)*);
    };
}

numbers!(Integer i128: i8 i16 i32 i64 isize u8 u16 u32 u64 usize);
numbers!(Float f64: f32 f64);
numbers! {
    f16: Float, f16::to_f64, f32, f16::from_f32;
    bf16: Float, bf16::to_f64, f32, bf16::from_f32;
}

/// Each power of two with its neighbours and its rounding ties, in both signs, and the specials.
fn edges<T: Number>() -> Vec<T> {
    let integers = (0..66).flat_map(|bit| {
        let power = 1_i128 << bit;
        let ties = [8, 11, 24, 53].map(|digits| power + (power >> digits));
        ties.into_iter().chain([power]).flat_map(|value| [value - 1, value, value + 1])
    });
    let integers: Vec<_> = integers.flat_map(|value| [value, -value]).collect();
    let specials = [
        0.0,
        0.5,
        0.999,
        65519.9,
        65520.0,
        3e-8,
        6e-8,
        1e-40,
        1e-46,
        1e-310,
        3.4e38,
        3.5e38,
        f64::MAX,
        f64::INFINITY,
        f64::NAN,
    ];
    let floats = integers
        .iter()
        .flat_map(|&value| [value as f64, value as f64 + 0.5, (value as f64).next_down()]);
    let floats =
        floats.chain(specials.into_iter().flat_map(|value| [value, -value])).map(Wide::Float);
    integers.iter().copied().map(Wide::Integer).chain(floats).map(T::narrow).collect()
}

fn check<S, D>(gpu: &Gpu, copier: &Copier<Lossy>)
where
    S: Number + Debug + Send + Sync + DeviceLayout + DeviceRepr + DeviceConversion<D>,
    D: Number + Debug + Send + Sync + DeviceLayout + DeviceRepr,
    Lossy: Conversion<S, D>,
{
    let edges = edges::<S>();
    let bits = |value: D| match value.widen() {
        Wide::Float(value) if value.is_nan() => None,
        Wide::Float(value) => Some(value.to_bits().into()),
        Wide::Integer(value) => Some(value),
    };
    let expected: Vec<_> = edges.iter().map(|edge| bits(D::narrow(edge.widen()))).collect();
    // A copy always runs the kernel. An upload or a download does so only at the larger length, which
    // would take the simulator minutes for all the pairs.
    let larger = (2 << 20) / size_of::<S>().min(size_of::<D>()) + 77;
    let (from, to) = (S::LAYOUT.name(), D::LAYOUT.name());
    let takes_larger =
        !gpu.is_simulated() || matches!((&*from, &*to), ("f32", "f64") | ("i64", "f32"));
    for len in [edges.len()].into_iter().chain(takes_larger.then_some(larger)) {
        let source: Vec<_> = edges.iter().copied().cycle().take(len).collect();
        let on_device = gpu.stream.clone_htod(&source).unwrap();
        let fetch = |buffer: CudaSlice<D>| gpu.stream.clone_dtoh(&buffer).unwrap();
        let results = [
            ("upload", 0, fetch(copier.upload(&source).unwrap())),
            ("download", 0, copier.download(&on_device).unwrap()),
            ("copy", 0, fetch(copier.copy(&on_device).unwrap())),
            ("misaligned copy", 1, fetch(copier.copy(&on_device.slice(1..)).unwrap())),
        ];
        for (path, skipped, result) in results {
            assert_eq!(result.len(), len - skipped);
            let mut pairs = result.iter().zip(expected.iter().cycle().skip(skipped));
            if let Some(at) = pairs.position(|(&got, &wanted)| bits(got) != wanted) {
                panic!(
                    "{path} of {len} from {from} to {to} made {:?} of {:?}",
                    result[at],
                    source[at + skipped]
                );
            }
        }
    }
}

fn every_pair_agrees_with_the_host(gpu: &Gpu) {
    let copier = Copier::new(&gpu.stream).lossy();
    macro_rules! pairs {
        ($($ty:ty)*) => { pairs!(@all [$($ty)*] $($ty)*) };
        (@all $all:tt $($from:ty)*) => { $(pairs!(@from $from, $all);)* };
        (@from $from:ty, [$($to:ty)*]) => { $(check::<$from, $to>(gpu, &copier);)* };
    }
    pairs!(i8 i16 i32 i64 u8 u16 u32 u64 f16 bf16 f32 f64);
    check::<usize, f32>(gpu, &copier);
    check::<f64, isize>(gpu, &copier);
}
