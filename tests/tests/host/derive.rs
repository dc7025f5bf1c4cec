//! The descriptors and impls that the derive emits. `ui-tests` has what it refuses.

#![allow(dead_code)]

use std::ffi::c_void;
use std::marker::PhantomData;

use bytemuck::{Pod, Zeroable};
use cudarc::driver::{DeviceRepr, ValidAsZeroBits};
use device_repr::{
    Aligned, DeviceLayout, DeviceOption, DevicePointer, DeviceRepr, Float4, Layout, best_aligned,
};

fn offsets(fields: &[device_repr::Field]) -> Vec<(&'static str, usize)> {
    fields.iter().map(|field| (field.name(), field.offset())).collect()
}

#[derive(DeviceRepr)]
#[repr(C)]
struct Inner(u8, u16);

#[derive(DeviceRepr)]
#[repr(C)]
struct Outer<T, const N: usize> {
    r#type: u8,
    items: [T; N],
    next: DevicePointer<Self>,
    any: *mut c_void,
}

#[test]
fn a_descriptor_goes_to_any_depth() {
    const LAYOUT: &Layout = Outer::<Inner, 2>::LAYOUT;
    assert_eq!((LAYOUT.name().as_str(), LAYOUT.size(), LAYOUT.align()), ("Outer<Inner, 2>", 32, 8));
    assert_eq!(offsets(LAYOUT.fields()), [("type", 0), ("items", 2), ("next", 16), ("any", 24)]);
    let (inner, len) = LAYOUT.fields()[1].layout().array().unwrap();
    assert_eq!((offsets(inner.fields()), len), (vec![("0", 0), ("1", 2)], 2));
    assert_eq!(LAYOUT.fields()[2].layout().pointee().unwrap().name(), LAYOUT.name());
    assert!(LAYOUT.fields()[3].layout().pointee().is_none());
    assert_eq!(LAYOUT.padding(), [1..2, 3..4, 7..8, 10..16]);
    assert!(<[Float4; 1 << 30]>::LAYOUT.padding().is_empty());
}

#[test]
fn padding_is_what_no_member_or_variant_covers() {
    #[derive(DeviceRepr)]
    #[repr(C)]
    union Overlaid {
        inner: std::mem::ManuallyDrop<Inner>,
        bytes: [u8; 5],
    }
    assert_eq!(<[Overlaid; 2]>::LAYOUT.padding(), [5..6, 11..12]);
    assert_eq!(<[DeviceOption<Inner>; 2]>::LAYOUT.padding(), [1..2, 3..4, 7..8, 9..10]);
}

#[test]
fn a_descriptor_prints() {
    let expected = "\
Outer<Inner, 2>, 32 bytes, align 8
     0  type: u8
     1  (padding, 1 byte)
     2  items: [Inner; 2]
     2    0: u8
     3    (padding, 1 byte)
     4    1: u16
    10  (padding, 6 bytes)
    16  next: DevicePointer<Outer<Inner, 2>>
    24  any: *mut c_void";
    assert_eq!(Outer::<Inner, 2>::LAYOUT.to_string(), expected);
}

#[test]
fn variants_have_the_offsets_and_values_that_rustc_gives() {
    macro_rules! check {
        ($($repr:tt)*) => {{
            #[derive(DeviceRepr)]
            #[repr($($repr)*)]
            enum Sum {
                Small(u8, u32),
                Large { wide: u128 },
            }
            let (small, large) = (Sum::Small(0, 0), Sum::Large { wide: 0 });
            let (Sum::Small(a, b), Sum::Large { wide }) = (&small, &large) else { unreachable!() };
            let real = [distance(&small, a), distance(&small, b), distance(&large, wide)];
            let fields = Sum::LAYOUT.variants().iter().flat_map(|variant| variant.fields());
            assert_eq!(fields.map(|field| field.offset()).collect::<Vec<_>>(), real);
        }};
    }
    fn distance<A, B>(whole: &A, part: &B) -> usize {
        std::ptr::from_ref(part).addr() - std::ptr::from_ref(whole).addr()
    }
    check!(C);
    check!(C, u8);
    check!(C, r#u8);
    check!(r#C, u16);
    check!(r#u16);
    check!(u8);
    check!(i16, align(32));

    const BASE: i8 = -3;
    #[derive(DeviceRepr)]
    #[repr(i8)]
    enum Plain {
        A = BASE * 2,
        B,
        C = 100,
    }
    let values: Vec<_> = Plain::LAYOUT.variants().iter().map(|variant| variant.value()).collect();
    assert_eq!(values, [Plain::A as i128, Plain::B as i128, Plain::C as i128]);
}

#[test]
fn zero_is_valid_exactly_where_it_is_a_value() {
    struct Probe<T>(PhantomData<T>);
    trait Otherwise {
        const ZERO: bool = false;
    }
    impl<T> Otherwise for Probe<T> {}
    impl<T: ValidAsZeroBits + DeviceRepr> Probe<T> {
        const ZERO: bool = true;
    }

    #[derive(Clone, Copy, DeviceRepr)]
    #[repr(u8)]
    enum NoZero {
        One = 1,
    }
    #[derive(DeviceRepr)]
    #[repr(i32)]
    enum CountsThroughZero {
        Minus = -1,
        Zero,
    }
    #[derive(DeviceRepr)]
    #[repr(C, u8)]
    enum FirstHolds<T> {
        First(T),
        Second(NoZero),
    }
    #[derive(DeviceRepr)]
    #[repr(C)]
    union Either {
        tag: NoZero,
        byte: u8,
    }
    #[derive(DeviceRepr)]
    #[repr(C)]
    struct Foreign<T>(#[device_repr(unsafe(opaque))] T);

    macro_rules! zero {
        ($($ty:ty),*) => { [$(Probe::<$ty>::ZERO),*] };
    }
    let valid = zero![Outer<Inner, 2>, CountsThroughZero, FirstHolds<u8>, DeviceOption<NoZero>, Either, Foreign<f32>];
    let invalid = zero![NoZero, Outer<NoZero, 1>, FirstHolds<NoZero>, Aligned<NoZero, 4>, Foreign<std::num::NonZeroU8>];
    assert_eq!((valid, invalid), ([true; 6], [false; 5]));
}

#[test]
fn it_sits_beside_bytemuck() {
    #[derive(Clone, Copy, Pod, Zeroable)]
    #[cfg_attr(test, derive(DeviceRepr), device_repr(max_align = 16))]
    #[repr(C)]
    struct Both {
        vector: Float4,
        pointers: [DevicePointer<f32>; 2],
    }
    assert_eq!(bytemuck::bytes_of(&Both::zeroed()).len(), Both::LAYOUT.size());
}

#[test]
fn the_best_alignment_is_the_next_power_of_two_up_to_the_cap() {
    macro_rules! best {
        ($($size:literal)*) => { [$(align_of::<best_aligned!([u8; $size])>()),*] };
    }
    assert_eq!(best!(0 1 2 3 5 16 17 32 33 129), [1, 1, 2, 4, 8, 16, 32, 32, 32, 32]);
    assert_eq!(*<best_aligned!([u8; 3])>::new([1, 2, 3]), [1, 2, 3]);
}

#[test]
fn raw_identifiers_in_attributes_mean_what_they_mean_to_rustc() {
    #[derive(DeviceRepr)]
    #[r#repr(C, r#u8)]
    #[r#device_repr(r#allow_bool)]
    #[allow(dead_code)]
    enum Raw {
        Flag(bool),
    }
    assert_eq!(Raw::LAYOUT.variants()[0].fields()[0].offset(), 1);
    assert_eq!(Raw::LAYOUT.size(), 2);
}

#[test]
fn an_enum_with_data_is_drawn_as_a_tag_and_a_union() {
    let expected = "\
DeviceOption<u32>, 8 bytes, align 4
     0  (tag): u8
          None = 0
          Some = 1
     1  (padding, 3 bytes)
     4  (data)
     4    Some
     4      0: u32";
    assert_eq!(device_repr::DeviceOption::<u32>::LAYOUT.to_string(), expected);
}
