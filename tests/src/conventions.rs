//! Launches of the kernels in `kernels/conventions.cu`: C++ as people write it. Each kind of mistake
//! stands beside correct code that a careless rule would refuse. The verdicts are model-labelled.

#![allow(dead_code, non_camel_case_types, non_snake_case)]

use std::ffi::c_void;
use std::mem::MaybeUninit;

use device_repr::{DevicePointer, DeviceRepr, Float4, Half2, OpaqueBuffer, Policy, UChar4};
use float8::{F8E4M3, F8E5M2};
use half::{bf16, f16};

use crate::cases::{In, Out, cases, device};

type Floats = DevicePointer<f32>;

#[rustfmt::skip]
device! {
    #[repr(C)] struct Pair<A, B>(A, B);
    #[repr(transparent)] struct Newtype<T>(T);

    #[repr(C)] enum Wrap { Clamp, Repeat, Mirror }
    #[repr(C)] enum WrapInFull { TexWrapClamp, TexWrapRepeat, TexWrapMirror, NumWraps }
    #[repr(C)] enum WrapFromOne { Clamp = 1, Repeat, Mirror }
    #[repr(C)] enum WrapSwapped { Repeat, Clamp, Mirror }
    #[repr(C)] enum WrapWithoutRepeat { Clamp, Mirror }
    #[repr(C)] enum WrapPrefixed { ModeRepeat, ModeClamp }
    #[repr(C)] enum WrapShifted { Repeat, Other }
    #[repr(C)] enum Both { Repeat, Quick, Rapid, Clamp }
    #[repr(C)] enum WrapPrefixedWithoutRepeat { ModeClamp, ModeMirror }
    #[repr(C)] enum MaxAvg { Max, Avg }
    #[repr(C)] enum AvgMax { Avg, Max }
    #[repr(C)] enum FirstLast { First, Last }
    #[repr(C)] struct Unseeded { x: f64, n: i32 }
    #[repr(C, align(4))] struct PermutedBytes { perm: [u8; 16] }
    #[repr(C)] struct Twig(u64);
    #[repr(C)] enum Backward { ReluGrad = 2, GeluGrad }

    #[repr(C)] struct RowsCols { rows: i32, cols: i32 }
    #[repr(C)] struct ColsRows { cols: i32, rows: i32 }
    #[repr(C)] struct ColsOther { cols: i32, other: i32 }
    #[repr(C)] struct Counts { n_cols: i32, n_rows: i32, depth: i32 }
    #[repr(C)] struct Devices { src: Floats, dst: Floats, n: i32 }
    #[repr(C)] struct DevicesSwapped { dst: Floats, src: Floats, n: i32 }
    #[repr(C)] struct Gradients { gradient: Floats, dst: Floats, n: i32 }
    #[repr(C)] struct Cased { N: i32, n: i32 }
    #[repr(C)] struct CasedSwapped { n: i32, N: i32 }
    #[repr(C)] struct CasedNumbered { n: i32, n_2: i32 }
    #[repr(C)] struct CasedInSnake { n: i32, n_: i32 }
    #[repr(C)] struct CountsForLengths { n_col: i32, n_row: i32 }
    #[repr(C)] struct LengthsSwapped { col_n: i32, row_n: i32 }
    #[repr(C)] struct NumsSwapped { num_cols: i32, num_rows: i32 }
    #[repr(C)] struct ManySwapped {
        grad_b1: i32, grad_b2: i32, grad_b3: i32, grad_b4: i32,
        grad_a1: i32, grad_a2: i32, grad_a3: i32, grad_a4: i32, h: i32, w: i32,
    }
    #[repr(C)] struct BackwardFlow { grad_out: Floats, grad_in: Floats }
    #[repr(C)] struct PointersSwapped { dst_ptr: Floats, src_ptr: Floats, n: i32 }

    #[repr(C)] struct Tile<S> { id: i32, extent: S }
    #[repr(C)] struct TileSwapped { id: i32, cols: i32, rows: i32 }
    #[repr(C)] struct Switches { causal: u8, masked: u8, n: i32 }
    #[repr(C)] struct SwitchesTogether { _bitfield_1: [u8; 1], n: i32 }
    #[repr(C)] struct SwitchesByOneName { masked: u8, n: i32 }
    #[repr(C, align(2))] struct LowHigh { low: u8, high: u8 }
    #[repr(C, align(2))] struct HighLow { high: u8, low: u8 }
    #[repr(C)] struct Cylinder { kind: i32, radius: f32, height: f32 }

    #[repr(C)] enum Reduce { First, Second }
    #[repr(C)] enum Combine { Left, Right }
    #[repr(C)] enum Fold { First, Second }
    #[repr(C)] enum Join { Left, Right }
    #[repr(C)] struct Source { level: f32 }
    #[repr(C)] struct Sink { rate: f32 }
    #[repr(C)] struct Plan<A, B> { before: A, after: B }
    #[repr(C)] struct InTensor { values: Floats }
    #[repr(C)] struct Tensor { values: Floats }
    #[repr(C)] struct OnDevice<T> { values: DevicePointer<T> }
    #[repr(C)] struct Seed { v: u32 }
    #[repr(C)] struct Step { value: u32 }
    #[repr(C)] struct Spin { spin: f32 }

    #[repr(C)] struct Atom { charge: f32, spin: f32 }
    #[repr(C)] struct Ion { charge: f32 }
    #[repr(C)] struct Molecule { atoms: [Atom; 3] }
    #[repr(C)] struct Filter<const N: usize>([f32; N]);
    #[repr(C)] struct Taps<T> { taps: T }
    #[repr(C)] struct Clock { ticks: u64 }
    #[repr(C)] struct Holder<C> { clock: C }
    #[repr(C)] struct Opaque { address: u64 }

    #[repr(C)] struct Cells<T> { cells: T }
    #[repr(C, align(16))] struct Basis { axes: [[f32; 3]; 3], _pad: [f32; 3] }
    #[repr(C)] struct Rgba { r: u8, g: u8, b: u8, a: u8 }
    #[repr(C)] struct Rng { key: [u32; 3], gauss: f32, cached: f64 }
    #[repr(C)] struct OnlyKey { key: [u64; 3] }
    #[repr(C)] struct FromBindgen<T> { _bindgen_opaque_blob: T }
    #[repr(C)] struct Outer__bindgen_ty_1 { value: u32 }
    #[repr(C)] struct Material<T> { opaque_tint: [T; 2], id: i32 }
    #[repr(C)] struct Packet<T> { len: i32, items: T }
    #[repr(C)] struct PacketAndMore { len: i32, items: [i32; 1], checksum: i32 }

    #[repr(C)] struct Tagged { tag: i16, n: i32 }
    #[repr(C)] struct TaggedPadded { tag: i16, _pad: u16, n: i32 }
    #[repr(C)] struct Normal<T> { has_spare: i32, spare: T }
    #[repr(C)] struct Counted { tag: i16, n_pad: i16, n: i32 }
    #[repr(C, align(8))] struct Level<T> { level: T, _pad: u32 }
    #[repr(C)] struct Pool<T> { window: i32, pad: T }
    #[repr(C)] struct Inset { pad_top: i32, pad_left: i32 }
    #[repr(C)] struct InsetSwapped { pad_left: i32, pad_top: i32 }
    #[repr(C)] struct Resize<T> { scale: i32, align_corners: T }
    #[repr(C)] struct Counters<T> { used: i32, unused_slots: T }
    #[repr(C)] struct Reserved { used: u32, reserved: u32 }
    #[repr(C)] struct Unused { used: u32, _unused: u32 }
    #[repr(C)] struct Padded { used: u32, _pad: u32 }
    #[repr(C)] struct Slack<T> { used: i32, _pad_end: T }
    #[repr(C)] struct Terse { used: i32, _p0: u32 }
    #[repr(C)] struct Numbered { used: i32, pad0: u32 }
    #[repr(C)] struct Spaced { used: i32, padding: u32 }
    #[repr(C)] struct Point { x: f32, y: f32, z: f32, _pad: u32 }
}

/// The shapes that generated bindings have.
mod generated {
    use super::{DevicePointer, DeviceRepr, Wrap, device};

    #[rustfmt::skip]
    device! {
        #[repr(transparent)] pub struct Access(u32);
        #[repr(C)] pub struct AudioConfig { rate: i32 }
        #[repr(C)] pub struct VideoConfig { frames: i32 }
        #[repr(C)] pub struct SpanI32 { data: DevicePointer<i32>, count: u32, _pad: [u8; 4] }
        #[repr(C)] pub struct SpanF32 { data: DevicePointer<f32>, count: u32, _pad: [u8; 4] }
        #[repr(C)] pub struct Parts { low_part: i16, high_part: i16 }
        #[repr(C)] pub union JobAnonymous { weight: f32, anonymous: Parts }
        #[repr(C)] pub struct Job {
            type_: i8, _bitfield: [u8; 2], _pad_2: [u8; 1], anonymous: JobAnonymous, _pad: f32,
            access: Access, wrap_mode: Wrap, _bitfield_2: [u8; 1], _pad_3: [u8; 3], due_time: f64,
        }
    }
}

mod handles {
    use super::{DevicePointer, DeviceRepr, device};

    #[rustfmt::skip]
    device! { #[repr(transparent)] pub struct Clock(DevicePointer<u64>); }
}

#[rustfmt::skip]
cases! {
    assert_verdicts under Policy::default();

    wrap(Wrap);
    wrap(WrapInFull);
    wrap(Newtype<u32>);
    wrap(WrapSwapped) Typed "variant-value";
    wrap(WrapWithoutRepeat) Typed "variant-value";
    wrap(WrapPrefixed) Typed "variant-value";
    edge(Wrap);
    edge(WrapWithoutRepeat) Typed "variant-value";
    border(Wrap);
    border(WrapSwapped) Typed "variant-value";
    sentinels(WrapFromOne);
    sentinels(Wrap) Typed "variant-value";
    mixed(Wrap);
    mixed(WrapShifted);
    mixed(WrapSwapped) Typed "variant-value";
    both(Both);
    wrap(WrapPrefixedWithoutRepeat) Typed "variant-value";
    epilogue(Backward);

    members(RowsCols);
    members(ColsRows) Typed "field-offset";
    members(ColsOther) Typed "field-offset";
    camel(RowsCols);
    camel(ColsRows) Typed "field-offset";
    hidden(ColsRows) Typed "field-offset";
    counts(Counts) Typed "field-offset";
    devices(Devices);
    devices(DevicesSwapped) Typed "field-offset";
    gradients(Gradients);
    cased(Cased);
    cased(CasedInSnake);
    cased(CasedNumbered);
    cased(CasedSwapped) Typed "field-offset";
    lengths(CountsForLengths) Typed "possible-swap";
    lengths(LengthsSwapped) Typed "field-offset";
    many(ManySwapped) Typed "possible-swap field-offset";
    flow(BackwardFlow) Typed "possible-swap";
    members(NumsSwapped) Typed "field-offset";
    devices(PointersSwapped) Typed "field-offset";

    tile(Tile<RowsCols>);
    tile(Tile<[i32; 2]>);
    tile(Tile<ColsRows>) Typed "field-offset";
    tile(TileSwapped) Typed "field-offset";
    size(RowsCols);
    size(ColsRows) Typed "field-offset";
    switches(SwitchesTogether);
    switches(SwitchesByOneName);
    switches(Switches) Typed "field-offset";
    bytes(u16);
    bytes(LowHigh);
    bytes(HighLow) Typed "field-offset";
    solid(Cylinder);

    two_enums(Reduce, i32, Combine);
    two_enums(Reduce, i32, Reduce);
    two_enums(Combine, i32, Reduce) Typed "types-swapped";
    two_enums(Fold, i32, Join);
    two_enums(Join, i32, Fold) Typed "types-swapped";
    two_buffers(Out<Source>, Out<Sink>);
    two_buffers(Out<Sink>, Out<Source>) Typed "types-swapped";
    plan(Plan<Reduce, Combine>);
    plan(Plan<Combine, Reduce>) Typed "types-swapped";
    three_enums(Reduce, Combine, Reduce) Typed "types-swapped";
    tensors(InTensor, Tensor);
    seed_and_step(Seed, Step);

    atoms(Out<f32>);
    atoms(Out<Newtype<f32>>);
    atoms(Out<Molecule>);
    atoms(Out<Ion>) Typed "buffer-element";
    filters(Out<Filter<4>>);
    filters(Out<[Filter<4>; 2]>);
    filters(Out<[f32; 8]>);
    filters(Out<Taps<f32>>);
    filters(Out<Taps<[f32; 2]>>) Typed "buffer-element";
    filters(Out<Filter<8>>) Typed "buffer-element";
    clocks(Out<Clock>);
    clocks(Newtype<u64>);
    clocks(handles::Clock);
    clocks(Clock) Typed "argument-kind";
    clocks(Atom) Typed "argument-kind";
    holder(Holder<DevicePointer<Clock>>);
    holder(Holder<Clock>) Typed "argument-kind";
    handle(Opaque);
    atom(In<Atom>) Typed "argument-kind";
    tensor(In<f32>);
    tensor(In<Tensor>) Typed "argument-kind";
    batch(Out<Tensor>);
    tensor_table(OnDevice<Floats>);
    tensor_table(OnDevice<Tensor>);
    tensor_table(Tensor) Typed "argument-kind";
    ions(Out<Ion>) Typed "buffer-element";
    ions(Out<Spin>) Typed "buffer-element";
    tables(Out<DevicePointer<f64>>);
    tables(Out<Floats>) Typed "buffer-element";

    grid(Cells<[[i16; 6]; 2]>);
    grid(Cells<[i16; 12]>);
    grid(Cells<[[i16; 2]; 6]>) Typed "array-shape";
    cube(Cells<[[i16; 3]; 4]>);
    cube(Cells<[[i16; 6]; 2]>);
    cube(Cells<[[[i16; 2]; 3]; 2]>) Typed "array-shape";
    columns([[f32; 3]; 2]);
    columns(Molecule) Typed "array-shape";
    basis([Float4; 3]);
    basis(Basis) Typed "array-shape";

    bits16(f16);
    ushorts(Out<bf16>);
    shorts(Out<f16>) Typed "buffer-element";
    pixel(Pair<[u8; 4], f32>);
    pixel(Pair<u32, f32>) Typed "reinterpreted";
    pixel(Pair<f32, f32>) Typed "field-width";
    uints(Out<[u8; 4]>);
    uints(Out<UChar4>) Typed "reinterpreted";
    uints(Out<Rgba>) Typed "reinterpreted";
    uints(Out<Half2>) Typed "reinterpreted";
    uints(Out<f16>) Typed "reinterpreted";
    uints(Out<u16>) Typed "buffer-element";
    ints(Out<[i8; 4]>) Typed "reinterpreted";
    ints(Out<i8>) Typed "buffer-element";
    ints(OpaqueBuffer<Out<i8>>);
    sizes(Out<f16>) Typed "buffer-element";
    half2s(Out<u32>) Typed "reinterpreted";
    half2s(Out<f32>) Typed "field-width";
    chunks(Out<bf16>) Typed "reinterpreted";
    chunks(Out<f32>) Typed "buffer-element";
    chunks(Out<[f16; 3]>) Typed "buffer-element";
    chunks(Out<Float4>) Typed "field-kind";
    int2s(Out<i16>) Typed "buffer-element";
    int2s(Out<u64>) Typed "reinterpreted";
    int2s(Out<usize>) Typed "field-width";
    sizes(Out<[u32; 2]>) Typed "field-width";
    ints(Out<[u8; 4]>) Typed "reinterpreted";
    float4s(Out<MaybeUninit<f32>>);
    float4s(Out<MaybeUninit<i32>>) Typed "buffer-element";
    float4s(Out<f16>) Typed "buffer-element";
    halves(Out<usize>) Typed "field-width";
    words([u32; 4]) Typed "alignment field-width";
    fp8s(Out<F8E4M3>);
    fp8s(Out<[F8E4M3; 4]>);
    fp8s(Out<u32>);
    fp8s(Out<F8E5M2>) Typed "buffer-element";

    rngs(Out<[u8; 24]>);
    rngs(Out<FromBindgen<[u64; 3]>>);
    rngs(Out<[u64; 3]>) Typed "reinterpreted";
    rngs(Out<OnlyKey>) Typed "field-width field-kind";
    rngs(Out<[u8; 16]>) Typed "buffer-element";
    atoms(Out<FromBindgen<[u32; 2]>>);
    atoms(Out<[u32; 2]>) Typed "field-kind";
    rngs(Out<[MaybeUninit<u8>; 24]>);
    rngs(Out<[usize; 3]>) Typed "field-width field-kind";
    hits(Out<[u64; 2]>) Typed "field-width";
    floats(Out<[u8; 4]>) Typed "field-width";
    floats(Out<Outer__bindgen_ty_1>) Typed "buffer-element";
    material(Material<f32>);
    material(Material<u32>) Typed "field-kind";
    erased(Rng);
    erased([f64; 3]) Typed "reinterpreted";
    packets(Out<Packet<[i32; 1]>>);
    packets(Out<Packet<[i32; 32]>>) Typed "array-shape";
    packets(Out<Packet<[f32; 32]>>) Typed "field-kind array-shape";
    packets(Out<PacketAndMore>) Typed "buffer-element";
    texture_object(u64);
    texture_object(In<f32>) Typed "pointer-for-integer";

    named(Tagged);
    unnamed(Tagged) Typed "possible-filler";
    marked(TaggedPadded);
    marked(Tagged) Typed "possible-filler";
    missing(Tagged) Typed "field-in-host-padding";
    underscored(Tagged) Typed "field-in-host-padding";
    counted(Tagged) Typed "field-in-host-padding";
    counted(TaggedPadded) Typed "possible-filler";
    aligning(Tagged) Typed "possible-filler";
    aligning(TaggedPadded);
    skipping(Tagged);
    skipping(TaggedPadded);
    normal(Normal<f32>);
    normal(Normal<u32>) Typed "field-kind";
    skipping_enum(Pair<i32, f64>);
    widened(Level<f32>);
    widened(Level<i32>) Typed "field-kind";
    mode(Pair<i32, f64>) Typed "field-in-host-padding";
    declared(Counted) Typed "field-in-kernel-padding";
    pool(Pool<i32>);
    pool(Pool<u32>);
    pool(Pool<[u8; 4]>);
    pool(Pool<f32>) Typed "possible-filler";
    inset(Inset);
    inset(InsetSwapped) Typed "field-offset";
    resize(Resize<i32>);
    resize(Resize<f32>) Typed "field-kind";
    counters(Counters<i32>);
    counters(Counters<f32>) Typed "field-kind";
    quota(Reserved);
    flagged(Reserved);
    flagged(Unused) Typed "possible-filler";
    flagged(Padded) Typed "field-in-host-padding";
    point(Point);
    rounded(Pool<u32>);
    pooling(MaxAvg);
    picking(FirstLast);
    extreme(AvgMax) Typed "variant-value";
    seeded(Unseeded) Typed "field-in-host-padding";
    permuted(PermutedBytes) Typed "reinterpreted";
    twig(Twig);
    slack(Slack<f32>);
    slack(Slack<u32>) Typed "possible-filler";
    numbered(Terse);
    terse(Numbered);
    numbered(Spaced) Typed "field-kind";

    copy(u64, In<u8>);
}

#[rustfmt::skip]
cases! {
    assert_strict_verdicts under Policy::strict();

    copy(In<f32>, Out<f32>);
    copy(Option<In<f32>>, Floats);
    copy(DevicePointer<c_void>, OpaqueBuffer<Out<u8>>);
    copy(usize, Out<f32>) Typed "integer-for-pointer";
    copy(In<u8>, Out<f32>) Typed "bytes-for-pointer";
    copy(In<f32>, In<f32>) Typed "shared-for-mutable";
    raw(In<u8>, In<u8>, In<u8>);
    pixels(Out<u8>, In<u8>);
    holder(Holder<u64>) Typed "integer-for-pointer";
    holder(Holder<DevicePointer<u8>>) Typed "bytes-for-pointer";
    tables(Out<u64>) Typed "integer-for-pointer";
    rngs(Out<[u8; 24]>);
    switches(SwitchesTogether);
    wrap(Newtype<u32>);
    job(generated::Job);
    configs(generated::VideoConfig, generated::AudioConfig, generated::SpanI32, generated::SpanF32);
    configs(generated::AudioConfig, generated::VideoConfig, generated::SpanI32, generated::SpanF32) Typed "types-swapped";
}
