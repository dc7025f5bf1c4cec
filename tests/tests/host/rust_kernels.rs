//! Kernels written in Rust, read from rustc's debug build.

use device_repr::{
    Arguments, DeviceOption, DevicePointer, DeviceRepr, Evidence, Float4, Signatures, annotate,
};
use device_repr_tests::fixtures::RUST_DEBUG;

/// The findings for `A`, which are the same from the DWARF and from the comment made of it.
fn findings<A: Arguments>(kernel: &str) -> Vec<&'static str> {
    let [direct, attached] = [RUST_DEBUG, &annotate(RUST_DEBUG, RUST_DEBUG).unwrap()].map(|ptx| {
        let report = Signatures::from_ptx(ptx).unwrap().kernel(kernel).unwrap().check::<A>();
        assert_eq!(report.evidence(), Evidence::Typed, "{report}");
        crate::names(&report)
    });
    assert_eq!(direct, attached);
    direct
}

type Floats = DevicePointer<f32>;

#[test]
fn structs_get_the_field_check() {
    #[derive(DeviceRepr)]
    #[repr(C)]
    struct Params {
        dt: f32,
        n: u32,
    }
    #[derive(DeviceRepr)]
    #[repr(C)]
    struct Swapped {
        n: u32,
        dt: f32,
    }
    assert_eq!(findings::<(Floats, DevicePointer<Float4>, Params)>("step"), [""; 0]);
    assert!(findings::<(Floats, DevicePointer<Float4>, Swapped)>("step").contains(&"field-offset"));
}

#[test]
#[allow(dead_code)]
fn enums_are_compared_variant_by_variant() {
    #[derive(DeviceRepr)]
    #[repr(i16)]
    enum Mode {
        Off = -1,
        On = 1,
    }
    #[derive(DeviceRepr)]
    #[repr(C, u8)]
    enum Shape {
        Empty,
        Circle { radius: f32 },
        Grid { rows: u32, gap: f32 },
    }
    #[derive(DeviceRepr)]
    #[repr(C, u8)]
    enum Reordered {
        Empty,
        Grid { rows: u32, gap: f32 },
        Circle { radius: f32 },
    }
    #[derive(DeviceRepr)]
    #[repr(C, u8)]
    enum WholeRadius {
        Empty,
        Circle { radius: u32 },
        Grid { rows: u32, gap: f32 },
    }
    #[derive(DeviceRepr)]
    #[repr(u8)]
    enum Packed {
        Small(u8),
        Large(u32),
    }
    assert_eq!(findings::<(Mode, f32, bool, usize)>("switch"), [""; 0]);
    assert_eq!(findings::<(Shape,)>("draw"), [""; 0]);
    assert_eq!(findings::<(Packed,)>("unpack"), [""; 0]);
    assert!(findings::<(Reordered,)>("draw").contains(&"variant-value"));
    assert_eq!(findings::<(WholeRadius,)>("draw"), ["field-kind"]);
}

#[test]
fn references_options_and_wrappers_take_what_has_their_layout() {
    #[derive(DeviceRepr)]
    #[repr(C)]
    struct Optional {
        input: Floats,
        count: u32,
        letter: u32,
    }
    #[derive(DeviceRepr)]
    #[repr(C)]
    struct Slice(Floats, usize);
    #[derive(DeviceRepr)]
    #[repr(C)]
    struct Shared {
        colour: Float4,
        pixels: Floats,
        limit: DeviceOption<u32>,
    }
    assert_eq!(findings::<(Optional, Floats)>("optional"), [""; 0]);
    assert_eq!(findings::<(Optional, DevicePointer<i32>)>("optional"), ["buffer-element"]);
    assert_eq!(findings::<(Slice, Floats, [u32; 2])>("slices"), [""; 0]);
    assert_eq!(findings::<(Shared, f32, DevicePointer<u32>)>("shared"), [""; 0]);
    assert_eq!(findings::<(Shared, f32, Floats)>("shared"), ["buffer-element"]);
}
