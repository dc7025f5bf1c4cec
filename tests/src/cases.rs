//! Launches of the kernels in `kernels/cases.cu`, with the findings that each evidence gives.

#![allow(dead_code)]

use std::ffi::c_void;
use std::marker::PhantomData;

use cudarc::driver::{CudaSlice, CudaView, CudaViewMut, UnifiedSlice};
use device_repr::{
    DeviceOption, DevicePointer, DeviceRepr, Double2, Float2, Float4, Opaque, OpaqueBuffer, Policy,
};
use half::{bf16, f16};
use num_complex::Complex;

pub(crate) type In<T> = &'static CudaSlice<T>;
pub(crate) type Out<T> = &'static mut CudaSlice<T>;

macro_rules! device {
    ($($item:item)*) => { $(#[derive(Clone, Copy, DeviceRepr)] $item)* };
}
pub(crate) use device;

#[rustfmt::skip]
device! {
    #[repr(transparent)] struct Seconds(f32);
    #[repr(C)] struct Unit;
    #[repr(C)] struct Vec3 { x: f32, y: f32, z: f32 }
    #[repr(C, align(16))] struct Vec3Padded { x: f32, y: f32, z: f32, _pad: f32 }
    #[repr(C, align(16))] struct Rect { x: i32, y: i32, w: i32, h: i32 }
    #[repr(C)] struct Body<V> { mass: f32, velocity: V }
    #[repr(C)] struct BodyPadded { mass: f32, _pad: [f32; 3], velocity: [f32; 4] }
    #[repr(C, align(16))] struct BodyOpaque { mass: f32, _pad: [u8; 12], #[device_repr(opaque)] velocity: [u32; 4] }
    #[repr(C)] struct Extent<W, H> { width: W, height: H }
    #[repr(C)] struct Swapped { height: i32, width: i32 }
    #[repr(C)] struct Renamed { columns: i32, rows: i32 }
    #[repr(C)] struct Scene<E> { id: i32, views: [E; 3] }
    #[repr(C)] struct Step { dt: f64, n: i32 }
    #[repr(C)] struct Seeded { dt: f64, n: i32, seed: i32 }
    #[repr(C)] struct StepPadded { dt: f64, n: i32, _pad: u32 }
    #[repr(C)] struct Bare { flag: u8, x: f64, y: f32 }
    #[repr(C)] struct Conv { stride: i32, border: i32, margin: i32 }
    #[repr(C)] struct ConvSwapped { padding: i32, stride: i32, pad: i32 }
    #[repr(u8)] enum Mode { Fastmath, Exact = 200 }
    #[repr(u8)] enum ModeSwapped { Exact, FastMath = 200 }
    #[repr(u8)] enum ModeExtended { Quick, Other }
    #[repr(C)] enum Sign { Minus = -1, Plus = 1 }
    #[repr(C)] struct Range<T, const N: usize> { lo: [T; N], hi: [T; N], unit: PhantomData<String> }
    #[repr(C)] struct Base { id: i32 }
    #[repr(C)] struct Derived { base: Base, weight: i32 }
    #[repr(C)] struct DerivedSwapped { weight: i32, id: i32 }
    #[repr(C)] struct Pair<A, B>(A, B);
    #[repr(C, packed)] struct Packed { tag: u8, value: u32 }
    #[repr(C)] union Either<F: Copy> { d: f64, f: F }
    #[repr(C, u8)] enum Figure<H> { Dot, Circle { radius: f32 }, Rect { w: f32, h: H } }
    #[repr(u8)] enum FigureBare { Dot, Circle(f32), Rect(f32, i32) }
    #[repr(C, u8)] enum FigureSwapped { Dot, Rect { w: f32, h: i32 }, Circle { radius: f32 } }
    #[repr(C)] struct Link<T> { next: DevicePointer<Link<T>>, weights: *const T }
    #[repr(C)] struct Decay { rate: f32, decay: DeviceOption<f32> }
    #[repr(C)] struct Rows { start: i32, len: i32, total: i32 }
    #[repr(C)] struct Window<P> { pad_h: usize, pad: P }
    #[repr(C)] struct Payload { scale: f32, data: [f32; 15] }
    #[repr(C)] struct Colour { g: f32, r: f32 }
    #[repr(C)] struct Matrix { columns: [Float4; 4] }
    #[repr(C)] struct Shifted<T> { first: f32, middle: [Pair<f32, f32>; 1_499_999], last: T }
}

#[derive(Clone, Copy)]
#[repr(C)]
struct HandWritten(i32, i32);

// SAFETY: two integers.
unsafe impl cudarc::driver::DeviceRepr for HandWritten {}

macro_rules! cases {
    ($name:ident under $policy:expr; $($kernel:ident($($argument:ty),*) $($evidence:ident $findings:literal)*;)*) => {
        /// Panics with every case whose findings are not those for `evidence`. Returns the
        /// findings.
        pub fn $name(ptx: &str, evidence: device_repr::Evidence) -> Vec<device_repr::Finding> {
            use device_repr::{Evidence, Signatures};

            let mut fired = Vec::new();
            let (signatures, mut wrong) = (Signatures::from_ptx(ptx).unwrap(), Vec::new());
            $(
                let report = signatures.kernel(stringify!($kernel)).unwrap().check_with::<($($argument,)*)>(&$policy);
                assert_eq!(report.evidence(), evidence, "{report}");
                let levels: &[(Evidence, &str)] = &[$((Evidence::$evidence, $findings)),*];
                let expected = levels.iter().rfind(|(from, _)| *from <= evidence).map_or("", |level| level.1);
                let mut found: Vec<_> = report.findings().iter().map(|finding| finding.name()).collect();
                found.dedup();
                if found.join(" ") != expected {
                    wrong.push(format!("({}): expected [{expected}]\n{report}", stringify!($($argument),*)));
                }
                fired.extend_from_slice(report.findings());
            )*
            assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
            fired
        }
    };
}
pub(crate) use cases;

// Each evidence is followed by the findings from that evidence on. Before the first there are none.
#[rustfmt::skip]
cases! {
    assert_verdicts under Policy::default();

    none();
    none(i32) Plain "extra-argument";
    in_out(In<f32>) Plain "missing-argument";

    a_float(f32);
    a_float(&'static f32);
    a_float(Seconds);
    a_float(f64) Plain "argument-too-large";
    a_float(i32) Plain "argument-kind";
    a_float(f16) Plain "argument-too-small";
    an_int(f32) Plain "argument-kind";
    an_int(usize) Plain "wider-integer";
    an_int(Sign);
    an_int(In<i32>) Plain "argument-too-large";
    an_unsigned(i32) Mangled "signedness";
    a_size(u32) Plain "argument-too-small";
    a_size(usize);
    a_size(In<f32>) Mangled "pointer-for-integer";
    a_half(f16);
    a_half(u16);
    a_half(bf16) Mangled "argument-kind";
    bytes(u8, bool, u8);
    bytes(bool, u8, i8);
    a_double2(Double2);
    a_double2(Complex<f64>) Plain "alignment";
    an_int4(Rect);

    in_out(In<f32>, Out<f32>);
    in_out(&'static CudaView<'static, f32>, &'static mut CudaViewMut<'static, f32>);
    in_out(Option<In<f32>>, &'static UnifiedSlice<f32>);
    in_out(usize, u64);
    in_out(In<u8>, DevicePointer<c_void>);
    in_out(In<Vec3>, Out<[f32; 9]>);
    in_out(OpaqueBuffer<In<HandWritten>>, In<f32>);
    in_out(f64, In<f32>) Plain "argument-kind";
    in_out(Out<f32>, In<f32>) Mangled "mutable-for-const";
    in_out(In<f64>, In<i32>) Mangled "buffer-element";
    halves(In<u16>);
    halves(In<bf16>) Mangled "buffer-element";
    flags(In<u32>) Mangled "buffer-element";
    untyped(In<f32>, Out<f64>, Out<Step>);
    signed_bytes(Out<f32>) Mangled "buffer-element";
    quads(Out<f32>);
    quads(Out<[f32; 4]>);
    quads(Out<Vec3Padded>);
    quads(Out<[f32; 3]>) Mangled "buffer-element";
    quads(Out<Float2>) Mangled "buffer-element";
    quads(Out<i32>) Mangled "buffer-element";
    rows(In<f32>);
    rows(In<[f32; 3]>) Mangled "buffer-element";
    table(In<u64>);
    table(In<DevicePointer<f32>>);
    table(In<DevicePointer<f64>>) Mangled "buffer-element";
    reference(In<f64>);
    hidden(In<Step>);

    body(i32, Body<Float4>, i32);
    body(i32, BodyOpaque, i32);
    body(i32, Body<[f32; 4]>, i32) Plain "argument-too-small" Typed "argument-too-small field-offset";
    body(i32, BodyPadded, i32) Plain "alignment";
    bodies(Out<BodyPadded>);
    bodies(Out<f32>) Typed "buffer-element";
    bodies(Out<Body<[f32; 4]>>) Typed "buffer-element field-offset";
    extent(Renamed);
    extent([i32; 2]);
    extent(Opaque<'static, HandWritten>);
    extent(i32, i32) Plain "extra-argument argument-too-small";
    extent(Swapped) Typed "field-offset";
    extent(Pair<Swapped, ()>) Typed "field-offset";
    extent(Extent<i32, f32>) Typed "field-kind";
    extent(Extent<i32, i16>) Typed "field-width";
    extent(Extent<u32, i32>) Typed "signedness";
    scene([i32; 7]);
    scene(Scene<Swapped>) Typed "field-offset";
    step(StepPadded);
    step(Seeded) Typed "field-in-kernel-padding";
    seeded(Step) Typed "field-in-host-padding";
    seeded(StepPadded) Typed "field-in-host-padding";
    filled(Bare);
    conv(Conv);
    conv(ConvSwapped) Typed "field-offset";
    mode(Mode);
    mode(u8);
    mode(ModeSwapped) Typed "variant-value";
    mode(ModeExtended) Typed "unknown-variant";
    sign(Sign);
    range(Range<f64, 3>);
    range(Range<i64, 3>) Typed "field-kind";
    nothing(Unit, i32);
    nothing(u8, i32);
    derived(Derived);
    derived(DerivedSwapped) Typed "field-offset";
    bits(Pair<u32, f32>);
    bits(Pair<u16, f32>);
    bits(Pair<u8, f32>) Typed "field-in-host-padding";
    bits(Pair<f32, f32>) Typed "field-kind";
    packed(Packed);
    number(Pair<i32, f64>);
    number(Pair<i32, Either<f32>>);
    number(Pair<i32, u64>) Typed "field-kind";
    number(Pair<i32, Either<i32>>) Typed "field-kind";
    maybe(DeviceOption<f32>);
    maybe(DeviceOption<i32>) Typed "field-kind";
    figure(Figure<i32>);
    figure(FigureBare);
    figure(Figure<f32>) Typed "field-kind";
    figure(FigureSwapped) Typed "variant-value";
    chain(Out<Link<f32>>);
    chain(Out<Link<f64>>) Typed "buffer-element";
    unused_big(i32, [f32; 64], f32);
    unused_big(u32, [f32; 64], f32) Mangled "signedness";
    counted(Out<Pair<i32, [f32; 16]>>);
    counted(Out<Pair<i32, Payload>>);
    counted(Out<Pair<f32, [f32; 16]>>) Typed "field-kind";
    ends(Out<DevicePointer<f32>>);
    decay(Decay);
    nested_len(Rows);
    tail(Pair<f64, u8>);
    window(Window<usize>);
    window(Window<u32>) Typed "field-width";
    control(u32);
    colour(Colour) Typed "field-offset";
    quads(Out<Matrix>);
    quads(Out<[f32; 16]>);
    address(In<f32>) Mangled "pointer-for-integer" Typed "";
    cloud(Out<[f32; 3_000_000]>);
    cloud(Out<Shifted<f32>>);
    cloud(Out<Shifted<i32>>) Typed "field-kind";
}
