//! The kernels with which a `Copier` converts numbers, such as `f64_to_f32`, for the simulator.

use bytemuck::Pod;
use device_repr_simulator::{Execution, Trap};
use half::{bf16, f16};

/// A number without loss: every `f32` and half is an `f64`, and every integer an `i128`.
#[derive(Clone, Copy, Debug)]
pub enum Wide {
    Integer(i128),
    Float(f64),
}

/// A number that converts as Rust's `as` does. The halves go through `f32`.
pub trait Number: Pod {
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

/// How to read and write a buffer of one type of number.
struct Element {
    load: fn(&mut Execution, u64, usize) -> Result<Vec<Wide>, Trap>,
    store: fn(&mut Execution, u64, Vec<Wide>) -> Result<(), Trap>,
}

impl Element {
    fn of<T: Number>() -> Self {
        Self {
            load: |kernel, from, len| {
                Ok(kernel.load(from, len)?.into_iter().map(T::widen).collect())
            },
            store: |kernel, to, all| {
                kernel.store(to, &Vec::from_iter(all.into_iter().map(T::narrow)))
            },
        }
    }

    fn named(name: &str) -> Option<Self> {
        Some(match name {
            "i8" => Self::of::<i8>(),
            "i16" => Self::of::<i16>(),
            "i32" => Self::of::<i32>(),
            "i64" => Self::of::<i64>(),
            "u8" => Self::of::<u8>(),
            "u16" => Self::of::<u16>(),
            "u32" => Self::of::<u32>(),
            "u64" => Self::of::<u64>(),
            "f16" => Self::of::<f16>(),
            "bf16" => Self::of::<bf16>(),
            "f32" => Self::of::<f32>(),
            "f64" => Self::of::<f64>(),
            _ => return None,
        })
    }
}

fn source_and_target(kernel: &str) -> Option<(Element, Element)> {
    let (source, target) = kernel.split_once("_to_")?;
    Element::named(source).zip(Element::named(target))
}

pub(super) fn is_conversion(kernel: &str) -> bool {
    source_and_target(kernel).is_some()
}

pub(super) fn convert(kernel: &mut Execution) -> Result<(), Trap> {
    let (source, target) = source_and_target(&kernel.launch().kernel).expect("it is a conversion");
    let (from, to, len) = (kernel.parameter(0), kernel.parameter(1), kernel.parameter(2));
    let values = (source.load)(kernel, from, len)?;
    (target.store)(kernel, to, values)
}
